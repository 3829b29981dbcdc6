package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestEveryFormOfPublishTakesTags(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database)
		acme := arauto.NewOrg("acme")
		acme.Call(202, "POST /v1/events", `{"type":"single","data":1,"tags":["patient:9","b","b"]}`)
		acme.Call(202, "POST /v1/events/batch", `{"events":[
			{"type":"batch","data":1,"tags":["patient:9"]}, {"type":"other","data":1,"tags":["patient:90"]}]}`)
		acme.Call(202, "POST /v1/events",
			`{"specversion":"1.0","id":"1","source":"s","type":"structured","arautotags":"b, patient:9"}`)
		acme.With("Ce-Specversion", "1.0").With("Ce-Id", "2").With("Ce-Source", "s").With("Ce-Type", "binary").
			With("Ce-Arautotags", "patient:9").Call(202, "POST /v1/events", "1")
		arauto.Call(202, "POST /api/v1/app/acme/msg", `{"eventType":"svix","payload":{},"tags":["patient:9"]}`).
			Has("tags.0", "patient:9")
		arauto.NewOrg("globex")
		broadcast := arauto.Call(202, "POST /v1/events/broadcast", `{"type":"all","data":1,"tags":["patient:9"]}`)
		arauto.Await("/v1/jobs/"+broadcast.Field("id"), "status", "finished")

		acme.Get("/v1/events?tag=patient:9").Has("data.*.type", "all svix binary structured batch single")
		acme.Get("/v1/events?tag=patient:9&type=batch,other").Has("data.*.type", "batch", "data.0.tags.0", "patient:9")
		types, _ := readAllPages(arauto.Caller, "/v1/events?tag=patient:9&limit=2", "type")
		expect.Equal(t, types, "all all svix binary structured batch single")
		arauto.Get("/api/v1/app/acme/msg?tag=b&with_content=false").Has("data.*.eventType", "structured single")
	})
}

func TestBadTagsAreRejectedWithoutBeingQuoted(t *testing.T) {
	acme := startServer(t, testdb.SQLite(t)).NewOrg("acme")
	cases := map[string]struct{ tags, field string }{
		"eleven":          {strings.Repeat(`"Souza",`, 10) + `"Souza"`, "tags"},
		"empty":           {`""`, "tags[0]"},
		"too long":        {`"a","Souza` + strings.Repeat("x", 124) + `"`, "tags[1]"},
		"a leading space": {`" Souza"`, "tags[0]"},
		"a line break":    {`"Souza\nx"`, "tags[0]"},
	}
	for name, c := range cases {
		response, err := acme.Try("POST /v1/events", `{"type":"a","data":1,"tags":[`+c.tags+`]}`)
		expect.NoError(t, err)
		if response.Field("field") != c.field || strings.Contains(response.Body, "Souza") {
			t.Errorf("%s: got %s, want an error about %s that does not quote the tag", name, response.Body, c.field)
		}
	}
}

func TestARepeatedPublishMustHaveTheSameTags(t *testing.T) {
	acme := startServer(t, testdb.SQLite(t)).NewOrg("acme")
	acme.Call(202, "POST /v1/events", `{"id":"one","type":"a","data":1,"tags":["a","b"]}`)
	acme.Call(202, "POST /v1/events", `{"id":"one","type":"a","data":1,"tags":["b","a"]}`)
	acme.Call(409, "POST /v1/events", `{"id":"one","type":"a","data":1,"tags":["c"]}`)
}

func TestTagsAreHiddenFromReceiversLogsAndWeakKeys(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database)
		acme := arauto.NewOrg("acme")
		receiver := testbed.NewReceiver(t)
		webhook := acme.NewWebhook(receiver.URL)
		acme.Call(202, "POST /v1/events", `{"id":"one","type":"a","data":1,"tags":["Souza"]}`)
		acme.Publish("untagged")
		keyWith := func(scopes string) *testbed.Caller {
			key := arauto.Call(201, "POST /v1/operator-keys", `{"name":"k","scopes":[`+scopes+`]}`).Field("key")
			return arauto.As(key).With("Arauto-Org", "acme")
		}
		reader := keyWith(`"read","incident"`)
		eraser := keyWith(`"erase"`)

		acme.Get("/v1/webhook-events/one").Has("tags.0", "Souza")
		acme.Get("/v1/deliveries?tag=Souza").Has("data.*.event_id", "one")
		reader.Call(403, "GET /v1/events?tag=Souza")
		reader.Call(403, "GET /v1/deliveries?tag=Souza")
		reader.Call(403, "GET /api/v1/app/acme/msg?tag=Souza&with_content=false")
		reader.Call(403, "POST /v1/jobs", `{"action":"cancel","filter":{"tag":"Souza"},"dry_run":true}`)
		reader.Call(403, "POST /v1/jobs", `{"action":"cancel","filter":{"q":"Souza"}}`)
		eraser.Call(403, "POST /v1/jobs", `{"action":"erase","filter":{"q":"Souza"},"dry_run":true}`)
		if database.Dir != "" && isOnDisk(t, database, "Souza") {
			t.Error("the database's files have the tag in the clear")
		}
		shown := map[string]string{
			"the request":         fmt.Sprint(receiver.Next()),
			"the webhook's feed":  acme.Get("/v1/webhook-events?webhook_id=" + webhook.ID).Body,
			"a weak key's search": reader.Get("/v1/events").Body,
			"a weak key's event":  reader.Get("/v1/webhook-events/one").Body,
		}

		eraser.Call(200, "POST /v1/jobs", `{"action":"erase","filter":{"tag":"Souza"},"dry_run":true}`).Has("matched", "1")
		started := eraser.Call(202, "POST /v1/jobs", `{"action":"erase","filter":{"tag":"Souza"}}`)
		ended := eraser.Await("/v1/jobs/"+started.Field("id"), "status", "finished").Has("done", "1", "filter.tag", "***")
		acme.Get("/v1/events?tag=Souza").Has("data", "[]")
		shown["the job"] = started.Body + ended.Body
		shown["the erased event"] = acme.Get("/v1/webhook-events/one").Has("erased", "true").Body
		shown["the audit log"] = arauto.Get("/v1/audit").Body
		shown["the server's log"] = arauto.Logs.String()
		for where, text := range shown {
			if strings.Contains(text, "Souza") {
				t.Errorf("%s has the tag: %s", where, text)
			}
		}
	})
}

func TestAJobRejectsATagOrTextThatMustBeAMistake(t *testing.T) {
	acme := startServer(t, testdb.SQLite(t)).NewOrg("acme")
	for _, filter := range []string{`{"tag":""}`, `{"q":""}`, `{"q":" "}`, `{"q":"\u0301"}`, `{"tag":"***"}`} {
		acme.Call(422, "POST /v1/jobs", `{"action":"erase","filter":`+filter+`}`)
	}
}
