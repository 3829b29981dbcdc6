package e2e

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestRetentionAndTagsFromTheCommandLine(t *testing.T) {
	t.Parallel()
	database := testdb.SQLite(t)
	orgs := writeFile(t, `{"kind":"org","external_id":"acme","name":"Acme","retention":"7d"}`)
	run(t, 0, append([]string{"import", orgs}, storage(database)...)...)
	arauto := serve(t, database)
	do := func(args ...string) string {
		t.Helper()
		stdout, _ := run(t, 0, append(args, "--server", arauto.URL, "--key", testbed.OperatorKey)...)
		return stdout
	}

	expect.Contains(t, do("org", "get", "acme"), "168h")
	expect.Contains(t, do("org", "update", "acme", "--retention", "90d"), "2160h")
	do("org", "update", "acme", "--retention", "")
	arauto.Get("/v1/orgs/acme").Has("retention", "null")
	expect.Contains(t, do("catalog", "put", "lab.result", "--payload-retention", "24h"), "24h")

	do("event", "publish", "a", "--org", "acme", "--id", "flags", "--tag", "patient:9", "--payload-retention", "1h")
	lines := `{"id":"file","type":"a","data":1,"tags":["patient:9"]}` + "\n" + `{"id":"text","type":"a","data":"Ana Souza"}`
	do("event", "publish", "--org", "acme", "--file", writeFile(t, lines))
	do("event", "publish", "a", "--org", "acme", "--id", "kept")
	expect.Contains(t, do("event", "trace", "flags"), "patient:9", "1h")
	expect.Contains(t, do("event", "search", "--tag", "patient:9"), "flags", "file")

	do("job", "erase", "--all-orgs", "--tag", "patient:9", "--yes")
	do("job", "erase", "--all-orgs", "--text", "ana souza", "--yes")
	expect.Equal(t, database.Query(t, "SELECT id FROM events WHERE NOT erased"), []string{"kept"})
}

func TestTheOutboxCarriesTagsAndAPayloadRetention(t *testing.T) {
	t.Parallel()
	app, flag := application(t)
	acme := serve(t, testdb.SQLite(t), flag).NewOrg("acme")
	execute(t, app, `INSERT INTO arauto_outbox (org, type, data, tags, payload_retention)
		VALUES ('acme', 'a', '1', '{patient:9,b}', '24h')`)
	acme.Await("/v1/events?tag=patient:9", "data.*.payload_retention", "24h").Has("data.0.tags.1", "b")
}

func TestSettingTheDefaultRetentionOverridesSvixsNinetyDays(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		variables, flags []string
		want             string
	}{
		"not set":       {want: "2160h"},
		"by a flag":     {flags: []string{"--retention=720h"}, want: "null"},
		"by a variable": {variables: []string{"ARAUTO_RETENTION=720h"}, want: "null"},
		"in the file":   {flags: []string{"--config", writeFile(t, `retention = "720h"`)}, want: "null"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			arauto := serveWith(t, append(c.variables, serveArgs(testdb.SQLite(t), c.flags...)...)...)
			arauto.Call(201, "POST /api/v1/app", `{"name":"a","uid":"a"}`)
			arauto.Get("/v1/orgs/a").Has("retention", c.want)
		})
	}
}
