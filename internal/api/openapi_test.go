package api_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

type document struct {
	Paths      map[string]map[string]operation
	Components struct{ Schemas map[string]shape }
}

type operation struct {
	ID          string `json:"operationId"`
	Parameters  []struct{ Name, In string }
	RequestBody *content
	Responses   map[string]content
}

type content struct {
	Content map[string]struct{ Schema shape }
}

type shape struct {
	Ref        string `json:"$ref"`
	Properties map[string]shape
	Items      *shape
}

// goodBodies are for the operations that take no {}. RECEIVER stands for a URL, and EVENT for an id.
var goodBodies = map[string]string{
	"compatCreateWebhook": `{"url":"RECEIVER","events":["*"]}`, "createWebhook": `{"url":"RECEIVER","events":["*"]}`,
	"publishEvent": `{"type":"a","data":1}`, "publishEvents": `{"events":[{"type":"a","data":1}]}`,
	"createKey": `{"name":"n","role":"member","scopes":["webhooks:read"]}`, "createOrg": `{"name":"n"}`,
	"previewTransform": `{"transform":{"body":"[id]"}}`, "broadcastEvent": `{"type":"a","data":1}`,
	"startJob":          `{"action":"replay","filter":{"type":"a"}}`,
	"createApplication": `{"name":"n"}`, "updateApplication": `{"name":"n","uid":"updateApplication"}`,
	"createEndpoint": `{"url":"RECEIVER"}`, "updateEndpoint": `{"url":"RECEIVER"}`, "updateEndpointHeaders": `{"headers":{"X-A":"b"}}`,
	"bulkExpungeContent": `{"ids":["EVENT"]}`, "createEventType": `{"name":"new"}`, "createMessage": `{"eventType":"a","payload":{}}`, "sendExample": `{"eventType":"a"}`,
	"recover": `{"since":"2000-01-01T00:00:00Z"}`, "bulkReplay": `{"since":"2000-01-01T00:00:00Z"}`, "replayMissing": `{"since":"2000-01-01T00:00:00Z"}`,
	"recoverDeliveries": `{"since":"2000-01-01T00:00:00Z"}`,
}

var (
	wrongTexts = []string{
		"\x00", "\xff", " ", "é\u202e", "'; --", "%", "-1", "0", "1e9", "9223372036854775807", "99999999999999999999", "true",
		"0000-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", strings.Repeat("x", 20_000),
	}
	wrongValues = []string{
		`null`, `true`, `0`, `-1`, `0.5`, `1e308`, `1e999`, `9223372036854775807`, `""`, `"\u0000"`, `"\ud800"`, `"x"`, `[]`, `[null]`, `{}`, `{"":null}`,
		`"0000-01-01T00:00:00+23:59"`, `"9999-12-31T23:59:59-23:59"`, `"` + strings.Repeat("x", 140_000) + `"`, strings.Repeat("[", 200) + strings.Repeat("]", 200),
	}
)

// spoil yields a value with each part that its shape allows, and then itself, made wrong or left out.
func (d *document) spoil(of shape, good json.RawMessage) iter.Seq[json.RawMessage] {
	if of.Ref != "" {
		of = d.Components.Schemas[strings.TrimPrefix(of.Ref, "#/components/schemas/")]
	}
	return func(yield func(json.RawMessage) bool) {
		for _, name := range slices.Sorted(maps.Keys(of.Properties)) {
			members := map[string]json.RawMessage{}
			_ = json.Unmarshal(good, &members)
			member := members[name]
			delete(members, name)
			without, _ := json.Marshal(members)
			yield(without)
			for wrong := range d.spoil(of.Properties[name], member) {
				members[name] = wrong
				with, _ := json.Marshal(members)
				yield(with)
			}
		}
		if of.Items != nil {
			items := make([]json.RawMessage, 1)
			_ = json.Unmarshal(good, &items)
			for wrong := range d.spoil(*of.Items, items[0]) {
				yield(slices.Concat([]byte("["), wrong, []byte("]")))
			}
		}
		for _, wrong := range wrongValues {
			yield(json.RawMessage(wrong))
		}
	}
}

// probe calls one operation, in an org of its own that has one of everything.
type probe struct {
	operation
	t            *testing.T
	org          *testbed.Caller
	method, path string
	ids          map[string]string // by path parameter
	schemas      *jsonschema.Compiler
}

func (p *probe) furnish(arauto *testbed.Server, database testdb.Database, receiver *testbed.Receiver) {
	p.org = arauto.NewOrg(p.ID)
	webhook, event := p.org.NewWebhook(receiver.URL), p.org.Publish("a")
	arauto.Call(200, "PUT /v1/event-types/a", `{"description":"d","schema":{},"example":1}`)
	p.org.NewKey("member", "webhooks:read")
	p.ids = map[string]string{
		"org": p.ID, "name": "a", "webhook_id": webhook.ID, "event_id": event, "key_id": p.org.Get("/v1/keys").Field("data.0.id"),
		"delivery_id": p.org.Await(webhook.Path+"/deliveries", "data.0.status", "succeeded").Field("data.0.id"),
		"job_id":      p.org.Call(202, "POST /v1/jobs", `{"action":"cancel","filter":{"type":"none"}}`).Field("id"),
	}
	if p.isSvixs() {
		p.ids["app_id"], p.ids["endpoint_id"], p.ids["msg_id"], p.ids["event_type_name"] = p.ID, webhook.ID, event, "a"
		p.ids["attempt_id"] = p.org.Get("/api/v1/app/" + p.ID + "/attempt/msg/" + event).Field("data.0.id")
		p.ids["task_id"] = "qtask_" + p.ids["job_id"]
	}
	if strings.Contains(p.path, "rejected") {
		p.ids["rejected"] = reject(p.t, database, p.ID)
	}
	if p.ID == "broadcastEvent" {
		p.org = arauto.Caller
	}
	if p.ID == "cancelDelivery" {
		parts := strings.Split(pendingDelivery(p.org, receiver), "/")
		p.ids["webhook_id"], p.ids["delivery_id"] = parts[3], parts[5]
	}
}

func (p *probe) isSvixs() bool {
	return regexp.MustCompile(`^/api/v1/(app|auth|event-type|background-task)`).MatchString(p.path)
}

func (p *probe) route(ids map[string]string) string {
	route := p.method + " " + p.path
	for _, given := range []map[string]string{ids, p.ids} {
		for name, id := range given {
			route = strings.Replace(route, "{"+name+"}", url.PathEscape(id), 1)
		}
	}
	return route
}

func (p *probe) goodBody(receiverURL string) string {
	return strings.NewReplacer("RECEIVER", receiverURL, "EVENT", p.ids["event_id"]).Replace(cmp.Or(goodBodies[p.ID], "{}"))
}

// send checks that the answer is no failure of the server's, and is as documented.
func (p *probe) send(caller *testbed.Caller, ids map[string]string, query, body string) *testbed.Answer {
	route := p.route(ids)
	answer, err := caller.Try(route+query, body)
	expect.NoError(p.t, err)
	status, mediaType := strconv.Itoa(answer.Status), answer.Header.Get("Content-Type")
	if answer.Status >= 400 {
		status = "default"
	}
	response, isDocumented := p.Responses[status]
	if !isDocumented || answer.Status >= 500 {
		err = fmt.Errorf("status %d", answer.Status)
	} else if response.Content != nil || answer.Body != "" {
		err = p.validate(status, mediaType, answer.Body)
	}
	if err != nil {
		p.t.Errorf("%.200s %.200s\ngot %.300s\n%v", route+query, body, answer.Body, err)
	}
	return answer
}

func (p *probe) validate(status, mediaType, body string) error {
	escape := strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace
	schema, err := p.schemas.Compile(fmt.Sprintf("openapi.json#/paths/%s/%s/responses/%s/content/%s/schema", escape(p.path), strings.ToLower(p.method), status, escape(mediaType)))
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(body))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

func (p *probe) run(d *document, receiverURL string) {
	good, query := "", ""
	if p.RequestBody != nil {
		good = p.goodBody(receiverURL)
	} else if p.ID == "previewFilter" {
		query = "?filter=true"
	}
	expect.Equal(p.t, p.send(p.org, nil, query, strings.Repeat(" ", 16<<20+1)).Status, 413)
	if answer := p.send(p.org, nil, query, good); answer.Status >= 300 {
		p.t.Errorf("%s with good input got %s", p.ID, answer.Body)
	}
	for _, parameter := range p.Parameters {
		for _, wrong := range wrongTexts {
			switch {
			case parameter.In == "path":
				p.send(p.org, map[string]string{parameter.Name: wrong}, query, good)
			case parameter.In == "query":
				p.send(p.org, nil, "?"+url.Values{parameter.Name: {wrong}}.Encode(), good)
			case wrong != "\x00": // which no header can carry
				p.send(p.org.With(parameter.Name, wrong), nil, query, good)
			}
		}
	}
	p.send(p.org.As(""), nil, query, good)
	p.send(p.org.As(testbed.OperatorKey), nil, query, good)
	for _, body := range []string{"", "{", `{"unknown":1}`} {
		p.send(p.org, nil, query, body)
	}
	if p.RequestBody != nil {
		for wrong := range d.spoil(p.RequestBody.Content["application/json"].Schema, json.RawMessage(good)) {
			p.send(p.org, nil, query, string(wrong))
		}
	}
}

// eachDocument runs a test for Arauto's own routes and for Svix's, on each database.
func eachDocument(t *testing.T, test func(t *testing.T, database testdb.Database, documentPath string)) {
	t.Parallel()
	for name, path := range map[string]string{"own": "/openapi.json", "svix": "/api/v1/openapi.json"} {
		t.Run(name, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, database testdb.Database) { test(t, database, path) })
		})
	}
}

func TestEveryOperationAnswersAnyInputAsDocumented(t *testing.T) {
	eachDocument(t, func(t *testing.T, database testdb.Database, documentPath string) {
		arauto, receiver := testbed.Start(t, database), testbed.NewReceiver(t)
		text, parsed, schemas := arauto.Get(documentPath).Body, new(document), jsonschema.NewCompiler()
		tree, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		schemas.AssertFormat()
		expect.NoError(t, errors.Join(err, json.Unmarshal([]byte(text), parsed), schemas.AddResource("openapi.json", tree)))
		expect.Equal(t, len(parsed.Paths) > 20, true)
		var probes []*probe
		for _, path := range slices.Sorted(maps.Keys(parsed.Paths)) {
			for method, found := range parsed.Paths[path] {
				p := &probe{operation: found, t: t, method: strings.ToUpper(method), path: path, schemas: schemas}
				p.furnish(arauto, database, receiver)
				p.run(parsed, receiver.URL)
				arauto.Call(204, "DELETE /v1/hold")
				probes = append(probes, p)
			}
		}
		// What odd input was let in must also be shown as documented.
		for _, reader := range probes {
			for _, writer := range probes {
				if reader.method == "GET" && !strings.Contains(reader.path, "{") && writer.RequestBody != nil {
					reader.send(writer.org, nil, "", "")
				}
			}
		}
	})
}
