package api_test

import (
	"encoding/json"
	"net/url"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// rawMessage is a message as Svix's Java and Kotlin clients send it.
func rawMessage(eventType, payload, moreParams string) string {
	quoted, _ := json.Marshal(payload)
	return `{"eventType":"` + eventType + `","payload":{},"transformationsParams":{"rawPayload":` + string(quoted) + moreParams + "}}"
}

func TestARawPayloadThatIsJSONIsSeenAsJSONAndSentByteForByte(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database)
		acme := arauto.NewOrg("acme")
		alone := testbed.NewReceiver(t)
		enveloped := testbed.NewReceiver(t)
		transformed := testbed.NewReceiver(t)
		acme.NewWebhook(alone.URL, `"profile":"svix"`, `"filter":"data.total > 100"`)
		acme.NewWebhook(enveloped.URL)
		acme.NewWebhook(transformed.URL, `"transform":{"body":"{'sum': data.total}"}`)
		arauto.Call(200, "PUT /v1/event-types/a", `{"enforce":true,"schema":{"type":"object","required":["total"]}}`)

		const publish, compact = "POST /api/v1/app/acme/msg", `{"total":100.50,"note":"caf\u00e9 <&>"}`
		for _, payload := range []string{"{\n  \"total\" : 100.50,\n  \"note\" : \"caf\\u00e9 <&>\"\n}\n", compact} {
			id := arauto.Call(202, publish, rawMessage("a", payload, "")).Field("id")
			expect.Equal(t, string(alone.Next().Body), payload)
			expect.Contains(t, string(enveloped.Next().Body), `"data":`+compact)
			expect.Equal(t, string(transformed.Next().Body), `{"sum":100.5}`)

			inFeed := acme.Get("/v1/webhook-events/"+id).Has("content_type", "")
			expect.Contains(t, inFeed.Body, `"data":`+compact)
			expect.Contains(t, acme.Get("/api/v1/events/"+id).Body, `"data":`+compact)
			if payload != compact {
				inFeed.Has("raw.body", payload, "raw.content_type", "application/json")
			}
		}
		acme.Get("/v1/filter-preview?filter="+url.QueryEscape("data.total == 100.5")).Has("data.*.matches", "true true")
		acme.Get("/v1/events?q="+url.QueryEscape("café")).Has("data.#", "2")
		expect.Contains(t, arauto.Call(422, publish, rawMessage("a", `{ "sum": 1 }`, "")).Body, "total")
	})
}

func TestOtherTextStaysAString(t *testing.T) {
	arauto := startServer(t, testdb.SQLite(t))
	acme := arauto.NewOrg("acme")
	for _, c := range []struct{ payload, contentType, data string }{
		{`{"a": 1}`, "text/plain", `"{\"a\": 1}"`},
		{`{"a": `, "application/json", `"{\"a\": "`},
		{`[ 1 ]`, "application/vnd.api+json; charset=utf-8", `[1]`},
	} {
		message := rawMessage("a", c.payload, `,"headers":{"content-type":"`+c.contentType+`"}`)
		id := arauto.Call(202, "POST /api/v1/app/acme/msg", message).Field("id")
		expect.Contains(t, acme.Get("/v1/webhook-events/"+id).Body, `"data":`+c.data,
			`"content_type":"`+c.contentType+`"`)
	}
}

func TestEachVersionOfJSONTextIsSeenAsJSON(t *testing.T) {
	acme := startServer(t, testdb.SQLite(t)).NewOrg("acme")
	receiver := testbed.NewReceiver(t)
	acme.NewWebhook(receiver.URL, `"profile":"svix"`, `"api_version":"old"`, `"filter":"data.sum == 1"`)
	acme.Call(202, "POST /v1/events",
		`{"id":"e","type":"a","content_type":"application/json","data":"{ \"total\": 1 }","data_by_version":{"old":"{ \"sum\": 1 }"}}`)
	expect.Equal(t, string(receiver.Next().Body), `{ "sum": 1 }`)
	acme.Get("/v1/webhook-events/e").Has("data.total", "1", "data_by_version.old.sum", "1")
	acme.Get("/v1/webhook-events/e?api_version=old").Has("data.sum", "1", "raw.body", `{ "sum": 1 }`)
}
