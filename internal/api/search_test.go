package api_test

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// publishAll publishes count events in batches, each made by event from its number.
func publishAll(org *testbed.Caller, count int, event func(int) string) {
	for from := 0; from < count; from += 500 {
		var batch []string
		for i := from; i < min(count, from+500); i++ {
			batch = append(batch, event(i))
		}
		org.Call(202, "POST /v1/events/batch", `{"events":[`, strings.Join(batch, ","), "]}")
	}
}

// all follows a list's cursors, and returns a field of each item, with spaces between, and how many pages there were.
func all(caller *testbed.Caller, path, field string) (values string, pages int) {
	for cursor, more := "", true; more; pages++ {
		page := caller.Get(path + "&cursor=" + cursor)
		values, cursor, more = strings.TrimSpace(values+" "+page.Field("data.*."+field)), page.Field("next_cursor"), page.Field("has_more") == "true"
	}
	return values, pages
}

func TestSearchAndTheLogAgreeWithALookAtEveryEvent(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		const count = 2600 // past a page's bound, and on SQLite partly indexed
		arauto := testbed.Start(t, database)
		acme, other := arauto.NewOrg("acme"), arauto.NewOrg("other")
		first, second := acme.NewWebhook("http://127.0.0.1:1/"), acme.NewWebhook("http://127.0.0.1:1/")
		arauto.Call(200, "PUT /v1/hold")
		publishAll(acme, count, func(i int) string {
			return fmt.Sprintf(`{"id":"e%d","type":"t%d.x","object":{"type":"o%d","id":"%d"},"data":{"note":"n%d."}}`, i, i%3, i%1300, i%400, i%1299)
		})
		other.Call(202, "POST /v1/events", `{"id":"e7","type":"t1.x","object":{"type":"o7","id":"7"},"data":"S\u00e3o \"João\""}`)
		acceptedAt := func(id string) string { return url.QueryEscape(acme.Get("/v1/events/" + id).Field("accepted_at")) }
		period := "since=" + acceptedAt("e495") + "&until=" + acceptedAt("e505")

		for query, selects := range map[string]func(int) bool{
			"id=e7":                      func(i int) bool { return i == 7 },
			"id=e7&type=t2.*":            func(int) bool { return false },
			"object_id=7":                func(i int) bool { return i%400 == 7 },
			"object_id=7&type=t1.x,t2.*": func(i int) bool { return i%400 == 7 && i%3 > 0 },
			"object_id=7&object_type=o7": func(i int) bool { return i == 7 },
			"object_type=o3":             func(i int) bool { return i%1300 == 3 },
			period:                       func(i int) bool { return i >= 495 && i < 505 },
			period + "&type=t0.x":        func(i int) bool { return i >= 495 && i < 505 && i%3 == 0 },
			"q=N2.":                      func(i int) bool { return i%1299 == 2 },
		} {
			var once, twice []string
			for i := count - 1; i >= 0; i-- {
				if id := fmt.Sprint("e", i); selects(i) {
					once, twice = append(once, id), append(twice, id, id)
				}
			}
			check := func(path, field string, want []string) {
				t.Helper()
				if got, _ := all(acme, path, field); got != strings.Join(want, " ") {
					t.Errorf("%s gave %s, want %s", path, got, want)
				}
			}
			if check("/v1/events?limit=3&"+query, "id", once); !strings.HasPrefix(query, "q=") {
				query = regexp.MustCompile("^id=").ReplaceAllString(query, "event_id=")
				check("/v1/deliveries?limit=3&"+query, "event_id", twice)
				check("/v1/deliveries?limit=3&status=pending&"+query, "event_id", twice)
				check(first.Path+"/deliveries?limit=3&"+query, "event_id", once)
				check("/v1/deliveries?status=succeeded&"+query, "event_id", nil)
			}
		}
		acme.Get("/v1/events?q=nowhere").Has("data", "[]", "has_more", "true")
		acme.Get("/v1/deliveries?limit=3").Has("data.*.webhook_id", second.ID+" "+first.ID+" "+second.ID, "data.0.object_id", "199")
		acme.Get("/v1/events?id=e7").Has("data.0.deliveries.*.webhook_id", first.ID+" "+second.ID, "data.0.deliveries.*.status", "pending pending")
		other.Get("/v1/events?q="+url.QueryEscape(`são "JOÃO"`)).Has("data.*.id", "e7")

		acrossOrgs, _ := all(arauto.Caller, "/v1/events?limit=1&id=e7", "org_id")
		byObject, _ := all(arauto.Caller, "/v1/events?limit=1&object_id=7&object_type=o7", "org_id")
		expect.Equal(t, acrossOrgs+", "+byObject, "2 1, 2 1")
		arauto.Call(400, "GET /v1/events?type=a").Has("code", "org_required")
		arauto.Call(400, "GET /v1/events/e7")
		arauto.Get("/v1/events/e8").Has("org_id", "1")
	})
}

func TestAnEventSaysWhyAWebhookDidNotGetIt(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto, receiver := testbed.Start(t, database), testbed.NewReceiver(t)
		acme := arauto.NewOrg("acme")
		subscribe := func(patterns string) string {
			return acme.Call(201, "POST /v1/webhooks", `{"url":"`+receiver.URL+`","events":[`+patterns+`]}`).Header.Get("Location")
		}
		long := `"` + strings.Repeat("x", 100) + `"` // which the publisher matches, and not the committer
		others, _, _ := subscribe(`"b"`), subscribe(long), subscribe(long+`,"a"`)
		filtered, disabled, deleted := acme.NewWebhook(receiver.URL, `"filter":"data.n > 1"`), acme.NewWebhook(receiver.URL), acme.NewWebhook(receiver.URL)
		acme.NewWebhook(receiver.URL, `"filter":"data.l.exists(x, x + 1.0 in data.l)"`)
		acme.Call(200, "PATCH /api"+disabled.Path, `{"status":"disabled"}`)
		acme.Call(202, "POST /v1/events", `{"id":"e","type":"a","data":{"n":1,"l":[`+strings.Repeat("0,", 20_000)+`0]}}`)

		acme.Call(200, "PATCH "+others, `{"events":["*"]}`)
		acme.Call(200, "PATCH "+filtered.Path, `{"filter":null}`)
		acme.Call(200, "POST "+disabled.Path+"/resume")
		acme.Call(204, "DELETE "+deleted.Path)
		acme.NewWebhook(receiver.URL)
		acme.Get("/v1/events/e").Has("not_sent.*.reason", "not_subscribed not_subscribed filtered disabled filter_failed created_later", "deliveries.#", "1", "deliveries_made", "2")
		expect.Contains(t, arauto.Get("/metrics").Body, "arauto_filter_too_costly_total 1")
	})
}
