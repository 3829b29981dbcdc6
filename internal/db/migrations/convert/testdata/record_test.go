// This file compiles only in the tree of format 2, into which record.sh copies it.

package convert_test

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/schema"
)

func eventWith(data string) *hook.Event {
	return &hook.Event{ID: "e1", Type: "order.paid", CreatedAt: time.Unix(1_800_000_000, 0), Data: []byte(data)}
}

func runFilter(t *testing.T, source, data string) byte {
	filter, err := expr.CompileFilter(source)
	if err != nil {
		return invalid
	}
	verdict := filter.Judge(t.Context(), expr.NewSubject(eventWith(data)), "")
	switch {
	case verdict.Err != nil:
		return failed
	case verdict.Problem != "":
		return missing
	case verdict.Matches:
		return sent
	}
	return skipped
}

func runSchema(source, data string) byte {
	compiled, err := schema.Compile([]byte(source))
	if err != nil {
		return invalid
	}
	if compiled.Check("data", []byte(data)) != nil {
		return skipped
	}
	return sent
}

// runTransform returns the least effort that gives a body, and the body's checksum.
func runTransform(source, data string) string {
	transform := hook.Transform{Body: source}
	if expr.CheckTransform(transform) != nil {
		return "- "
	}
	body, err := expr.Transform(transform, eventWith(data), expr.Full)
	if err != nil {
		return "- "
	}
	effort := sort.Search(int(expr.Full), func(effort int) bool {
		_, err := expr.Transform(transform, eventWith(data), expr.Effort(effort))
		return err == nil
	})
	return fmt.Sprintf("%d:%08x ", effort, crc32.ChecksumIEEE(body))
}

func record(t *testing.T, name string, cases []generatedCase, run func(source, data string) string) {
	var text strings.Builder
	for _, c := range cases {
		var line string
		for _, data := range c.data {
			line += run(c.source, data)
		}
		text.WriteString(strings.TrimSpace(line) + "\n")
	}
	if err := os.WriteFile(filepath.Join(os.Getenv("RECORD_INTO"), name), []byte(text.String()), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestRecord(t *testing.T) {
	record(t, "filters.txt", generateFilters(), func(source, data string) string { return string(runFilter(t, source, data)) })
	record(t, "schemas.txt", generateSchemas(), func(source, data string) string { return string(runSchema(source, data)) })
	record(t, "transforms.txt", generateTransforms(), runTransform)
}

func TestTheTablesSayWhatFormat2Gave(t *testing.T) {
	for _, c := range filterTable {
		if got := runFilter(t, c.filter, tableData); got != c.want {
			t.Errorf("%s: gave %c, and the table says %c", c.name, got, c.want)
		}
	}
	for _, c := range patternTable {
		good := runSchema(schemaWith(c.pattern), quote(c.good))
		bad := runSchema(schemaWith(c.pattern), quote(c.bad))
		if good != sent || bad != skipped {
			t.Errorf("%s: gave %c for the good text and %c for the bad one", c.name, good, bad)
		}
	}
}
