// Package locale has the texts that Arauto shows to people, in each language. They are in the TOML files of this
// folder, which are named TOPIC.LANGUAGE.toml.
package locale

import (
	"embed"
	"fmt"
	"io/fs"
	"sync"

	"github.com/nicksnyder/go-i18n/v2/i18n"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/language"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

//go:embed *.toml
var files embed.FS

// localizers loads the files when a text is first needed.
var localizers = sync.OnceValue(loadLocalizers)

// loadLocalizers panics on an error. The files are embedded, so an error is a mistake in the source.
func loadLocalizers() map[hook.Locale]*i18n.Localizer {
	bundle := i18n.NewBundle(language.English)
	bundle.RegisterUnmarshalFunc("toml", toml.Unmarshal)

	names, _ := fs.Glob(files, "*.toml") // Glob fails only on a malformed pattern.
	for _, name := range names {
		if _, err := bundle.LoadMessageFileFS(files, name); err != nil {
			panic(fmt.Errorf("load %s: %w", name, err))
		}
	}

	return map[hook.Locale]*i18n.Localizer{
		hook.English:             i18n.NewLocalizer(bundle, string(hook.English)),
		hook.BrazilianPortuguese: i18n.NewLocalizer(bundle, string(hook.BrazilianPortuguese)),
	}
}

// Text returns a message as plain text, with its {{.Fields}} taken from values.
// If the language lacks the message, Text returns the English one. If English lacks it too, Text returns the id.
func Text[Values any](in hook.Locale, id string, values Values) string {
	// Ignore the error, because Localize also returns one when it falls back to English. An empty text means that the
	// message was not found.
	text, _ := localizers()[in].Localize(&i18n.LocalizeConfig{MessageID: id, TemplateData: values})
	if text == "" {
		return id
	}
	return text
}
