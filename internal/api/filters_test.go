package api_test

import (
	"bytes"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func publishData(caller *testbed.Caller, data ...string) {
	for _, one := range data {
		caller.Call(202, "POST /v1/events", `{"type":"order.paid","object":{"type":"order","id":"1"},"data":`, one, "}")
	}
}

func TestAFilterDecidesWhatIsOwedAndLeavesNoGap(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database)
		filtered := testbed.NewReceiver(t)
		plain := testbed.NewReceiver(t)
		acme := arauto.NewOrg("acme")
		webhook := acme.NewWebhook(filtered.URL,
			`"filter":"type == 'order.paid' && object.id == '1' && data.total > 100"`)
		acme.NewWebhook(plain.URL)
		publishData(acme, `{"total":100}`, `{"total":100.5}`, `{}`, `"text"`, `{"total":"200"}`, `{"total":300}`)
		expect.Equal(t, len(plain.Collect(6, "id")), 6)
		acme.Get(webhook.Path+"/deliveries").Has("data.*.sequence", "2 1")
		expect.Equal(t, filtered.Collect(2, "data.total"), []string{"100.5", "300"})
		acme.Get("/v1/filter-preview?filter="+url.QueryEscape("data.total > 100")).
			Has("data.*.matches", "true false false false true false", "data.3.problem", "no such key: total")

		// A change applies to the very next event, even on a node that has seen only the old filter.
		editor := acme
		if database.URL != "" {
			editor = acme.At(startServer(t, database).URL)
		}
		editor.Call(200, "PATCH "+webhook.Path, `{"filter":"data.total <= 100"}`)
		publishData(acme, `{"total":500}`, `{"total":1}`)
		acme.Call(202, "POST "+webhook.Path+"/recover", `{"since":"2020-01-01T00:00:00Z","include_missed":true}`).
			Has("missed", "1")
		expect.Equal(t, filtered.Collect(2, "data.total"), []string{"1", "100"})
		acme.Call(200, "PATCH "+webhook.Path, `{"filter":null}`).Has("filter", "null")
		publishData(acme, `{}`)
		expect.Equal(t, filtered.Next().Field("sequence"), "5")
	})
}

func TestAFilterIsCheckedAndBounded(t *testing.T) {
	acme := startServer(t, testdb.SQLite(t)).NewOrg("acme")
	for filter, reason := range map[string]string{
		"data.total >":         "line 1, column 13",
		"true &&\n  dat.total": "line 2, column 3",
		"type + 'x'":           "must give true or false",
		"type.matches('(')":    "regex",
		strings.Repeat("(", 100) + "true" + strings.Repeat(")", 100): "recursion",
		strings.Repeat("1", 3000):                                    "2048",
	} {
		rejection := acme.Call(422, "POST /v1/webhooks",
			fmt.Sprintf(`{"url":"http://127.0.0.1:1/","events":["*"],"filter":%q}`, filter)).
			Has("field", "filter")
		expect.Contains(t, rejection.Field("detail"), reason)
	}
	publishData(acme, `{"id":9007199254740993,"huge":1e999999999,"list":[`+strings.Repeat("1,", 5000)+`1]}`)
	const tooCostly = "false the filter exceeds its limit: it reads the event many times over, as a loop inside a loop does"
	for filter, want := range map[string]string{
		"data.id == 9007199254740993":                "true null",
		"data.id == 9007199254740992":                "false null",
		"data.huge > 1 && data.list[0] * 2.0 == 2.0": "true null",
		"data.list.all(item, data == data)":          tooCostly,
		"int(data.list[0]) % 2 == 1":                 "true null",
		"data.list[0] * 2 == 2 && data.?none.orValue('A.B').lowerAscii().split('.')[1] == 'b'": "true null",
		"data.list.exists(a, data.list.exists(b, data.list.exists(c, a + b + c < 0)))":         tooCostly,
	} {
		result := acme.Get("/v1/filter-preview?filter=" + url.QueryEscape(filter))
		expect.Equal(t, result.Field("data.0.matches")+" "+result.Field("data.0.problem"), want)
	}
}

func TestAnEnforcedSchemaRejectsAnEventAndNamesThePath(t *testing.T) {
	const schema = `{"type":"object","required":["items"],"properties":{"items":{"items":{"$ref":"#/$defs/item"}}},"$defs":{"item":{"properties":{"price":{"type":"number","multipleOf":0.01}}}}}`
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database)
		receiver := testbed.NewReceiver(t)
		acme := arauto.NewOrg("acme")
		const early = `{"type":"order.paid","id":"early","data":{}}`
		arauto.Call(200, "PUT /v1/event-types/order.paid", `{"schema":`, schema, "}")
		acme.Call(202, "POST /v1/events", early)
		arauto.Call(422, "PUT /v1/event-types/order.paid", `{"enforce":true,"example":{},"schema":`, schema, "}").
			Has("field", "example.items")
		arauto.Call(200, "PUT /v1/event-types/order.paid", `{"enforce":true,"example":{"items":[]},"schema":`, schema,
			"}")

		acme.Call(422, "POST /v1/events", `{"type":"order.paid","data":{"items":[{},{"price":"1"}]}}`).
			Has("code", "schema_violation", "field", "data.items[1].price")
		acme.Call(422, "POST /v1/events/batch", `{"events":[{"type":"other","data":1},{"type":"order.paid","data":{}}]}`).
			Has("field", "events[1].data.items")
		acme.Call(202, "POST /v1/events", early)
		publishData(acme, `{"items":[{"price":59.90}]}`)
		acme.Get("/v1/webhook-events").Has("data.#", "2")

		webhook := acme.NewWebhook(receiver.URL)
		acme.Call(422, "POST "+webhook.Path+"/test", `{"type":"other"}`).Has("field", "type")
		acme.Call(200, "POST "+webhook.Path+"/test", `{"type":"order.paid"}`)
		sent := receiver.Next()
		expect.Equal(t, sent.Field("type")+sent.Field("data")+sent.Field("test"), `order.paid{"items":[]}true`)

		// The export describes what is really sent.
		document, err := jsonschema.UnmarshalJSON(strings.NewReader(acme.Get("/v1/event-catalog").Has("openapi", "3.1.0").Body))
		expect.NoError(t, err)
		compiler := jsonschema.NewCompiler()
		expect.NoError(t, compiler.AddResource("catalog.json", document))
		exported, err := compiler.Compile("catalog.json#/webhooks/order.paid/post/requestBody/content/application~1json/schema")
		expect.NoError(t, err)
		expect.NoError(t, exported.Validate(strictjson.Tree(sent.Body)))
		expect.Error(t,
			exported.Validate(strictjson.Tree(bytes.Replace(sent.Body, []byte("[]"), []byte(`[{"price":"1"}]`), 1))),
			"/data/items/0/price")

		for _, elsewhere := range []string{receiver.URL, "file://" + filepath.Join(t.TempDir(), "schema.json"), "other.json"} {
			expect.Contains(t, arauto.Call(422, "PUT /v1/event-types/b", `{"schema":{"$ref":"`, elsewhere, `"}}`).Body,
				"only inside the schema")
		}
		expect.Equal(t, receiver.Unread(), 0)
		arauto.Call(422, "PUT /v1/event-types/b", `{"schema":{"type":"text"}}`).Has("field", "schema.type")
		arauto.Call(204, "DELETE /v1/event-types/order.paid")
		publishData(acme, "1")
	})
}
