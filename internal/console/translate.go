package console

import (
	"strings"

	"golang.org/x/text/language"

	"github.com/arauto-webhooks/arauto/internal/format/locale"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// locales lists the console's languages, and languageMatcher has the same languages in the same order.
var (
	locales         = []hook.Locale{hook.English, hook.BrazilianPortuguese}
	languageMatcher = language.NewMatcher([]language.Tag{language.English, language.BrazilianPortuguese})
)

// messagePrefix starts the id of each of the console's messages. The code and the templates leave it out.
const messagePrefix = "console."

// placeholders holds the values of a message's {{.A}}, {{.B}} and {{.C}}.
type placeholders struct{ A, B, C any }

// translate returns a message with up to three values filled in. For an unknown message, it returns the full id.
func translate(in hook.Locale, id string, values ...any) string {
	// The message files reserve the key "description", so they use "about" in its place.
	id = strings.Replace(id, ".description", ".about", 1)

	padded := [3]any{"", "", ""}
	copy(padded[:], values)
	return locale.Text(in, messagePrefix+id, placeholders{A: padded[0], B: padded[1], C: padded[2]})
}

// translateOptional returns a message, or "" if there is no message with this id.
func translateOptional(in hook.Locale, id string) string {
	text := translate(in, id)
	if strings.HasPrefix(text, messagePrefix) {
		return ""
	}
	return text
}

// translate returns a message in the visitor's language.
func (v *visit) translate(id string, values ...any) string {
	return translate(v.locale, id, values...)
}
