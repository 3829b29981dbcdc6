package console_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestRetentionsAreSetInTheConsole(t *testing.T) {
	t.Parallel()
	arauto := testbed.Start(t, testdb.SQLite(t))
	arauto.NewOrg("acme")
	b := signInByKey(t, arauto.Caller)

	settings := func(status int, retention string) {
		b.expect(status, "POST "+acmePages+"/settings", "org_name", "acme", "external_id", "acme", "retention", retention)
	}
	settings(422, "soon")
	settings(200, "7d")
	arauto.Get("/v1/orgs/acme").Has("retention", "168h")
	expect.Contains(t, b.read(acmePages+"/settings"), `name="retention" value="168h"`)
	settings(200, "")
	arauto.Get("/v1/orgs/acme").Has("retention", "null")

	b.expect(200, "POST /console/catalog/edit", "name", "lab.result", "payload_retention", "24h")
	expect.Contains(t, b.read("/console/catalog"), "Data kept for 24h")
	b.expect(200, "POST /console/catalog/edit?type=lab.result", "payload_retention", "2d")
	arauto.Get("/v1/event-types/lab.result").Has("payload_retention", "48h")
}

func TestAPersonIsFoundAndErasedByATagInTheConsole(t *testing.T) {
	t.Parallel()
	arauto := testbed.Start(t, testdb.SQLite(t))
	acme := arauto.NewOrg("acme")
	untagged := acme.Publish("other")
	b := signInByKey(t, arauto.Caller)

	b.expect(200, "POST "+acmePages+"/publish", "name", "lab.result", "data", "1", "tags", "patient:9\r\nward:2\r\n")
	id := acme.Get("/v1/events?tag=ward:2").Field("data.0.id")
	expect.Contains(t, b.read(acmePages+"/events/"+id), "patient:9")
	expect.Contains(t, b.read(acmePages+"/events?tag=patient:9"), id)
	expect.Contains(t, b.read("/console/search?q=patient:9&by_tag="), id)

	form := "/console/jobs/new?job=erase&tag=patient:9&count="
	token := b.expect(200, "GET "+form).find(t, `name="count_token" value="(.*?)"`)
	b.expect(200, "POST "+form, "count_token", token)
	arauto.Await("/v1/jobs", "data.0.status", "finished").Has("data.0.done", "1")
	acme.Get("/v1/webhook-events/"+id).Has("erased", "true")
	acme.Get("/v1/events?type=other").Has("data.0.id", untagged, "data.0.data", "{}")
	expect.Contains(t, b.read("/console/jobs"), "By a tag")
}
