package api_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

const fullEntry = `{"description":"old","group":"Orders","enforce":true,"schema":{"required":["total"]},"example":{"total":1},
	"versions":{"v1":{"schema":{"type":"object"},"example":{"sum":1}},"v2":{"example":{"sum":2}}}}`

func TestAChangeToAnEventTypeKeepsWhatItDoesNotName(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database)
		acme := arauto.NewOrg("acme")
		const change = "PATCH /v1/event-types/a"
		arauto.Call(404, change, `{}`)
		arauto.Call(200, "PUT /v1/event-types/a", fullEntry)

		arauto.Call(200, change, `{"description":"new"}`).Has("description", "new", "group", "Orders", "enforce", "true",
			"schema", `{"required":["total"]}`, "example.total", "1", "versions.v1.example.sum", "1")
		acme.Call(422, "POST /v1/events", `{"type":"a","data":{}}`).Has("code", "schema_violation")
		arauto.Call(422, change, `{"example":{}}`).Has("field", "example.total")
		arauto.Call(422, change, `{"schema":null}`).Has("field", "schema")

		arauto.Call(200, change, `{"versions":{"v1":{"example":{ "sum" : 3 }},"v2":null,"v3":{"schema":true}}}`).
			Has("versions", `{"v1":{"schema":{"type":"object"},"example":{"sum":3}},"v3":{"schema":true}}`)
		cleared := arauto.Call(200, change, `{"enforce":false,"schema":null,"versions":null}`).
			Has("schema", "null", "example.total", "1")
		expect.Lacks(t, cleared.Body, "versions")
		acme.Call(202, "POST /v1/events", `{"type":"a","data":{}}`)
	})
}

func TestCreatingAnArchivedTypeInSvixsStyleKeepsItsEnforcement(t *testing.T) {
	arauto := startServer(t, testdb.SQLite(t))
	arauto.Call(200, "PUT /v1/event-types/a", fullEntry)
	arauto.Call(204, "DELETE /api/v1/event-type/a")
	arauto.Call(201, "POST /api/v1/event-type", `{"name":"a","description":"back"}`).
		Has("archived", "false", "description", "back")
	arauto.Get("/v1/event-types/a").Has("enforce", "true", "schema", `{"required":["total"]}`, "example.total", "1")
}

func TestASchemaAsGeneratorsWriteItIsTakenInSvixsStyleAndExportedAsDraft7(t *testing.T) {
	arauto := startServer(t, testdb.SQLite(t))
	acme := arauto.NewOrg("acme")
	const schema = `{"properties":{"pair":{"$id":"#/properties/pair","items":[{"type":"string"},{"type":"number"}]}}}`
	arauto.Call(201, "POST /api/v1/event-type", `{"name":"a","description":"d","schemas":{"1":`, schema, "}}").
		Has("schemas.1", schema)
	arauto.Call(200, "PATCH /v1/event-types/a", `{"enforce":true}`)
	acme.Call(202, "POST /v1/events", `{"type":"a","data":{"pair":["a",1]}}`)
	acme.Call(422, "POST /v1/events", `{"type":"a","data":{"pair":["a","b"]}}`).Has("field", "data.pair[1]")
	acme.Get("/v1/event-catalog").Has("components.schemas.a.$schema", "http://json-schema.org/draft-07/schema#")
}

func TestALargeCatalogIsExportedWholeAndListedInBoundedPages(t *testing.T) {
	skipIfShort(t)
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		const count = 100
		arauto := startServer(t, database)
		acme := arauto.NewOrg("acme")
		acme.Get("/v1/event-catalog").Has("webhooks", "{}", "components.schemas", "{}")
		entry := `{"schema":{"$ref":"#/$defs/item","$defs":{"item":{"title":"` + strings.Repeat("x", 100_000) + `"}}}}`
		for i := range count {
			arauto.Call(200, fmt.Sprintf("PUT /v1/event-types/t%03d", i), entry)
		}
		arauto.Call(200, "PUT /v1/event-types/gone", `{"archived":true}`)

		var document struct {
			Webhooks   map[string]json.RawMessage
			Components struct{ Schemas map[string]json.RawMessage }
		}
		expect.NoError(t, json.Unmarshal([]byte(acme.Get("/v1/event-catalog").Body), &document))
		expect.Equal(t, []int{len(document.Webhooks), len(document.Components.Schemas)}, []int{count, 2 * count})
		expect.Equal(t, string(document.Components.Schemas["t099"]), `{"$ref":"#/components/schemas/t099.item"}`)
		acme.Call(422, "GET /v1/event-catalog?profile=none").Has("field", "profile")

		first := acme.Get("/v1/event-types?limit=200").Has("has_more", "true")
		rest := acme.Get("/v1/event-types?limit=200&cursor="+first.Field("next_cursor")).Has("has_more", "false")
		expect.Equal(t, len(strings.Fields(first.Field("data.*.name")+" "+rest.Field("data.*.name"))), count)
	})
}
