package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/signature"
)

var keepAs = flag.String("keep-as", "", "write databases of today's format under this name in released/")

const releasedDir = "../released"

// keptFor has nothing expire, however old the kept databases grow.
var keptFor = []string{"--master-key", testbed.MasterKey, "--retention=2000000h", "--abandon-after=2000000h", "--audit-retention=2000000h"}

// keptFacts are what was known of a database when it was written.
type keptFacts struct {
	Key, Cursor string
	Webhook     testbed.Webhook
	Answers     map[string]json.RawMessage // by path
}

func keptPaths(name string, database testdb.Database) (data, facts string) {
	if database.URL != "" {
		return filepath.Join(name, "postgres.sql.gz"), filepath.Join(name, "postgres.json")
	}
	return filepath.Join(name, "sqlite.db.gz"), filepath.Join(name, "sqlite.json")
}

func TestReleasedDatabasesOpenWhole(t *testing.T) {
	names, err := filepath.Glob(releasedDir + "/format-*")
	expect.NoError(t, err)
	expect.Equal(t, len(names) > 0, true)
	for _, name := range names {
		t.Run(filepath.Base(name), func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, database testdb.Database) {
				facts, receiver := restoreKept(t, name, database), testbed.NewReceiver(t)
				arauto := serve(t, database, keptFor...)
				// Reading a payload adds to the audit log, so that log is compared first.
				const auditPath = "/v1/audit"
				if audit, isKept := facts.Answers[auditPath]; isKept {
					expectKeptResponse(t, arauto, auditPath, audit)
					delete(facts.Answers, auditPath)
				}
				for path, was := range facts.Answers {
					expectKeptResponse(t, arauto, path, was)
				}

				key := arauto.As(facts.Key)
				key.Call(200, "PATCH "+facts.Webhook.Path, `{"url":"`+receiver.URL+`"}`)
				key.Call(200, "POST "+facts.Webhook.Path+"/resume")
				arauto.With("Arauto-Org", "acme").Publish("after")
				got := receiver.Next()
				expect.NoError(t, signature.VerifyStandard(got.Header, got.Body, time.Now(), facts.Webhook.Secret))
				expect.Equal(t, []string{got.Field("sequence"), got.Header.Get("X-KB-Attempt"), got.Header.Get("X-Tenant")}, []string{"3", "2", "kept"})
				expect.Equal(t, receiver.Collect(2, "sequence"), []string{"4", "5"})
				key.Get("/v1/webhook-events?cursor="+facts.Cursor).Has("data.*.type", "after")
			})
		})
	}
}

func expectKeptResponse(t *testing.T, arauto *node, path string, was []byte) {
	t.Helper()
	// An alert's message is written when it is read, so it has the current wording.
	was = bytes.ReplaceAll(was, []byte("answered 410 Gone"), []byte("responded with 410 Gone"))
	var before, now any
	expect.NoError(t, json.Unmarshal(was, &before))
	expect.NoError(t, json.Unmarshal([]byte(arauto.With("Arauto-Org", "acme").Get(path).Body), &now))
	expect.Equal(t, withoutNewFields(now, before), before)
}

// withoutNewFields leaves out of an answer what a later version may have added.
func withoutNewFields(now, before any) any {
	switch now := now.(type) {
	case map[string]any:
		known, _ := before.(map[string]any)
		for name, value := range now {
			if was, isKnown := known[name]; isKnown {
				now[name] = withoutNewFields(value, was)
			} else {
				delete(now, name)
			}
		}
	case []any:
		known, _ := before.([]any)
		for i := range min(len(now), len(known)) {
			now[i] = withoutNewFields(now[i], known[i])
		}
	}
	return now
}

func restoreKept(t *testing.T, name string, database testdb.Database) (facts keptFacts) {
	dataPath, factsPath := keptPaths(name, database)
	packed, dataErr := os.ReadFile(dataPath)
	text, factsErr := os.ReadFile(factsPath)
	unpacking, err := gzip.NewReader(bytes.NewReader(packed))
	expect.NoError(t, errors.Join(dataErr, factsErr, err, json.Unmarshal(text, &facts)))
	data, err := io.ReadAll(unpacking)
	if expect.NoError(t, err); database.URL != "" {
		testdb.Exec(t, database.URL, string(data))
	} else {
		expect.NoError(t, os.WriteFile(filepath.Join(database.Dir, "arauto.db"), data, 0o600))
	}
	return facts
}

func TestKeepDatabases(t *testing.T) {
	if *keepAs == "" {
		t.Skip("it runs only with -keep-as")
	}
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := serve(t, database, append(keptFor, "--destinations=s3", "--config", writeFile(t, "[profiles.sursa]\nretry_schedule = [\"1ms\"]"))...)
		facts, factsErr := json.MarshalIndent(furnish(t, arauto), "", " ")
		arauto.stop()
		data, err := os.ReadFile(filepath.Join(database.Dir, "arauto.db"))
		if database.URL != "" {
			data, err = exec.CommandContext(t.Context(), expect.Program(t, "pg_dump"), "--inserts", "--no-owner", database.URL).Output()
			data = regexp.MustCompile(`(?m)^\\(un)?restrict .*`).ReplaceAll(data, nil) // which only psql reads
		}
		var packed bytes.Buffer
		packing := gzip.NewWriter(&packed)
		_, packErr := packing.Write(data)
		dataPath, factsPath := keptPaths(filepath.Join(releasedDir, *keepAs), database)
		expect.NoError(t, errors.Join(err, factsErr, packErr, packing.Close(), os.MkdirAll(filepath.Dir(dataPath), 0o750)))
		expect.NoError(t, errors.Join(os.WriteFile(dataPath, packed.Bytes(), 0o600), os.WriteFile(factsPath, facts, 0o600)))
	})
}

// furnish gives an installation some of everything. Every webhook ends up stopped, so that opening it sends nothing.
func furnish(t *testing.T, arauto *node) keptFacts {
	receiver := testbed.NewReceiver(t)
	arauto.Call(201, "POST /v1/orgs", `{"name":"Ação","external_id":"acme","admin_emails":["a@example.com"],"locale":"pt-BR","api_requests_per_minute":500,"allow_networks":["127.0.0.2/32"]}`)
	arauto.Call(200, "PUT /v1/event-types/sent", `{"description":"d","schema":{"type":"object"},"example":{},"enforce":true,"versions":{"old":{"example":{}}}}`)
	acme := arauto.With("Arauto-Org", "acme")
	facts := keptFacts{Key: acme.NewKey("admin", "webhooks:manage").Key, Webhook: acme.NewWebhook(receiver.URL, `"headers":{"X-Tenant":"kept"}`)}
	paths := []string{"/v1/orgs", "/v1/keys", "/v1/event-types", "/v1/webhooks", "/v1/webhook-events", "/v1/alerts", "/api/v1/events", facts.Webhook.Path + "/deliveries"}
	var other testbed.Webhook
	for i, settings := range []string{`"ordering":"per_object","payload":"thin","filter":"type != 'gone'"`, `"profile":"standard","signing":"ed25519"`, `"profile":"xuru","next_sequence":70`,
		`"profile":"svix","channels":["eu"]`, `"batch":{"max_events":5,"max_wait_ms":9},"transform":{"body":"[id]"},"api_version":"old","timeout":"20s","retry_schedule":["1m"],"metadata":{"a":"b"}`} {
		other = acme.NewWebhook(strings.Replace(receiver.URL, "//", fmt.Sprintf("//user:pass%d@", i), 1), settings)
		acme.Call(200, "POST "+other.Path+"/pause")
		paths = append(paths, other.Path+"/deliveries")
	}
	acme.With("Idempotency-Key", "k").Call(202, "POST /v1/events", `{"type":"sent","object":{"type":"o","id":"é"},"channels":["eu"],"data_by_version":{"old":{}},"data":{"long":"`+strings.Repeat("ab", 600)+`","f":1.10,"n":"\u0000<&>"}}`)
	acme.Await(facts.Webhook.Path, "pending_count", "0")
	receiver.SetStatus(500)
	erased := acme.Publish("exhausted")
	acme.Await(facts.Webhook.Path, "pending_count", "0")
	acme.Call(204, "DELETE /v1/events/"+erased+"/data")
	receiver.SetStatus(410)
	acme.Call(202, "POST /v1/events/batch", `{"events":[{"type":"gone","data":1},{"type":"waiting","data":2}]}`)
	acme.Await(facts.Webhook.Path, "status", "disabled")
	acme.Await("/v1/alerts", "data.0.type", "webhook.disabled")
	acme.Call(201, "POST /v1/portal-links")
	bucket := acme.Call(201, "POST /v1/webhooks", `{"events":["*"],"status":"paused","destination":{"type":"s3","bucket":"kept","endpoint":"http://127.0.0.1:1",`+awsFields("secret")+`}}`)
	job := acme.Call(202, "POST /v1/jobs", `{"action":"cancel","filter":{"type":"waiting","webhook_id":"`+other.ID+`"}}`)
	acme.Await(job.Header.Get("Location"), "status", "finished")
	arauto.NewOrg("held").Call(200, "PUT /v1/hold", `{"reason":"kept"}`)
	paths = append(paths, bucket.Header.Get("Location"), "/v1/jobs", "/v1/audit", "/v1/events?type=sent", "/v1/orgs/held",
		facts.Webhook.Path+"/deliveries/"+acme.Get(facts.Webhook.Path+"/deliveries").Field("data.3.id"))

	facts.Cursor, facts.Answers = acme.Get("/v1/webhook-events").Field("next_cursor"), map[string]json.RawMessage{}
	for _, path := range paths {
		facts.Answers[path] = json.RawMessage(acme.Get(path).Body)
	}
	return facts
}
