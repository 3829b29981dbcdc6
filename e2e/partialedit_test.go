package e2e

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestACommandChangesOnlyWhatItsFlagsName(t *testing.T) {
	t.Parallel()
	arauto := serve(t, testdb.SQLite(t))
	acme, do := arauto.NewOrg("acme"), operator(t, arauto)
	const entry, schema = "/v1/event-types/a", `{"required":["total"]}`
	do(0, "catalog", "put", "a", "--schema", schema, "--enforce", "--versions", `{"v1":{"example":1},"v2":{"example":2}}`)
	do(0, "catalog", "put", "a", "--description", "new", "--versions", `{"v2":null}`)
	arauto.Get(entry).Has("description", "new", "schema", schema, "enforce", "true", "versions", `{"v1":{"example":1}}`)
	do(0, "catalog", "put", "a", "--no-enforce")
	arauto.Get(entry).Has("description", "new", "schema", schema, "enforce", "false")
	do(0, "catalog", "put", "a", "--replace", "--group", "Orders")
	arauto.Get(entry).Has("description", "", "schema", "null", "group", "Orders")

	webhook := acme.NewWebhook(testbed.NewReceiver(t).URL, `"batch":{"max_events":10,"max_wait_ms":500}`)
	do(0, "webhook", "update", webhook.ID, "--batch", "20")
	acme.Get(webhook.Path).Has("batch.max_events", "20", "batch.max_wait_ms", "500")
	do(0, "webhook", "update", webhook.ID, "--batch", "20", "--batch-wait", "0s")
	acme.Get(webhook.Path).Has("batch", `{"max_events":20}`)
}

func TestAnImportFromSvixTakesDraft7AndKeepsWhatSvixCannotSay(t *testing.T) {
	t.Parallel()
	database, source := testdb.SQLite(t), newSvixSource(t, 0, "", 1000)
	const entry, tuple = "/v1/event-types/order.paid", `{"$id":"#/pair","items":[{"type":"string"}]}`
	arauto := serve(t, database)
	arauto.Call(200, "PUT "+entry, `{"enforce":true,"schema":true,"versions":{"v1":{"example":["a"]}}}`)
	arauto.stop()

	for _, schemas := range []string{`{"1":` + tuple + "}", "null"} {
		source.schemas.Store(&schemas)
		source.importInto(t, database, 0, svixToken, "--update")
	}
	serve(t, database).Get(entry).Has("description", "d", "schema", tuple, "enforce", "true", "versions.v1.example", `["a"]`)
}
