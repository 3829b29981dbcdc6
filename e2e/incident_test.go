package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/store/seal"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestAnIncidentFromTheCommandLine(t *testing.T) {
	t.Parallel()
	expect.Program(t, "curl")
	arauto, receiver := serve(t, testdb.SQLite(t)), testbed.NewReceiver(t)
	acme, do := arauto.NewOrg("acme"), operator(t, arauto)
	webhook := acme.NewWebhook(receiver.URL)
	acme.NewWebhook(receiver.URL, `"filter":"false"`)
	sh := func(script string) string {
		return shell(t, script, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"),
			"ARAUTO_SERVER="+arauto.URL, "ARAUTO_KEY="+arauto.Key, "ARAUTO_ORG=acme", "ARAUTO_SECRET="+webhook.Secret)
	}

	expect.Contains(t, do(0, "hold", "start", "wrong prices")+do(0, "webhook", "list")+do(0, "org", "list"), "wrong prices", "held")
	acme.Publish("price.changed", "price.changed")
	event := acme.Call(202, "POST /v1/events", `{"type":"order.paid","object":{"type":"order","id":"1042"},"data":"it's 100% \\ $HOME é`+"\u009b\u202e"+`"}`).Field("id")
	expect.Contains(t, do(0, "backlog")+do(0, "job", "cancel", "--type=price.*", "--dry-run"), "acme", "This would cancel 2 unsent deliveries or missed events, in org 1.")
	expect.Contains(t, do(1, "job", "cancel", "--type=price.*")+do(2, "job", "cancel", "--since=1h", "--object-id="), "nothing was done", "--object-id: is empty")
	expect.Contains(t, do(2, "job", "erase", "--since=1h", "--type", "", "--yes")+do(2, "hold", "release", "--org", ""), "--type: is empty", "--org: is empty")
	expect.Contains(t, do(2, "job", "erase", "--since=1h", "--org", "", "--yes"), "--org: is empty")
	arauto.With("Arauto-Org", "").Call(400, "PUT /v1/hold")
	expect.Contains(t, sh("echo y | arauto job cancel --type 'price.*'")+do(0, "job", "list"), "finished")
	expect.Contains(t, do(0, "hold", "release"), "Nothing is on hold")
	sent := receiver.Next()
	expect.Equal(t, sent.Field("id"), event)

	delivery := webhook.ID + " " + acme.Await("/v1/deliveries", "data.0.status", "succeeded").Field("data.0.id")
	expect.Contains(t, do(0, "event", "search", "--object-id=1042")+do(0, "event", "trace", event)+do(0, "delivery", "list", "--type=order.*"), "1 succeeded", "its filter left", "HTTP 204")
	do(0, "webhook", "rotate-secret", webhook.ID, "--overlap-hours=0")
	expect.Contains(t, sh("arauto delivery request "+delivery+" --json | arauto verify --attempt -"), "webhook-signature: valid", "X-KB-Signature: valid")
	expect.Lacks(t, sh("arauto delivery request "+delivery), "\u009b", "\u202e")
	sh("arauto delivery request " + delivery + " | sh")
	expect.Equal(t, receiver.Next(), sent)
	expect.Contains(t, do(0, "audit", "--target", webhook.ID)+do(0, "tallies"), "webhook.rotate_secret", "from settings (operator key)", "P99 MS")
	expect.Contains(t, do(0, "key", "create", "useless", "--role=member", "--scopes=events:read"), "warning: this key can do nothing")
}

// The other commands that change something call routes, which have a test of their own.
func TestCommandsOnTheDatabaseLeaveAuditEntries(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := serve(t, database)
		do := func(args ...string) { run(t, 0, append(args, storage(database)...)...) }
		lines := `{"kind":"org","external_id":"acme","name":"NAME"}
{"kind":"key","org":"acme","key":"an-imported-key-of-some-length","name":"NAME","role":"admin","scopes":["webhooks:manage"]}
{"kind":"webhook","org":"acme","id":"w","url":"https://example.com/NAME","events":["never"],"secret":"a secret of some length"}`
		do("import", writeFile(t, lines))
		do("import", "--update", writeFile(t, strings.ReplaceAll(lines, "NAME", "new")))
		do("import", "--update", "--dry-run", writeFile(t, lines))
		do("operator-key", "create")
		do("operator-key", "revoke", arauto.Get("/v1/audit").Field("data.0.target.id"))
		arauto.stop()

		next := seal.NewKeyText()
		do("master-key", "rotate", "--new-master-key", next)
		log := serve(t, database, "--master-key", next).Get("/v1/audit").Has("data.3.changes.url.to", "https://example.com/new",
			"data.*.action", "master_key.rotate key.revoke key.create webhook.update key.update org.update webhook.create key.create org.create key.create")
		expect.Equal(t, slices.Compact(strings.Fields(log.Field("data.*.actor.type"))), []string{"command_line"})
	})
}

func TestAJobThatIsKilledEndsWithTheSameResult(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		const count = 12_000
		arauto := serve(t, database)
		acme := arauto.NewOrg("acme")
		webhook := acme.NewWebhook(testbed.RefusingURL)
		acme.Call(200, "PUT /v1/hold")
		for range count / 1000 {
			acme.Call(202, "POST /v1/events/batch", `{"events":[`+strings.Repeat(`{"type":"a","data":1},`, 999)+`{"type":"a","data":1}]}`)
		}
		for _, action := range []string{"cancel", "replay"} {
			filter := `{"type":"a"}`
			if action == "replay" {
				filter = `{"type":"a","status":"cancelled"}` // A replay otherwise leaves out what someone cancelled.
			}
			job := acme.Call(202, "POST /v1/jobs", `{"action":"`+action+`","filter":`+filter+`}`).Header.Get("Location")
			acme.Publish("a") // which came too late for this job
			testbed.Eventually(t, "it is under way", func() bool { return acme.Get(job).Field("done") != "0" })
			arauto.kill()
			expect.Equal(t, database.Query(t, "SELECT status FROM jobs ORDER BY id DESC LIMIT 1"), []string{"running"})
			arauto = serve(t, database)
			acme = acme.At(arauto.URL)
			acme.Await(job, "status", "finished").Has("matched", fmt.Sprint(count), "done", fmt.Sprint(count), "skipped", "0")
			acme.Get(webhook.Path).Has("pending_count", map[string]string{"cancel": "1", "replay": fmt.Sprint(count + 2)}[action])
		}
	})
}

func TestAnEmptyOrgNameNeverMeansAllOrgs(t *testing.T) {
	t.Parallel()
	arauto := serve(t, testdb.SQLite(t))
	arauto.NewOrg("acme")
	do := operator(t, arauto)

	commands := [][]string{
		{"hold", "start"},
		{"webhook", "list"},
		{"job", "erase", "--since=1h", "--all-orgs", "--yes"},
		{"event", "search"},
		{"audit"},
		{"receive", "--listen=127.0.0.1:0", "--secret=a secret long enough", "--forward-to", arauto.URL},
	}
	for _, empty := range []string{"", "  "} {
		for _, args := range commands {
			withVariable := append([]string{"ARAUTO_ORG=" + empty}, args...)
			expect.Contains(t, do(2, withVariable...), "ARAUTO_ORG: is empty", "unset it", "all orgs")

			withFlag := append([]string{"ARAUTO_ORG=acme"}, args...)
			withFlag = append(withFlag, "--org", empty)
			expect.Contains(t, do(2, withFlag...), "--org: is empty", "leave it out", "all orgs")
		}
	}
	expect.Contains(t, do(0, "hold", "status"), "Nothing is on hold")

	// The variable does not matter where the flag overrides it, or to a command that takes no org.
	expect.Contains(t, do(0, "ARAUTO_ORG=", "hold", "start", "--org=acme"), "org 1")
	do(0, "ARAUTO_ORG=", "ARAUTO_OUTBOX_TABLE= ", "outbox", "schema")
}
