package api_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestAUIDOrAnEventIDWorksWhereverAnIDDoes(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		operator := startServer(t, database)
		receiver := testbed.NewReceiver(t)
		acme := operator.NewOrg("acme")
		webhook := acme.NewWebhook(receiver.URL, `"uid":"main.hook"`)
		publish := func(eventID string) string {
			return operator.Call(202, "POST /api/v1/app/acme/msg",
				`{"eventType":"a","eventId":"`+eventID+`","payload":{"n":1}}`).
				Field("id")
		}
		id := publish("order.1")
		delivery := acme.Await("/v1/webhooks/main.hook/deliveries", "data.0.status", "succeeded").Field("data.0.id")

		acme.Get("/v1/webhooks/main.hook").Has("id", webhook.ID)
		acme.Get("/api/v1/webhooks/main.hook").Has("data.id", webhook.ID)
		acme.Get("/v1/webhooks/main.hook/deliveries/"+delivery).Has("webhook_id", webhook.ID)
		acme.Get("/v1/webhook-events/order.1").Has("id", id)
		acme.Get("/v1/webhook-events?webhook_id=main.hook").Has("data.*.id", id)
		acme.Get("/api/v1/events/order.1").Has("data.id", id)
		acme.Get("/v1/deliveries?event_id=order.1").Has("data.*.event_id", id)
		acme.Call(202, "POST /api/v1/events/order.1/redeliver", `{"webhookId":"main.hook"}`)
		acme.Call(200, "POST /v1/webhooks/main.hook/rotate-secret")
		acme.Get("/v1/audit?limit=1").Has("data.0.target.id", webhook.ID)
		acme.Call(202, "POST /v1/jobs", `{"action":"cancel","filter":{"webhook_id":"main.hook"}}`).
			Has("filter.webhook_id", webhook.ID)

		acme.Call(204, "DELETE /v1/events/order.1/data")
		acme.Get("/v1/events/order.1").Has("erased", "true")
		acme.Get("/v1/audit?action=event.erase").Has("data.0.target.id", id)

		publish("order.2")
		runJob(operator.Caller, `{"action":"erase","all_orgs":true,"filter":{"event_id":"order.2"}}`).Has("done", "1")
		acme.Call(204, "DELETE /v1/webhooks/main.hook")
	})
}

func TestSvixIsToldWhenAStoppedEndpointWouldNeverGetAMessage(t *testing.T) {
	operator := startServer(t, testdb.SQLite(t))
	receiver := testbed.NewReceiver(t)
	acme := operator.NewOrg("acme")
	webhook := acme.NewWebhook(receiver.URL)
	id := acme.Publish("a")
	acme.Await(webhook.Path, "pending_count", "0")
	endpoint := "/api/v1/app/acme/endpoint/" + webhook.ID
	operator.Call(200, "PATCH "+endpoint, `{"disabled":true}`)

	resend := operator.Call(409, "POST /api/v1/app/acme/msg/"+id+"/endpoint/"+webhook.ID+"/resend")
	expect.Contains(t, resend.Body, "disabled")
	operator.Call(409, "POST "+endpoint+"/send-example", `{"eventType":"svix.ping"}`)
}
