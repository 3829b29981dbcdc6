package console

import (
	"bytes"
	"encoding/json"
	"html/template"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

func functions(in hook.Locale) template.FuncMap {
	numbers := message.NewPrinter(language.Make(string(in)))
	return template.FuncMap{
		"t":       func(id string, values ...any) string { return say(in, "console."+id, values...) },
		"count":   func(count any) string { return numbers.Sprint(count) },
		"percent": func(part float64) string { return numbers.Sprintf("%.1f%%", 100*part) },
		"took":    func(took time.Duration) string { return numbers.Sprintf("%d ms", took.Milliseconds()) },
		"mask":    hook.MaskURL,
		"health":  (*hook.Webhook).Health,
		"pretty":  pretty,
		"path":    url.PathEscape,
		"sum":     func(a, b int64) int64 { return a + b },
		"text":    func(raw []byte) string { return strings.ToValidUTF8(string(raw), "\ufffd") },
		"list":    func(items ...string) []string { return items },
	}
}

// pretty indents JSON without changing a token, unless it is nested so deep that this would multiply it.
func pretty(raw []byte) string {
	const mostIndents = 4 << 20
	indents := 0
	for tokens := jsontext.NewDecoder(bytes.NewReader(raw), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); indents <= mostIndents; indents += tokens.StackDepth() {
		if _, err := tokens.ReadToken(); err != nil {
			break
		}
	}
	var indented bytes.Buffer
	if indents > mostIndents || json.Indent(&indented, raw, "", "  ") != nil {
		return strings.ToValidUTF8(string(raw), "\ufffd")
	}
	return indented.String()
}
