package console

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/text/language"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

var preferences = map[string][]string{"lang": {string(hook.English), string(hook.BrazilianPortuguese)}, "theme": {"light", "dark", "auto"}}

// preference returns what the address chooses, or else what a cookie remembers.
func (v *visit) preference(name string) string {
	for _, chosen := range []string{v.form.Get(name), v.cookie("arauto_" + name)} {
		if slices.Contains(preferences[name], chosen) {
			return chosen
		}
	}
	return ""
}

func (v *visit) keepPreferences() {
	for name := range preferences {
		if v.form.Has(name) {
			v.setCookie(v.root, "arauto_"+name, v.preference(name), 365*24*time.Hour)
		}
	}
}

var languages = language.NewMatcher([]language.Tag{language.English, language.BrazilianPortuguese})

func (v *visit) locale() hook.Locale {
	if v.language == "" {
		v.language = v.chooseLocale()
	}
	return v.language
}

func (v *visit) chooseLocale() hook.Locale {
	if chosen := v.preference("lang"); chosen != "" {
		return hook.Locale(chosen)
	}
	_, index := language.MatchStrings(languages, v.request.Header.Get("Accept-Language"))
	return hook.Locale(preferences["lang"][index])
}

func (v *visit) say(id string, values ...any) string { return say(v.locale(), id, values...) }

// known returns a message, or "" if there is none with that id.
func (v *visit) known(id string, values ...any) string {
	if text := v.say(id, values...); !strings.HasPrefix(text, "console.") {
		return text
	}
	return ""
}
