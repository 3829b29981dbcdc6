package console_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestAnEventsStoryGivesEachWebhooksReason(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		acme, address := testbed.Start(t, database).NewOrg("acme"), testbed.NewReceiver(t).URL
		deleted := acme.NewWebhook(address)
		acme.NewWebhook(address, `"filter":"false"`)
		acme.NewWebhook(address, `"status":"disabled"`)
		acme.Call(201, "POST /v1/webhooks", `{"url":"`+address+`","events":["other"]}`)
		id := acme.Publish("a")
		acme.Call(204, "DELETE "+deleted.Path)
		acme.NewWebhook(address)
		expect.Contains(t, byLink(t, acme, "").expect(200, "GET "+acmePages+"/events/"+id).text,
			"Its filter left", "disabled at the time", "was not subscribed", "added after this event", "since been deleted: at least 1")
	})
}

func TestListsKeepTheirFiltersAndPageBothWays(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		s := openShop(t, database)
		s.acme.Publish(slices.Repeat([]string{"wanted", "unwanted"}, 60)...)
		b := byLink(t, s.acme, "")
		for _, list := range []string{acmePages + "/events", s.webhook} {
			var seen []string
			shown := b.expect(200, "GET "+list+"?type=wanted&since=2020-01-01T00:00")
			for _, way := range []string{"next", "next", "prev", "prev", ""} {
				seen = append(seen, fmt.Sprint(strings.Count(shown.text, ">wanted<"), shown.find(t, `(evt_\w+)`)))
				if expect.Lacks(t, shown.text, "unwanted"); way != "" {
					shown = b.expect(200, "GET "+shown.find(t, `rel="`+way+`" href="([^"]+)"`))
				}
			}
			expect.Equal(t, []string{seen[0][:2], seen[1][:2], seen[2][:2], seen[3], seen[4]}, []string{"25", "25", "10", seen[1], seen[0]})
			expect.Equal(t, seen[0] != seen[1], true)
			expect.Contains(t, b.expect(200, "GET "+list+"?until=2020-01-01T00:00").text, "Nothing matches")
			expect.Contains(t, b.expect(400, "GET "+list+"?until=soon").text, "Give a date")
		}
		empty := byKey(t, s.arauto.Caller).expect(200, "GET /console/?after=999999").text
		expect.Contains(t, empty, "nothing more on this page", `rel="prev"`)
		expect.Lacks(t, empty, "No webhook is failing")
	})
}

func TestTryNowSaysWhenAndRecoverSaysWhat(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		acme, receiver := testbed.Start(t, database).NewOrg("acme"), testbed.NewReceiver(t)
		receiver.Handle(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "600")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		acme.Publish("older", "older")
		webhook, b := acme.NewWebhook(receiver.URL), byLink(t, acme, "")
		page := acmePages + "/webhooks/" + webhook.ID
		acme.Publish("a")
		delivery := page + "/deliveries/" + acme.Await(webhook.Path+"/deliveries", "data.0.attempts.#", "1").Field("data.0.id")
		expect.Contains(t, b.expect(200, "POST "+delivery+"/redeliver").text, "keeps it until <time")
		expect.Lacks(t, b.expect(200, "GET "+delivery).text, "next in line")
		expect.Contains(t, b.expect(200, "POST "+page+"/pause").text, `href="`+delivery+`">See the delivery that failed`, "HTTP 429")
		expect.Contains(t, b.expect(200, "GET "+page+"/recover?missed=on").text, "would be sent: 2.", "before this webhook existed: 2.")
		acme.Get(webhook.Path).Has("pending_count", "1")
		expect.Contains(t, b.expect(200, "POST "+page+"/recover?missed=on").text, "put in line: 2.")
		expect.Contains(t, b.expect(200, "POST "+page+"/rotate", "overlap_hours", "1").text, "Has a signature by each secret")
		acme.Call(200, "PATCH "+webhook.Path, `{"profile":"github"}`)
		expect.Contains(t, b.expect(200, "GET "+page+"/secret").text, "by the earlier secret alone until then")
	})
}

func TestPagesCountTowardTheRateLimitAndRecipientsEmptyNoCache(t *testing.T) {
	database := testdb.SQLite(t)
	s := openShop(t, database)
	b, installation := byLink(t, s.acme, ""), database.Query(t, "SELECT directory_revision FROM installation")
	expect.Contains(t, b.expect(200, "POST "+acmePages+"/alerts", "admin_emails", "ana@example.com", "locale", "pt-BR").text, `<html lang="en"`)
	expect.Equal(t, database.Query(t, "SELECT directory_revision FROM installation"), installation)
	expect.Contains(t, byKey(t, s.arauto.Caller).expect(200, "GET "+acmePages+"/alerts").text, ">ana@example.com<")
	s.arauto.Call(200, "PATCH /v1/orgs/acme", `{"api_requests_per_minute":1}`)
	b.open("GET " + s.webhook) // which may start a new minute
	b.open("GET " + s.webhook)
	b.expect(429, "GET "+s.webhook)
}

func TestACustomersReferenceHasTheirRoutesInTheirLanguage(t *testing.T) {
	s := openShop(t, testdb.SQLite(t))
	var document struct {
		Paths map[string]map[string]struct {
			ID      string `json:"operationId"`
			Summary string
		}
	}
	expect.NoError(t, json.Unmarshal([]byte(s.arauto.Get("/openapi.json").Body), &document))
	admin := s.acme.NewKey("admin", "webhooks:manage")
	b := byKey(t, admin)
	shown, whole := b.expect(200, "GET "+acmePages+"/reference?lang=pt-BR").text, b.expect(200, "GET /console/reference").text
	for route, methods := range document.Paths {
		for method, described := range methods {
			expect.Lacks(t, whole, ">"+described.Summary+"<")
			// An operator's route refuses this key, or the lack of a body, and a customer's example gets as far as looking for its ids.
			example := regexp.MustCompile(`id="curl-` + described.ID + `"[^>]*>curl -X (\w+) "http://[^/]+([^"]+)" -H "[^"]+"(?: -d '(.*)')?<`).FindStringSubmatch(shown)
			line, body, want := strings.ToUpper(method)+" "+regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route, "1"), "", []int{400, 403, 422}
			if example != nil {
				line, body, want = example[1]+" "+regexp.MustCompile(`\$\w+`).ReplaceAllString(example[2], "999"), strings.Replace(example[3], "https://example.com", "http://127.0.0.1:1", 1), []int{200, 201, 404}
			}
			if answer, err := admin.Try(line, body); strings.HasPrefix(route, "/v1/") && (err != nil || !slices.Contains(want, answer.Status)) {
				t.Errorf("%s, with the example %q: %v %v", line, example, answer, err)
			}
		}
	}
}

func TestPagesTellOfAHoldOnAllOrgsATransformationAndAnErasure(t *testing.T) {
	s := openShop(t, testdb.SQLite(t))
	b, webhook := byKey(t, s.arauto.Caller), "/v1"+strings.TrimPrefix(s.webhook, acmePages)
	const ownHold = `action="` + acmePages + `/hold"`
	s.arauto.Call(200, "PUT /v1/hold", `{"reason":"all"}`)
	expect.Contains(t, b.expect(200, "GET "+acmePages+"/settings").text, ownHold)
	s.acme.Call(200, "PUT /v1/hold", `{"reason":"own"}`)
	expect.Lacks(t, b.expect(200, "GET "+acmePages+"/settings").text, ownHold)

	s.acme.Call(200, "PATCH "+webhook, `{"transform":{"body":"data"}}`)
	expect.Contains(t, b.expect(200, "GET "+s.webhook).text, "What the transformation makes")

	b.expect(200, "POST "+s.event+"/erase")
	shown := b.expect(200, "GET "+s.delivery).text
	expect.Contains(t, shown, "The data has been erased")
	expect.Lacks(t, shown, `id="payload"`)
}

func TestAHeadWithTooManyAttemptsShowsItsNextTryAndNoButton(t *testing.T) {
	database, receiver := testdb.SQLite(t), testbed.NewReceiver(t)
	acme := testbed.Start(t, database).NewOrg("acme")
	receiver.Answer(500)
	webhook := acme.NewWebhook(receiver.URL)
	acme.Publish("a")
	head := acme.Await(webhook.Path+"/deliveries", "data.0.attempts.#", "1").Field("data.0.id")
	b, page := byLink(t, acme, ""), "GET "+acmePages+"/webhooks/"+webhook.ID
	expect.Contains(t, b.expect(200, page).text, "Try now")

	database.Query(t, "UPDATE deliveries SET attempts = 1000")
	for _, page := range []string{page, page + "/deliveries/" + head} {
		shown := b.expect(200, page).text
		expect.Contains(t, shown, "Next try")
		expect.Lacks(t, shown, "Try now", "Waiting for its turn")
	}
}

func TestTheCatalogIsSearchedForLettersBeyondASCII(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := testbed.Start(t, database)
		arauto.Call(200, "PUT /v1/event-types/success", `{"description":"Êxito total"}`)
		expect.Contains(t, byLink(t, arauto.NewOrg("acme"), "").expect(200, "GET "+acmePages+"/catalog?q=%C3%8Axito+TOTAL").text, "Êxito total")
	})
}
