package e2e

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/jsonpath"
	"github.com/arauto-webhooks/arauto/internal/testbed/ports"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/signature"
)

func freeAddress(t *testing.T) string {
	address, err := ports.Reserve()
	expect.NoError(t, err)
	return address.String()
}

// shop is an application behind the sidecar that trusts it wholly: an order's state is the last that it was given.
type shop struct {
	t      *testing.T
	mu     sync.Mutex
	states map[string]string
	seen   map[string]bool
	// hold, unless nil, is waited on before each answer.
	hold chan struct{}
}

func (s *shop) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	s.mu.Lock()
	hold := s.hold
	if err == nil {
		s.seen[request.Header.Get("webhook-id")] = true
		if request.Header.Get("Arauto-Stale") == "" {
			s.states[jsonpath.Field(body, "object.id")] = jsonpath.Field(body, "data")
		}
	}
	s.mu.Unlock()
	if hold != nil {
		<-hold
	}
}

func (s *shop) await(events int) {
	s.t.Helper()
	testbed.Eventually(s.t, fmt.Sprint("the application has seen ", events), func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.seen) >= events
	})
}

func TestTheSidecarEndsRightAfterDuplicatesRotationAKillAndAnOutage(t *testing.T) {
	t.Parallel()
	application := &shop{t: t, states: map[string]string{}, seen: map[string]bool{}}
	app := httptest.NewServer(application)
	t.Cleanup(app.Close)
	arauto := serve(t, testdb.SQLite(t), "--config", writeFile(t, "[profiles.sursa]\nretry_schedule = ['10ms']\npause_after_failures = 0"))
	acme, address, dataDir := arauto.NewOrg("acme"), freeAddress(t), t.TempDir()
	webhook := acme.NewWebhook("http://"+address+"/hooks", `"events":["order.*"]`)
	sidecar := func(args ...string) *process {
		p := launch(t, command(t, slices.Concat([]string{"receive", "--listen", address, "--data-dir", dataDir, "--forward-to", app.URL}, args)...))
		p.await(`(listening)`)
		return p
	}
	// All fall in one second, so created_at alone cannot order them.
	want, published := map[string]string{}, 0
	publish := func(count int, orders ...string) {
		for i := range count {
			order := orders[i%len(orders)]
			published++
			want[order] = strconv.Itoa(published)
			acme.Call(202, "POST /v1/events", fmt.Sprintf(`{"type":"order.changed","data":%d,"object":{"type":"order","id":%q},"created_at":"2026-01-01T00:00:00Z"}`, published, order))
		}
	}
	redeliverOldest := func(status string) {
		ids := strings.Fields(acme.Get(webhook.Path + "/deliveries?limit=200&status=" + status).Field("data.*.id"))
		delivery := webhook.Path + "/deliveries/" + ids[len(ids)-1]
		acme.Call(202, "POST "+delivery+"/redeliver")
		testbed.Eventually(t, "it is redelivered", func() bool { return strings.HasSuffix(acme.Get(delivery).Field("attempts.*.manual"), "true") })
		acme.Get(delivery).Has("status", "succeeded")
	}

	running := sidecar("--secret", webhook.Secret)
	publish(12, "a", "b", "c")
	application.await(published)
	redeliverOldest("succeeded")
	next := acme.Call(200, "POST "+webhook.Path+"/rotate-secret").Field("secret")

	hold := make(chan struct{})
	application.mu.Lock()
	application.hold = hold
	application.mu.Unlock()
	publish(12, "a", "b", "c")
	application.await(13)
	running.kill()
	close(hold)
	publish(12, "a", "b", "c", "d")
	acme.Await(webhook.Path, "pending_count", "0")

	acme.Call(200, "POST "+webhook.Path+"/revoke-previous-secret")
	running = sidecar("--secret", webhook.Secret, "--secret", next)
	publish(4, "a", "b")
	acme.Publish("invoice.unwanted")
	acme.Await(webhook.Path, "pending_count", "0")
	redeliverOldest("exhausted")
	running.stop()

	running = sidecar("--secret", next, "--server", arauto.URL, "--key", acme.NewKey("admin", "events:read").Key, "--events", "order.*")
	application.await(published)
	running.stop()
	expect.Equal(t, application.states, want)
	inbox, err := sql.Open("sqlite", filepath.Join(dataDir, "inbox.db"))
	expect.NoError(t, err)
	var stored string
	expect.NoError(t, inbox.QueryRowContext(t.Context(), "SELECT group_concat(id, ' ' ORDER BY id) FROM arauto_inbox WHERE state = 'done'").Scan(&stored))
	expect.NoError(t, inbox.Close())
	expect.Equal(t, stored, acme.Get("/v1/webhook-events?limit=200&type=order.*").Field("data.*.id"))

	listed, _ := run(t, 0, "inbox", "failed", "--data-dir", dataDir)
	expect.Equal(t, strings.Fields(listed), []string{"EVENT", "ATTEMPTS", "ERROR"})
}

func TestListenForwardsFromNowAndVerifyExplains(t *testing.T) {
	t.Parallel()
	arauto, app := serve(t, testdb.SQLite(t)), testbed.NewReceiver(t)
	acme := arauto.NewOrg("acme")
	acme.Publish("order.before")
	listener := launch(t, command(t, "ARAUTO_KEY="+acme.NewKey("admin", "events:read").Key, "listen", "--server", arauto.URL, "--events", "order.*", "--forward-to", app.URL))
	secret := listener.await(`(whsec_\w+)`)
	acme.Publish("invoice.unwanted")
	acme.Call(202, "POST /v1/events", "{\"type\":\"order.paid\",\"data\":{\"n\":1.10,\"h\":\"<\u009b31m\"}}")
	got := app.Next()
	expect.Equal(t, got.Field("type")+" "+got.Field("sequence")+" "+got.Field("data"), "order.paid 1 {\"n\":1.10,\"h\":\"<\u009b31m\"}")
	listener.await(`(-> 204)`)
	listener.stop()
	expect.Lacks(t, listener.stdout.String(), "\u009b", "order.before", "invoice")

	var saved strings.Builder
	expect.NoError(t, got.Header.Write(&saved))
	headers, body := saved.String(), string(got.Body)
	asJSON, err := json.Marshal(got.Header)
	expect.NoError(t, err)
	var indented bytes.Buffer
	expect.NoError(t, json.Indent(&indented, got.Body, "", "  "))
	renamed := func(change func(string) string) string {
		return regexp.MustCompile(`(?m)^[\w-]+:`).ReplaceAllStringFunc(headers, change)
	}
	for _, c := range []struct {
		status              int
		headers, body, want string
		flags               []string
	}{
		{0, headers, body, "webhook-signature: valid", nil},
		{0, "\ufeffPOST / HTTP/1.1\n\n" + strings.ReplaceAll(renamed(strings.ToUpper), "\r\n", "\r"), body, "X-KB-Signature: valid", nil},
		{0, renamed(func(name string) string { return "> " + strings.ToLower(name) }), body, "webhook-signature: valid", nil},
		{0, string(asJSON), body, "webhook-signature: valid", nil},
		{0, "X-Xuru-Signature: " + signature.SignBody(got.Body, secret), body, "X-Xuru-Signature: valid", nil},
		{1, headers, body + "\r\n", "trailing newline was added", nil},
		{1, headers, "\ufeff" + body, "byte order mark", nil},
		{1, headers, indented.String(), "reformatted", nil},
		{1, headers, strings.Replace(body, "1.10", "1.1", 1), "has changed", nil},
		{1, strings.Replace(headers, "v1=", "v1=00", 1), body, "X-KB-Signature: no signature matches", nil},
		{1, headers, body, "--at " + got.Header.Get("webhook-timestamp"), []string{"--at", "2099-01-01T00:00:00Z"}},
		{1, "Content-Type: application/json", body, "contains no signature", nil},
	} {
		stdout, stderr := run(t, c.status, append([]string{"ARAUTO_SECRET=" + secret, "verify", "--headers", writeFile(t, c.headers), "--body", writeFile(t, c.body)}, c.flags...)...)
		expect.Contains(t, stdout+stderr, c.want)
	}
}

func TestTheExamplesFollowTheChecklist(t *testing.T) {
	for language, line := range map[string][]string{"go": {"go"}, "node": {"node", "node/receiver.mjs"}, "python": {"python3", "python/receiver.py"}} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			program, directory := expect.Program(t, line[0]), t.TempDir()
			var args []string
			if language == "go" {
				program = filepath.Join(directory, "example")
				shell(t, `go build -o "$TO" ../examples/go`, "TO="+program)
			} else {
				script, err := filepath.Abs("../examples/" + line[1])
				expect.NoError(t, err)
				args = []string{script}
			}
			arauto, address := serve(t, testdb.SQLite(t)), freeAddress(t)
			acme := arauto.NewOrg("acme")
			publish := func(id, eventType string, second int) {
				acme.Call(202, "POST /v1/events", fmt.Sprintf(`{"id":%q,"type":%q,"data":"é","object":{"type":"order","id":"1"},"created_at":"2026-01-01T00:00:0%dZ"}`, id, eventType, second))
			}
			publish("early", "order.created", 0)
			webhook, key := acme.NewWebhook("http://"+address), acme.NewKey("admin", "events:read").Key
			acme.NewWebhook(testbed.NewReceiver(t).URL)
			acme.Call(200, "PATCH /api"+webhook.Path, `{"status":"disabled"}`)
			publish("missed", "order.created", 1)
			acme.Call(200, "POST "+webhook.Path+"/resume")
			example := testbed.NewCaller(t, "http://"+address, "")
			start := func() *process {
				started := exec.CommandContext(context.Background(), program, args...)
				started.Dir = directory
				started.Env = append(os.Environ(), "SECRETS=whsec_b2xkZXIgc2VjcmV0IGhlcmUh "+webhook.Secret, "SERVER="+arauto.URL, "KEY="+key, "PORT="+strings.Split(address, ":")[1])
				started.Env = append(started.Env, "WEBHOOK="+webhook.ID)
				p := launch(t, started)
				testbed.Eventually(t, "the example listens", func() bool {
					_, err := example.Try("POST /", "")
					return err == nil
				})
				return p
			}

			first := start()
			first.await(`(handled order.created missed)`)
			example.With("webhook-id", "forged").With("webhook-timestamp", strconv.FormatInt(time.Now().Unix(), 10)).With("webhook-signature", "v1,AAAA").
				Call(400, "POST /", `{"id":"forged","type":"order.paid","created_at":"2026-01-01T00:00:09Z"}`)
			publish("ignored", "payment.received", 8) // An ignored type must not make the earlier events stale.
			publish("paid", "order.paid", 3)
			publish("stale", "order.changed", 2)
			publish("shipped", "order.shipped", 4)
			acme.Publish("invoice.unknown")
			first.await(`(handled order.shipped shipped)`)
			const allSucceeded = "succeeded succeeded succeeded succeeded succeeded"
			delivered := acme.Await(webhook.Path+"/deliveries", "data.*.status", allSucceeded)
			acme.Call(202, "POST "+webhook.Path+"/deliveries/"+delivered.Field("data.1.id")+"/redeliver")
			publish("last", "order.closed", 5)
			first.await(`(handled order.closed last)`)
			first.kill()
			expect.Equal(t, first.stdout.String(), "handled order.created missed\nhandled order.paid paid\nhandled order.shipped shipped\nhandled order.closed last\n")

			second := start()
			publish("after", "order.archived", 6)
			second.await(`(handled order.archived after)`)
			expect.Lacks(t, second.stdout.String(), "missed", "paid", "shipped")
		})
	}
}

// exampleScripts has the path of each example receiver that is a script, by the program that runs it.
var exampleScripts = map[string]string{"node": "node/receiver.mjs", "python3": "python/receiver.py"}

// exampleScript returns a command that runs an example receiver in an empty directory.
func exampleScript(ctx context.Context, t *testing.T, program, server, secrets string) *exec.Cmd {
	script, err := filepath.Abs("../examples/" + exampleScripts[program])
	expect.NoError(t, err)

	example := exec.CommandContext(ctx, expect.Program(t, program), script)
	example.Dir = t.TempDir()
	example.Env = append(os.Environ(), "SECRETS="+secrets, "SERVER="+server, "KEY=key", "PORT=0")
	return example
}

func TestTheExampleScriptsWaitAndRetryWhenTheFeedFails(t *testing.T) {
	const page = `{"data":[{"id":"missed","type":"order.paid","created_at":"2026-01-01T00:00:00Z"}],"next_cursor":"c"` +
		`,"has_more":false}`
	for program := range exampleScripts {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int32
			failedAt := make(chan time.Time, 2)
			feed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				// A proxy's errors are not JSON, and may have no Retry-After.
				switch requests.Add(1) {
				case 1:
					failedAt <- time.Now()
					http.Error(w, "<html>", http.StatusTooManyRequests)
				case 2:
					failedAt <- time.Now()
					http.Error(w, "<html>", http.StatusBadGateway)
				default:
					_, _ = io.WriteString(w, page)
				}
			}))
			t.Cleanup(feed.Close)

			example := launch(t, exampleScript(context.Background(), t, program, feed.URL, "whsec_c2VjcmV0"))

			example.await(`(handled order.paid missed)`)
			example.kill()
			expect.Contains(t, example.stderr.String(), "502")
			limitedAt := <-failedAt
			retriedAt := <-failedAt
			if delay := retriedAt.Sub(limitedAt); delay < 900*time.Millisecond {
				t.Errorf("the example waited only %s after a 429", delay)
			}
		})
	}
}

func TestTheExampleScriptsRejectAnEmptyKey(t *testing.T) {
	for program := range exampleScripts {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()

			output, err := exampleScript(ctx, t, program, testbed.RefusingURL, "whsec_").CombinedOutput()

			expect.Error(t, err, "exit status 1")
			expect.Contains(t, string(output), "SECRETS is empty")
		})
	}
}
