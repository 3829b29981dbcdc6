package console

import (
	"bytes"
	"encoding/json"
	"html/template"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

func functions(in hook.Locale) template.FuncMap {
	numbers := message.NewPrinter(language.Make(string(in)))
	return template.FuncMap{
		"t":       func(id string, values ...any) string { return say(in, "console."+id, values...) },
		"alert":   func(id string) string { return say(in, "alert."+id) },
		"count":   func(count any) string { return numbers.Sprint(count) },
		"percent": func(part float64) string { return numbers.Sprintf("%.1f%%", 100*part) },
		"took":    func(took time.Duration) string { return numbers.Sprintf("%d ms", took.Milliseconds()) },
		"mask":    hook.MaskURL,
		"health":  (*hook.Webhook).Health,
		"pretty":  pretty,
		"text":    func(raw []byte) string { return strings.ToValidUTF8(string(raw), "\ufffd") },
		"list":    func(items ...string) []string { return items },
	}
}

// pretty indents JSON without changing a token, unless it is so large that indenting could multiply it.
func pretty(raw []byte) string {
	const indentUpTo = 64 << 10
	var indented bytes.Buffer
	if len(raw) > indentUpTo || json.Indent(&indented, raw, "", "  ") != nil {
		return string(raw)
	}
	return indented.String()
}
