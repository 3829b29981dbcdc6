package schema_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/format/schema"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestDraft7FormatsAcceptWhatAjvAccepts(t *testing.T) {
	for format, values := range map[string]struct{ good, bad []string }{
		"uri-template": {
			good: []string{
				"https://example.com/shelves/3/books{/isbn}", "https://example.com/loans{?since,all}", "https://{host}/a",
				"{+path}{/parts*}{#name:5}", "https://example.com/a%5Bb%5D/[c]/é{/d}", "",
			},
			bad: []string{"https://example.com/{isbn", "https://example.com/isbn}", "/{}", "/{a{b}}", "/{a:0}", "/a b", "/%zz"},
		},
		"date-time": {
			good: []string{"2026-03-04T10:00:00Z", "2026-03-04 10:00:00Z", "2026-03-04T10:00:00+0300", "2026-03-04 10:00:00.1-03"},
			bad:  []string{"2026-03-04T10:00:00", "2026-03-04", "2026-02-30T10:00:00Z", "2026-03-04T10:00:00+2400"},
		},
		"time": {good: []string{"10:00:00Z", "10:00:00-0330", "10:00:00-03:30"}, bad: []string{"10:00:00", "25:00:00+03"}},
		"uuid": {good: []string{"urn:uuid:123e4567-e89b-12d3-a456-426614174000"}, bad: []string{"urn:uuid:123"}},
	} {
		t.Run(format, func(t *testing.T) {
			rules := `{"$schema":"http://json-schema.org/draft-07/schema#","format":"` + format + `"}`
			expect.NoError(t, check(t, rules, "1"))
			for _, good := range values.good {
				expect.NoError(t, check(t, rules, quote(good)))
			}
			for _, bad := range values.bad {
				expect.Error(t, check(t, rules, quote(bad)), "is not valid "+format)
				expect.NoError(t, check(t, `{"format":"`+format+`"}`, quote(bad)))
			}
		})
	}
}

func TestASchemaThatCanOnlyMeanDraft7IsReadSo(t *testing.T) {
	for _, c := range []struct{ rules, good, bad string }{
		{`{"items":[{"type":"string"},{"type":"number"}],"additionalItems":false}`, `["a",1]`, `["a",1,2]`},
		{`{"properties":{"prefixItems":{"anyOf":[{"items":[{"type":"string"}]}]}}}`, `{"prefixItems":["a",1]}`, `{"prefixItems":[1]}`},
		{`{"properties":{"total":{"$id":"#/properties/total","type":"number"}}}`, `{"total":1}`, `{"total":"1"}`},
		{
			`{"$id":"http://example.com/root.json","properties":{"a":{"$id":"#/properties/a","type":"number"},"b":{"$ref":"#/properties/a"}}}`,
			`{"b":1}`, `{"b":"1"}`,
		},
		{`{"items":{"$id":"#/items","anyOf":[{"$id":"#/items/anyOf/0","type":"number"},{"$id":"#/items","type":"null"}]}}`, `[1]`, `["1"]`},
		{`{"definitions":{"n":{"$id":"#amount","type":"number"}},"items":{"$ref":"#amount"}}`, `[1]`, `["1"]`},
	} {
		t.Run(c.rules, func(t *testing.T) {
			expect.NoError(t, check(t, c.rules, c.good))
			expect.Error(t, check(t, c.rules, c.bad), "data")
			expect.Contains(t, string(schema.WithDraft([]byte(c.rules))), `{"$schema":"http://json-schema.org/draft-07/schema#",`)
		})
	}
}

func TestAnyOtherSchemaStaysInItsDraft(t *testing.T) {
	for _, rules := range []string{
		`true`, `{}`, `{"$id":"https://example.com/order#"}`, `{"examples":[{"items":[1],"$id":"#/a"}],"properties":{"items":{"const":[1]}}}`,
	} {
		expect.Equal(t, string(schema.WithDraft([]byte(rules))), rules)
	}
	for _, rules := range []string{
		`{"$schema":"https://json-schema.org/draft/2020-12/schema","items":[{}]}`, `{"items":[{}],"unevaluatedItems":false}`,
	} {
		_, err := schema.Compile([]byte(rules))
		expect.Error(t, err, "schema.items")
	}
}
