package convert_test

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/db/migrations/convert"
	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/format/schema"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func eventWith(data string) *hook.Event {
	return &hook.Event{ID: "e1", Type: "order.paid", CreatedAt: time.Unix(1_800_000_000, 0), Data: []byte(data)}
}

// runFilter returns the filter's result on each of the data.
func runFilter(t *testing.T, source string, data ...string) string {
	t.Helper()
	filter, err := expr.CompileFilter(source)
	if err != nil {
		return strings.Repeat(string(invalid), len(data))
	}

	var results []byte
	for _, text := range data {
		result, err := filter.Judge(expr.NewSubject(eventWith(text)), "", nil)
		expect.NoError(t, err)
		switch {
		case result.Cause != "":
			results = append(results, failed)
		case result.MissingField != "":
			results = append(results, missing)
		case result.Matches:
			results = append(results, sent)
		default:
			results = append(results, skipped)
		}
	}
	return string(results)
}

// runSchema returns the schema's result on each of the data.
func runSchema(source []byte, data ...string) string {
	compiled, err := schema.Compile(source)
	if err != nil {
		return strings.Repeat(string(invalid), len(data))
	}

	var results []byte
	for _, text := range data {
		if compiled.Check("data", []byte(text)) == nil {
			results = append(results, sent)
		} else {
			results = append(results, skipped)
		}
	}
	return string(results)
}

// recorded returns what format 2 gave, with one line for each case.
func recorded(t *testing.T, name string, cases []generatedCase) []string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	expect.NoError(t, err)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	if len(lines) != len(cases) {
		t.Fatalf("%s has %d lines for %d cases; run testdata/record.sh", name, len(lines), len(cases))
	}
	return lines
}

func TestAConvertedFilterKeepsItsResult(t *testing.T) {
	for _, c := range filterTable {
		t.Run(c.name, func(t *testing.T) {
			converted := convert.Filter(c.filter)
			expect.Equal(t, runFilter(t, converted, tableData), string(c.want))

			switch c.converted {
			case anyText:
			case "":
				expect.Equal(t, converted, c.filter)
			default:
				expect.Equal(t, converted, c.converted)
			}
		})
	}
}

func TestAFilterThatWouldPassALimitIsLeftAsItIs(t *testing.T) {
	for name, filter := range map[string]string{
		"too long": "data.a / data.b > 1 //" + strings.Repeat("x", 2025),
		"too deep": "data.a / data.b" + strings.Repeat(" / 1.0", 29) + " > 1",
	} {
		t.Run(name, func(t *testing.T) {
			expect.Equal(t, convert.Filter(filter), filter)
			_, err := expr.CompileFilter(filter)
			expect.NoError(t, err)
		})
	}
}

func TestGeneratedFiltersKeepTheirResults(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles 2,000 filters")
	}
	cases := generateFilters()
	for i, want := range recorded(t, "filters.txt", cases) {
		c := cases[i]
		if want[0] == invalid {
			continue // Format 2 could not have stored this filter.
		}
		converted := convert.Filter(c.source)
		got := runFilter(t, converted, c.data...)
		for j, data := range c.data {
			// With text as its left operand and a missing field as its right, a converted product meets the text first.
			// The event is not sent either way.
			if got[j] != want[j] && (want[j] != missing || got[j] != failed) {
				t.Errorf("%s\nbecame %s\nand gave %c, want %c, on %.150s", c.source, converted, got[j], want[j], data)
			}
		}
	}
}

// Each transformation runs with the least effort that format 2 needed, so none that fitted the limit can exceed it.
func TestGeneratedTransformationsKeepTheirBodiesAndCostNoMore(t *testing.T) {
	if testing.Short() {
		t.Skip("runs 1,800 transformations")
	}
	cases := generateTransforms()
	for i, line := range recorded(t, "transforms.txt", cases) {
		c := cases[i]
		for j, result := range strings.Fields(line) {
			if result == "-" {
				continue // Format 2 made no body.
			}
			var effort expr.Effort
			var checksum uint32
			_, err := fmt.Sscanf(result, "%d:%x", &effort, &checksum)
			expect.NoError(t, err)

			body, err := expr.Transform(hook.Transform{Body: c.source}, eventWith(c.data[j]), effort)
			if err != nil || crc32.ChecksumIEEE(body) != checksum {
				t.Errorf("%s with effort %d gave %.100s, %v; want the body of format 2", c.source, effort, body, err)
			}
		}
	}
}

func TestAConvertedPatternKeepsItsResults(t *testing.T) {
	for _, c := range patternTable {
		t.Run(c.name, func(t *testing.T) {
			converted := convert.Schema([]byte(schemaWith(c.pattern)))
			expect.Equal(t, runSchema(converted, quote(c.good), quote(c.bad)), string([]byte{sent, skipped}))
			if c.converted != anyText {
				expect.Equal(t, string(converted), schemaWith(c.converted))
			}
		})
	}
}

func TestGeneratedSchemasKeepTheirResults(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles 2,000 schemas")
	}
	cases := generateSchemas()
	for i, want := range recorded(t, "schemas.txt", cases) {
		c := cases[i]
		if want[0] == invalid {
			continue // Format 2 could not have stored this schema.
		}
		converted := convert.Schema([]byte(c.source))
		got := runSchema(converted, c.data...)
		if got != want {
			t.Errorf("%s\nbecame %.300s\nand gave %s, want %s, on %+q", c.source, converted, got, want, c.data)
		}
	}
}

func TestOnlyASchemasPatternsChange(t *testing.T) {
	for _, c := range []struct{ name, schema, want string }{
		{
			name:   "order and numbers stay",
			schema: `{"z":1.50,"items":[{"pattern":"\\Aa"}],"a":"\u00e9"}`,
			want:   `{"z":1.50,"items":[{"pattern":"\\Aa"}],"a":"\u00e9"}`,
		},
		{
			name:   "a pattern deep inside",
			schema: `{"z":1.50,"anyOf":[true,{"properties":{"enum":{"pattern":"[[:digit:]]"}}}],"a":"\u00e9"}`,
			want:   `{"z":1.50,"anyOf":[true,{"properties":{"enum":{"pattern":"[0-9]"}}}],"a":"\u00e9"}`,
		},
		{
			name:   "data that looks like a schema",
			schema: `{"const":{"pattern":"[[:digit:]]"},"examples":[{"pattern":"[[:digit:]]"}]}`,
			want:   `{"const":{"pattern":"[[:digit:]]"},"examples":[{"pattern":"[[:digit:]]"}]}`,
		},
		{
			name:   "a key and a reference to it",
			schema: `{"patternProperties":{"\\Qa\\E":{}},"not":{"$ref":"#/patternProperties/%5CQa%5CE"}}`,
			want:   `{"patternProperties":{"a":{}},"not":{"$ref":"#/patternProperties/a"}}`,
		},
		{
			name:   "two keys that mean the same",
			schema: `{"patternProperties":{"[0-9]":true,"[[:digit:]]":false}}`,
			want:   `{"patternProperties":{"[0-9]":true,"[0-9](?:)":false}}`,
		},
		{name: "a boolean", schema: `true`, want: `true`},
		{name: "no schema", schema: ``, want: ``},
		{name: "text that is not JSON", schema: `{"pattern":"[[:digit:]]"`, want: `{"pattern":"[[:digit:]]"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			expect.Equal(t, string(convert.Schema([]byte(c.schema))), c.want)
		})
	}
}
