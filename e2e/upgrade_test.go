package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/release"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/signature"
)

// oldRelease is an earlier release, whose binary is built when a test first needs it.
type oldRelease struct {
	name  string
	build func() (path string, err error)
}

func newOldRelease(name, commit string) oldRelease {
	build := func() (string, error) {
		return release.Build(context.Background(), commit, filepath.Dir(binary))
	}
	return oldRelease{name: name, build: sync.OnceValues(build)}
}

var (
	format1 = newOldRelease("format 1", release.Format1)
	format2 = newOldRelease("format 2", release.Format2)
)

// eachOldRelease runs a test once for each release that users may upgrade from.
func eachOldRelease(t *testing.T, test func(*testing.T, oldRelease)) {
	for _, from := range []oldRelease{format1, format2} {
		t.Run(from.name, func(t *testing.T) { test(t, from) })
	}
}

// awaitMigration waits until a node has taken every migration step, including those that run in the background.
func awaitMigration(arauto *node) {
	arauto.t.Helper()
	lastStep := arauto.await(`migrated the database"? step=\d+ of=(\d+)\s`)
	arauto.await(`(migrated the database"? step=` + lastStep + ` )`)
}

// command is like the function command, but runs the old release.
func (r oldRelease) command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	path, err := r.build()
	expect.Installed(t, !errors.Is(err, release.ErrNoHistory), "git, with the repository's history,")
	expect.NoError(t, err)
	made := command(t, args...)
	made.Path = path
	return made
}

func (r oldRelease) serve(t *testing.T, database testdb.Database) *node {
	t.Helper()
	return listening(launch(t, r.command(t, serveArgs(database)...)))
}

func TestWhatAnOldServerPromisedHoldsAfterTheUpgrade(t *testing.T) {
	eachOldRelease(t, testPromisesAfterUpgrade)
}

func testPromisesAfterUpgrade(t *testing.T, from oldRelease) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		old, receiver := from.serve(t, database), testbed.NewReceiver(t)
		acme := old.NewOrg("acme")
		webhook := acme.NewWebhook(receiver.URL, `"ordering":"per_object"`)
		event := `{"type":"a","object":{"type":"o","id":"1"},"data":"` + strings.Repeat("long ", 100) + `"}`
		requests := [][2]string{
			{"POST " + webhook.Path + "/pause", ""}, {"POST /v1/events", event}, {"POST /v1/events/batch", `{"events":[` + event + `]}`},
			{"POST /v1/keys", `{"name":"k","role":"member","scopes":["webhooks:read"]}`}, {"POST /v1/portal-links", ""},
			{"POST /v1/webhooks", `{"url":"` + receiver.URL + `","events":["other"]}`},
		}
		ask := func(arauto *node) (answers []string) {
			for i, request := range requests {
				answer, err := arauto.With("Arauto-Org", "acme").With("Idempotency-Key", fmt.Sprint(i)).Try(request[0], request[1])
				expect.NoError(t, err)
				expect.Equal(t, answer.Status/100, 2)
				answers = append(answers, answer.Field("id")+answer.Field("key")+answer.Field("secret")+answer.Field("url")+answer.Field("data.0.id"))
			}
			return answers
		}
		first, cursor := ask(old), acme.Get("/v1/webhook-events?limit=1").Field("next_cursor")
		// The console's session is a row that the new release must find.
		browser := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		signedIn := visit(t, browser, http.MethodPost, old.URL+"/console/sign-in", "key="+testbed.OperatorKey, nil)

		_, refusal := run(t, 1, append([]string{"operator-key", "create", "--name", "new"}, storage(database)...)...)
		expect.Contains(t, refusal, "upgrade the server first")
		acme.Publish("other")
		expect.Equal(t, receiver.Next().Field("type"), "other")
		acme.Await("/v1/webhooks", "data.1.pending_count", "0")

		if database.Dir != "" { // what is upgraded is a backup, restored
			restored := testdb.SQLite(t)
			expect.Equal(t, launch(t, from.command(t, "backup", "--to", filepath.Join(restored.Dir, "arauto.db"), "--data-dir", database.Dir)).wait(), 0)
			key, err := os.ReadFile(filepath.Join(database.Dir, "master.key"))
			expect.NoError(t, errors.Join(err, os.WriteFile(filepath.Join(restored.Dir, "master.key"), key, 0o600)))
			database = restored
		}
		old.stop()
		arauto := serve(t, database)
		awaitMigration(arauto)
		expect.Equal(t, ask(arauto), first)
		expect.Equal(t, visit(t, browser, http.MethodGet, arauto.URL+"/console/orgs", "", signedIn.Cookies()).StatusCode, http.StatusOK)

		acme = arauto.With("Arauto-Org", "acme")
		acme.Call(202, "POST /v1/events", event)
		acme.Get("/v1/webhook-events?cursor="+cursor).Has("data.*.type", "a other a")
		acme.Call(200, "POST "+webhook.Path+"/resume")
		var lane []string
		for range 4 {
			got := receiver.Next()
			expect.NoError(t, signature.VerifyStandard(got.Header, got.Body, time.Now(), webhook.Secret))
			if got.Field("type") == "a" {
				lane = append(lane, got.Field("sequence"))
			}
		}
		expect.Equal(t, lane, []string{"1", "2", "4"})
		arauto.stop()
		expect.Equal(t, launch(t, from.command(t, serveArgs(database)...)).wait(), 1)
	})
}

func visit(t *testing.T, browser *http.Client, method, url, form string, cookies []*http.Cookie) http.Response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(form))
	expect.NoError(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, cookie := range cookies {
		request.AddCookie(cookie)
	}
	response, err := browser.Do(request)
	expect.NoError(t, err)
	expect.NoError(t, response.Body.Close())
	return *response
}

func TestARollingUpgradeUnderLoadLosesAndReordersNothing(t *testing.T) {
	t.Parallel()
	eachOldRelease(t, testRollingUpgrade)
}

func testRollingUpgrade(t *testing.T, from oldRelease) {
	t.Parallel()
	database := testdb.Postgres(t)
	nodes := []*node{from.serve(t, database), from.serve(t, database), from.serve(t, database)}
	awaitBalance(t, nodes...)
	load := startLoad(t, nodes...)
	load.awaitPublishes(300)
	for i := range nodes {
		nodes[i].stop()
		nodes[i] = serve(t, database)
		load.aim(nodes...)
		for _, old := range nodes[i+1:] {
			old.Call(503, "GET /readyz")
			old.With("Arauto-Org", "a").Call(503, "POST /v1/events", `{"type":"a","data":{}}`)
		}
		load.awaitPublishes(200)
	}
	load.finish(nodes[0])
}
