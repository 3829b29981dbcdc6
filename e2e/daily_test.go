package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/jsonpath"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// operator returns a function that runs a command against a server, with its key and org in variables.
func operator(t *testing.T, arauto *node) func(status int, args ...string) string {
	return func(status int, args ...string) string {
		t.Helper()
		stdout, stderr := run(t, status, slices.Concat([]string{"ARAUTO_SERVER=" + arauto.URL, "ARAUTO_KEY=" + arauto.Key, "ARAUTO_ORG=acme"}, args)...)
		return stdout + stderr
	}
}

func TestADaysWorkFromTheCommandLine(t *testing.T) {
	t.Parallel()
	arauto, receiver := serve(t, testdb.SQLite(t)), testbed.NewReceiver(t)
	do := operator(t, arauto)
	field := func(path string, args ...string) string {
		return jsonpath.Field([]byte(do(0, append(args, "--json")...)), path)
	}

	expect.Contains(t, do(1, "webhook", "list"), "--org: no such org")
	expect.Contains(t, do(0, "org", "create", "Açaí", "--external-id=acme", "--admin-email=ana@example.com", "--requests-per-minute=5"), "Açaí", "ana@example.com")
	do(0, "org", "update", "acme", "--requests-per-minute=-1", "--admin-email=", "--locale=pt-BR")
	arauto.Get("/v1/orgs/1").Has("api_requests_per_minute", "null", "admin_emails", "[]", "locale", "pt-BR", "name", "Açaí")
	expect.Contains(t, do(0, "org", "list")+do(0, "org", "get", "1"), "EXTERNAL ID", "pt-BR")

	key := arauto.As(field("key", "key", "create", "ERP", "--role=member", "--scopes=webhooks:read"))
	expect.Contains(t, do(1, "webhook", "pause", "whk_x", "--key", key.Key), "lacks the role admin")
	do(0, "key", "revoke", field("id", "key", "list"))
	key.Call(401, "GET /v1/webhooks")

	id := field("id", "webhook", "create", receiver.URL, "--events=order.*", "--description=two\nlines")
	expect.Equal(t, field("ordering", "webhook", "update", id, "--ordering=per_object")+field("description", "webhook", "get", id), "per_objecttwo\nlines")
	expect.Contains(t, do(0, "webhook", "test", id), "204")
	receiver.Next()
	receiver.Handle(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "\x1b[2Jboom", http.StatusInternalServerError)
	})
	expect.Contains(t, do(1, "webhook", "test", id), "HTTP 500")
	receiver.Next()

	event := field("id", "event", "publish", "order.paid", "--object=order:1:2", "--data=@"+writeFile(t, "\ufeff{\r\n \"total\": 59.90\r\n}"))
	expect.Contains(t, string(receiver.Next().Body), `"object":{"type":"order","id":"1:2"}`, `"data":{"total":59.90}`)
	delivery := arauto.With("Arauto-Org", "acme").Await("/v1/webhooks/"+id+"/deliveries", "data.0.attempts.#", "1").Field("data.0.id")
	shown := do(0, "delivery", "list", id, "--status=pending") + do(0, "delivery", "get", id, delivery) + do(0, "webhook", "list", "--failing")
	expect.Contains(t, shown, event, "boom", "HTTP 500", id)
	expect.Lacks(t, shown, "\x1b")
	receiver.SetStatus(200)
	do(0, "delivery", "redeliver", id, delivery)
	expect.Equal(t, receiver.Next().Header.Get("X-KB-Attempt"), "2")

	expect.Equal(t, field("status", "webhook", "pause", id)+field("status", "webhook", "resume", id, "--recover"), "pausedenabled")
	expect.Equal(t, field("recovered", "webhook", "recover", id, "--since=2h"), "0")
	expect.Contains(t, do(0, "webhook", "rotate-secret", id), "whsec_", "overlap ends")
	expect.Lacks(t, do(0, "webhook", "revoke-previous-secret", id), "overlap ends")
	expect.Contains(t, do(0, "event", "list", "--type=order.*")+do(0, "event", "get", event), "order:1:2", "59.90")
	expect.Contains(t, do(2, "webhook", "delete", id), "--yes")
	do(0, "webhook", "delete", id, "--yes")
	do(0, "org", "delete", "acme", "--yes")
	arauto.Get("/v1/orgs").Has("data", "[]")
}

func TestPublishingAFileStopsAtABadLineAndGoesOnFromIt(t *testing.T) {
	t.Parallel()
	arauto := serve(t, testdb.SQLite(t))
	arauto.NewOrg("acme")
	do := operator(t, arauto)
	lines := []string{"\ufeff"}
	for i := 2; i <= 500; i++ {
		lines = append(lines, fmt.Sprintf(`{"type":"a","data":%d}`, i))
	}
	publish := func(status int, flags ...string) string {
		return do(status, append([]string{"event", "publish", "--file", writeFile(t, strings.Join(lines, "\r\n"))}, flags...)...)
	}
	good := slices.Clone(lines)
	lines[249], lines[399] = `{"type":"not a type","data":1}`, `{"type":"a",`
	expect.Contains(t, publish(1), "line 250: type: must be", "248 events before it", "--from-line 250")
	lines[249] = good[249]
	expect.Contains(t, publish(1, "--from-line=250"), "line 400: the JSON is malformed", "150 events before it")
	lines = good
	expect.Contains(t, publish(0, "--from-line=400"), "Published 101 events")

	listed := strings.Fields(do(0, "event", "list", "--json", "--limit=0"))
	expect.Equal(t, len(listed), 499)
	for i, event := range listed {
		expect.Equal(t, jsonpath.Field([]byte(event), "data"), strconv.Itoa(i+2))
	}
}
