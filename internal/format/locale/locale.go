// Package locale has the sentences that Arauto writes to people, in each language.
package locale

import (
	"cmp"
	"embed"
	"io/fs"
	"sync"

	"github.com/nicksnyder/go-i18n/v2/i18n"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/language"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

//go:embed *.toml
var files embed.FS

var localizers = sync.OnceValue(func() map[hook.Locale]*i18n.Localizer {
	bundle := i18n.NewBundle(language.English)
	bundle.RegisterUnmarshalFunc("toml", toml.Unmarshal)
	names, _ := fs.Glob(files, "*.toml")
	for _, name := range names {
		if _, err := bundle.LoadMessageFileFS(files, name); err != nil {
			panic(err) // a mistake in an embedded file
		}
	}
	return map[hook.Locale]*i18n.Localizer{
		hook.English: i18n.NewLocalizer(bundle, string(hook.English)), hook.BrazilianPortuguese: i18n.NewLocalizer(bundle, string(hook.BrazilianPortuguese)),
	}
})

// Text returns a message as plain text, with its {{.Fields}} taken from values. A
// message that the language lacks is given in English, and an unknown one as its id.
func Text[Values any](in hook.Locale, id string, values Values) string {
	text, _ := localizers()[in].Localize(&i18n.LocalizeConfig{MessageID: id, TemplateData: values})
	return cmp.Or(text, id)
}
