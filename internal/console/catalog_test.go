package console_test

import (
	"net/url"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

const catalogForm = "/console/catalog/edit"

func TestAddingATypeUnderAnArchivedNameKeepsItsSchema(t *testing.T) {
	t.Parallel()
	arauto := testbed.Start(t, testdb.SQLite(t))
	const archived = `{"archived":true,"enforce":true,"schema":{"required":["total"]},"group":"Orders"}`
	arauto.Call(200, "PUT /v1/event-types/a", archived)

	b := signInByKey(t, arauto.Caller)
	b.expect(200, "POST "+catalogForm, "name", "a", "description", "back", "example", `{ "total": 1 }`)
	arauto.Get("/v1/event-types/a").Has(
		"archived", "false",
		"description", "back",
		"example", `{"total":1}`,
		"enforce", "true",
		"schema", `{"required":["total"]}`,
		"group", "Orders",
	)
}

func TestATypeIsAddedOnceAndExported(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := testbed.Start(t, database)
		b := signInByKey(t, arauto.Caller)

		b.expect(200, "POST "+catalogForm, "name", "a", "schema", `{"type":"object"}`, "enforce", "on")
		b.expect(409, "POST "+catalogForm, "name", "a")
		arauto.Get("/v1/event-types/a").Has("enforce", "true")
		expect.Contains(t, b.read("/console/catalog/openapi.json"), `"a":{"type":"object"}`)
	})
}

func TestTheCatalogFormNamesTheCauseOfAnError(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := testbed.Start(t, database)
		for _, test := range []struct {
			name   string
			fields []string
			want   string
		}{
			{"invalid JSON", []string{"example", "{\r\n  a}"}, "line 2, column 3"},
			{"JSON that is no schema", []string{"schema", "[]"}, "must be a JSON Schema"},
			{
				"an example that breaks the schema",
				[]string{"schema", `{"type":"object"}`, "example", "1", "enforce", "on"},
				"want object",
			},
		} {
			t.Run(test.name, func(t *testing.T) {
				shown := signInByKey(t, arauto.Caller).open("POST "+catalogForm, append(test.fields, "name", "a")...)
				expect.Contains(t, shown.text, test.want)
			})
		}
	})
}

func TestTheCatalogFormAddsKeepsAndRemovesAVersion(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		const (
			editType    = "POST " + catalogForm + "?type=a"
			addVersion  = editType + "&of="
			editVersion = editType + "&of=2"
			description = "Paid\r\nin full"
		)
		arauto := testbed.Start(t, database)
		b := signInByKey(t, arauto.Caller)

		b.expect(200, "POST "+catalogForm, "name", "a", "description", description, "example", "\ufeff{\"n\": 1.50}\r\n")
		b.expect(200, addVersion, "version_name", "2", "example", `"second"`)
		b.expect(200, editType, "description", description, "example", "{\r\n  \"n\": 1.50\r\n}")
		b.expect(409, addVersion, "version_name", "2", "example", "3")
		arauto.Get("/v1/event-types/a").Has(
			"description", "Paid\nin full",
			"example", `{"n":1.50}`,
			"versions.2.example", "second",
		)

		expect.Contains(t, b.read("/console/catalog?search=FULL"), `"second"`)
		expect.Lacks(t, b.read("/console/catalog?search=empty"), `"second"`)
		expect.Lacks(t, b.expect(200, editVersion).text, `"second"`)
	})
}

func TestTheCatalogFormKeepsAnUntouchedDescriptionAndRejectsAnIncompleteVersion(t *testing.T) {
	t.Parallel()
	arauto := testbed.Start(t, testdb.SQLite(t))
	arauto.Call(200, "PUT /v1/event-types/a", `{"description":"c\n"}`)
	b := signInByKey(t, arauto.Caller)

	b.expect(200, "POST "+catalogForm+"?type=a", "description", "c\r\n", "archived", "on")
	arauto.Get("/v1/event-types/a").Has("description", "c\n", "archived", "true")

	for _, incomplete := range [][]string{{"version_name", "v2"}, {"example", "{}"}} {
		shown := b.expect(400, "POST "+catalogForm+"?type=a&of=", incomplete...)
		expect.Contains(t, shown.text, "A new version needs a name")
	}
}

func TestTheCatalogIsSearchedForLettersBeyondASCII(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := testbed.Start(t, database)
		arauto.Call(200, "PUT /v1/event-types/success", `{"description":"Êxito total"}`)
		b := signInByLink(t, arauto.NewOrg("acme"), "")
		expect.Contains(t, b.read(acmePages+"/catalog?search="+url.QueryEscape("Êxito TOTAL")), "Êxito total")
	})
}
