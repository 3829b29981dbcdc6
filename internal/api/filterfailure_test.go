package api_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestManyFiltersOnALongListEachGiveTheirOwnVerdict(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		acme := startServer(t, database).NewOrg("acme")
		receiver := testbed.NewReceiver(t)
		filter := func(n int) string { return fmt.Sprintf("data.items.exists(i, i.n == %d)", n) }
		for n := 1; n < hook.MaxWebhooksPerOrg; n++ {
			acme.NewWebhook(receiver.URL, fmt.Sprintf(`"filter":%q`, filter(-n)))
		}
		last := acme.NewWebhook(receiver.URL, fmt.Sprintf(`"filter":%q`, filter(2)))
		items := strings.Repeat(`{"n":1},`, 1500) + `{"n":2}`
		acme.Call(202, "POST /v1/events", `{"id":"e","type":"a","data":{"items":[`, items, `]}}`)

		allFiltered := strings.TrimSpace(strings.Repeat("filtered ", hook.MaxWebhooksPerOrg-1))
		acme.Get("/v1/events/e").Has("deliveries.*.webhook_id", last.ID, "not_sent.*.reason", allFiltered)
		acme.Get("/v1/filter-preview?filter="+url.QueryEscape(filter(-1))).
			Has("data.0.matches", "false", "data.0.problem", "null")
		acme.Get("/v1/alerts").Has("data", "[]")
	})
}

func TestAFilterThatFailsSendsNothingAlertsAndIsRecovered(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		acme := startServer(t, database).NewOrg("acme")
		receiver := testbed.NewReceiver(t)
		failing := acme.NewWebhook(receiver.URL, `"filter":"timestamp(data.at) > timestamp(0)"`)
		acme.NewWebhook(receiver.URL, `"filter":"data.customer.country == 'BR'"`)
		acme.NewWebhook(receiver.URL, `"filter":"data.at > 1"`, `"status":"disabled"`)
		event := func(id string) string { return `{"id":"` + id + `","type":"a","data":{"at":"private","customer":{}}}` }
		acme.Call(202, "POST /v1/events/batch", `{"events":[`, event("e1"), ",", event("e2"), "]}")
		acme.Call(202, "POST /v1/events", event("e3"))
		acme.Call(202, "POST /v1/events", event("e3"))

		const cause = "the filter fails at line 1, column 10: invalid RFC 3339 timestamp"
		acme.Get("/v1/events/e1").Has("deliveries", "[]", "not_sent.*.reason", "filter_failed filtered filter_failed",
			"not_sent.0.cause", cause, "not_sent.1.missing_field", "data.customer.country")
		preview := func(filter string) *testbed.Response {
			return acme.Get("/v1/filter-preview?filter=" + url.QueryEscape(filter))
		}
		preview("timestamp(data.at) > timestamp(0)").Has("data.0.matches", "false", "data.0.failed", "true")
		preview("data.customer.country == 'BR'").Has("data.0.matches", "false", "data.0.failed", "false")
		alerts := acme.Get("/v1/alerts").Has("data.*.type", "filter.failed", "data.0.webhook_id", failing.ID,
			"data.0.failed_event_count", "3", "data.0.last_error", cause)
		expect.Lacks(t, alerts.Body, "private")

		acme.Call(204, "DELETE /v1/events/e2/data")
		erased := acme.Get("/v1/events/e2").Has("not_sent.*.reason", "filter_failed filtered filter_failed")
		expect.Lacks(t, erased.Body, "cause", "missing_field")
		expect.Equal(t, database.Query(t, "SELECT id FROM events WHERE length(filter_notes) > 0 ORDER BY id"),
			[]string{"e1", "e3"})

		const everything = `{"since":"2020-01-01T00:00:00Z","include_missed":true}`
		acme.Call(202, "POST "+failing.Path+"/recover", everything).Has("missed", "0", "filter_failed", "2")
		expect.Equal(t, database.Query(t, "SELECT CAST(SUM(failed_events) AS BIGINT) FROM alerts"), []string{"5"})
		expect.Equal(t, receiver.Unread(), 0)

		acme.Call(200, "PATCH "+failing.Path, `{"filter":"data.at != ''"}`)
		acme.Call(202, "POST "+failing.Path+"/recover", everything).Has("missed", "2", "filter_failed", "0")
		expect.Equal(t, receiver.Collect(2, "id"), []string{"e1", "e3"})
		acme.Get("/v1/events/e1").Has("deliveries.*.webhook_id", failing.ID, "not_sent.#", "2")
	})
}
