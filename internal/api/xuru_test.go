package api_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestTheSecondStyleSuspendsReactivatesAndRedelivers(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		acme := startServer(t, database, testbed.RetryAfter("xuru", "1ms")).NewOrg("acme")
		receiver := testbed.NewReceiver(t)
		key := acme.NewKey("admin", "webhooks:manage")
		before := acme.Publish("before")
		key.Call(409, "POST /api/v1/events/"+before+"/redeliver").Has("error.code", "nothing_queued")
		key.Call(422, "POST /api/v1/webhooks", `{"url":"x"}`).Has("success", "false", "error.code", "invalid_field")
		id := key.Call(201, "POST /api/v1/webhooks", `{"url":"`+receiver.URL+`","events":["order.*"]}`).
			Has("success", "true", "data.status", "enabled").Field("data.id")
		webhook := "/api/v1/webhooks/" + id
		key.Get("/v1/webhooks/"+id).Has("profile", "xuru", "ordering", "none", "max_requests_per_second", "100")

		receiver.SetStatus(503)
		failed := acme.Publish("order.a", "order.b", "order.c")
		key.Await(webhook, "data.status", "suspended").Has("data.signingSecret", "")
		receiver.Collect(6, "id")
		key.Get("/v1/alerts").
			Has("data.*.type", "webhook.suspended deliveries.exhausted", "data.*.exhausted_count", "3 3")
		key.Get("/api/v1/events/"+failed).
			Has("data.deliveries", `[{"webhookId":"`+id+`","status":"exhausted","attempts":2,"lastStatusCode":503}]`)
		redeliver := "POST /api/v1/events/" + failed + "/redeliver"
		key.Call(409, redeliver).
			Has("success", "false", "data.*.webhookId", id, "data.*.queued", "false", "data.*.code", "webhook_stopped")

		receiver.SetStatus(200)
		key.Call(422, "PATCH "+webhook, `{"status":"suspended"}`).Has("error.field", "status")
		key.Call(200, "PATCH "+webhook, `{"status":"enabled"}`).Has("data.status", "enabled")
		key.Call(202, redeliver).Has("data", `[{"webhookId":"`+id+`","queued":true}]`)
		again := receiver.Next()
		expect.Equal(t, again.Header.Get("X-Xuru-Event-Id")+" "+again.Header.Get("X-Xuru-Delivery-Attempt"), failed+" 3")
		key.Call(404, "POST /api/v1/events/"+before+"/redeliver", `{"webhookId":"whk_none"}`)
		key.Call(202, "POST /api/v1/events/"+before+"/redeliver", `{"webhookId":"`+id+`"}`)
		expect.Equal(t, receiver.Next().Field("type"), "before")

		page := key.Await("/api/v1/events?limit=3", "data.*.deliveries.0.status", "succeeded exhausted exhausted").
			Has("data.*.type", "order.c order.b order.a")
		key.Get("/api/v1/events?cursor="+page.Field("nextCursor")).Has("data.*.id", before, "nextCursor", "null")
		key.Get("/api/v1/events?type=order.*&limit=2").Has("data.*.type", "order.c order.b")
		key.Call(200, "PATCH "+webhook, `{"status":"disabled","events":["*"]}`).
			Has("data.status", "disabled", "data.events.*", "*")
		key.Get("/v1/alerts").Has("data.#", "3", "data.0.type", "webhook.recovered")
		key.Call(200, "DELETE "+webhook).Has("success", "true")
		key.Get("/api/v1/webhooks").Has("data", "[]")
	})
}
