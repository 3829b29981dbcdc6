package api_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestAWebhooksFeedHasOnlyWhatItWasOwedOrMissed(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		acme := startServer(t, database).NewOrg("acme")
		receiver := testbed.NewReceiver(t)
		publish := func(id, eventType, channel, total string) {
			acme.Call(202, "POST /v1/events", fmt.Sprintf(`{"id":%q,"type":%q,"channels":[%q],`, id, eventType, channel),
				`"data":{"total":500},"data_by_version":{"old":{"total":`, total, "}}}")
		}
		publishEachKind := func(prefix string) {
			publish(prefix+"-wanted", "order.paid", "north", "101")
			publish(prefix+"-type", "invoice.paid", "north", "101")
			publish(prefix+"-channel", "order.paid", "south", "101")
			publish(prefix+"-filtered", "order.paid", "north", "99")
			publish(prefix+"-failed", "order.paid", "north", `"many"`)
			publish(prefix+"-erased", "order.paid", "north", "101")
			acme.Call(204, "DELETE /v1/events/"+prefix+"-erased/data")
		}

		publish("early", "order.paid", "north", "101")
		webhook := acme.NewWebhook(receiver.URL,
			`"events":["order.*"],"channels":["north"],"filter":"data.total > 100","api_version":"old"`)
		other := acme.NewWebhook(receiver.URL)
		publish("delivered", "order.paid", "north", "101")
		acme.Await(webhook.Path, "pending_count", "0")
		acme.Call(200, "POST "+webhook.Path+"/pause")
		publish("cancelled", "order.paid", "north", "101")
		acme.Call(200,
			"POST "+webhook.Path+"/deliveries/"+acme.Get(webhook.Path+"/deliveries").Field("data.0.id")+"/cancel")
		publishEachKind("paused")
		acme.Call(200, "PATCH /api"+webhook.Path, `{"status":"disabled"}`)
		publishEachKind("disabled")

		const want = "delivered paused-wanted disabled-wanted"
		reader := acme.NewKey("admin", "events:read")
		feed := "/v1/webhook-events?webhook_id=" + webhook.ID
		reader.Get(feed).Has("data.*.id", want, "data.*.data.total", "101 101 101", "data.*.api_version", "old old old")
		oneByOne, _ := readAllPages(reader, feed+"&limit=1", "id")
		expect.Equal(t, oneByOne, want)
		reader.Get(feed+"&type=invoice.*").Has("data", "[]")
		reader.Get("/v1/webhook-events?webhook_id="+other.ID).
			Has("data.#", "12", "data.1.id", "cancelled", "data.1.data.total", "500", "data.1.data_by_version", "-")

		// What was missed goes by the present filter, as it does for recover. What was owed stays owed.
		acme.Call(200, "PATCH "+webhook.Path, `{"filter":"data.total > 200"}`)
		reader.Get(feed).Has("data.*.id", "delivered paused-wanted")
	})
}

func TestAWebhooksFeedNeverGuessesTheWebhook(t *testing.T) {
	t.Parallel()
	arauto := startServer(t, testdb.SQLite(t))
	receiver := testbed.NewReceiver(t)
	acme := arauto.NewOrg("acme")
	foreign := arauto.NewOrg("other").NewWebhook(receiver.URL)
	const feed = "GET /v1/webhook-events?"

	acme.Call(404, feed+"only_webhook=true")
	webhook := acme.NewWebhook(receiver.URL, `"events":["a"]`)
	acme.Publish("a", "b")
	acme.Call(200, feed+"only_webhook=true").Has("data.*.type", "a")
	acme.NewWebhook(receiver.URL)
	acme.Call(409, feed+"only_webhook=true").Has("code", "ambiguous_webhook")
	acme.Call(404, feed+"webhook_id="+foreign.ID)
	acme.Call(422, feed+"webhook_id=").Has("field", "webhook_id")
	acme.Call(422, feed+"only_webhook=true&webhook_id="+webhook.ID).Has("field", "only_webhook")
	acme.Call(422, feed+"api_version=old&webhook_id="+webhook.ID).Has("field", "api_version")
}

func TestAWebhooksFeedWaitsOutAHold(t *testing.T) {
	skipIfShort(t)
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database)
		acme := arauto.NewOrg("acme")
		feed := "/v1/webhook-events?webhook_id=" + acme.NewWebhook(testbed.NewReceiver(t).URL).ID
		acme.Publish("before")
		cursor := acme.Get(feed).Field("next_cursor")

		arauto.Call(200, "PUT /v1/hold")
		acme.Publish("wrong", "right")
		acme.Get(feed+"&wait=0.01&cursor="+cursor).Has("data", "[]", "has_more", "false", "next_cursor", cursor)
		start := acme.Get(feed).Has("data", "[]").Field("next_cursor")
		polled := make(chan *testbed.Response, 1)
		go func() {
			response, _ := acme.Try("GET "+feed+"&wait=30&cursor="+cursor, "")
			polled <- response
		}()
		runJob(acme, `{"action":"cancel","filter":{"type":"wrong"}}`)
		arauto.Call(204, "DELETE /v1/hold")

		(<-polled).Has("data.*.type", "right")
		acme.Get(feed+"&cursor="+start).Has("data.*.type", "before right")
	})
}

func TestAWebhooksFeedReadsPastOtherEventsInBoundedPages(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		acme := startServer(t, database).NewOrg("acme")
		feed := "/v1/webhook-events?webhook_id=" + acme.NewWebhook(testbed.NewReceiver(t).URL, `"events":["rare"]`).ID
		publishAll(acme, 5200, func(i int) string {
			if i == 700 || i == 5100 {
				return fmt.Sprintf(`{"id":"e%d","type":"rare","data":1}`, i)
			}
			return `{"type":"common","data":1}`
		})
		ids, pages := readAllPages(acme, feed, "id")
		expect.Equal(t, ids, "e700 e5100")
		expect.Equal(t, pages, 2)
	})
}

func TestAWebhooksCursorExpiresInsteadOfSkipping(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	arauto := startServer(t, testdb.SQLite(t), func(s *server.Settings) { s.Retention = time.Second })
	acme := arauto.NewOrg("acme")
	feed := "/v1/webhook-events?webhook_id=" + acme.NewWebhook(testbed.NewReceiver(t).URL).ID
	arauto.Call(200, "PUT /v1/hold")
	cursor := acme.Get(feed).Field("next_cursor")
	acme.Publish("a")
	acme.Await("/v1/webhook-events", "data", "[]")
	acme.Call(410, "GET "+feed+"&cursor="+cursor).Has("code", "cursor_expired")
}
