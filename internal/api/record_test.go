package api_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestAnAttemptIsARecordWhateverChangesLater(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database)
		receiver := testbed.NewReceiver(t)
		acme := arauto.NewOrg("acme")
		receiver.Handle(func(w http.ResponseWriter, request *http.Request) {
			maps.Copy(w.Header(), http.Header{
				"Set-Cookie":   {"s=cookie-value"},
				"X-Tenant":     {request.Header.Get("X-Tenant")},
				"X-Request-Id": {"a", "b\xff"},
				"X-Large":      {strings.Repeat("x", 3000)},
			})
		})
		webhook := acme.NewWebhook(strings.Replace(receiver.URL, "//", "//user:password@", 1)+"/first",
			`"headers":{"X-Tenant":"header-value"}`)
		acme.Call(202, "POST /v1/events",
			`{"id":"e","type":"a","object":{"type":"o","id":"1"},"data":{"f":1.10,"h":"<&>\u2028\ud800é"}}`)
		path := webhook.Path + "/deliveries/" + acme.Await(webhook.Path+"/deliveries", "data.0.status", "succeeded").
			Has("data.0.attempts.0.request", "-").Field("data.0.id")
		sent := []*testbed.Request{receiver.Next()}
		for _, change := range []string{`{"payload":"thin"}`, `{"payload":"full","profile":"stripe","url":"` + receiver.URL + `/second","headers":null}`} {
			acme.Call(200, "POST "+webhook.Path+"/rotate-secret")
			acme.Call(200, "PATCH "+webhook.Path, change)
			acme.Call(202, "POST "+path+"/redeliver")
			sent = append(sent, receiver.Next())
			acme.Await(path, "attempts.#", fmt.Sprint(len(sent)))
		}
		acme.Call(200, "POST "+webhook.Path+"/rotate-secret", `{"overlap_hours":0,"signing":"ed25519"}`)
		acme.Call(200, "PATCH "+webhook.Path, `{"profile":"standard"}`)
		arauto.Stop()
		acme = acme.At(startServer(t, database, func(s *server.Settings) {
			s.Profiles["sursa"] = profile.Spec{HeaderPrefix: new("X-Other"), Body: new("data")}
		}).URL)

		record := acme.Get(path).Has("payload", string(sent[2].Body), "payload_source", "sent",
			"attempts.0.request.url", strings.Replace(receiver.URL, "//", "//***@", 1)+"/first",
			"attempts.2.request.url", receiver.URL+"/second",
			"attempts.0.response_headers.X-Request-Id", "a, b\ufffd", "attempts.0.response_headers.Set-Cookie", "***", "attempts.0.response_headers.X-Large", "-")
		expect.Lacks(t, record.Body, "password", "header-value", "cookie-value")
		_, err := http.ParseTime(record.Field("attempts.0.response_headers.Date"))
		expect.NoError(t, err)
		for i, request := range sent {
			var kept struct {
				Headers map[string]string
				Body    string
			}
			expect.NoError(t, json.Unmarshal([]byte(record.Field(fmt.Sprintf("attempts.%d.request", i))), &kept))
			header := http.Header{"Content-Length": {fmt.Sprint(len(kept.Body))}}
			for name, value := range kept.Headers {
				header.Set(name, value)
			}
			if i < 2 {
				request.Header["Authorization"], request.Header["X-Tenant"] = []string{"***"}, []string{"***"}
			}
			expect.Equal(t, header, request.Header)
			expect.Equal(t, kept.Body, string(request.Body))
		}
		acme.Get(path+"?attempt=2").Has("attempts.*.request_omitted", "true - true", "payload", string(sent[1].Body))
		acme.NewKey("member", "webhooks:read").Get(path).Has("attempts.*.request.body", "null null null", "payload", "")

		acme.Call(204, "DELETE /v1/events/e/data")
		acme.Get(path).
			Has("attempts.*.request", "null null null", "attempts.*.response_headers", "null null null",
				"payload_source", "preview")
	})
}

func TestACredentialEchoedUnderAnotherNameIsMasked(t *testing.T) {
	acme := startServer(t, testdb.SQLite(t)).NewOrg("acme")
	receiver := testbed.NewReceiver(t)
	receiver.Handle(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("X-Got", "was "+request.Header.Get("Authorization"))
		w.Header().Set("X-Also", request.Header.Get("X-Pass"))
		w.Header().Set("X-Plain", "shown")
	})
	log := acme.NewWebhook(strings.Replace(receiver.URL, "//", "//user:password@", 1),
		`"headers":{"X-Pass":"open-sesame"}`).Path + "/deliveries"
	acme.Publish("a")
	acme.Get(log+"/"+acme.Await(log, "data.0.status", "succeeded").Field("data.0.id")).
		Has("attempts.0.response_headers.X-Got", "***", "attempts.0.response_headers.X-Also", "***",
			"attempts.0.response_headers.X-Plain", "shown")
}
