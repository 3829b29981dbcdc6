package console

import (
	"maps"
	"slices"
)

// typedValue is a text that a visitor typed into a form.
type typedValue struct {
	Label string
	Text  string
}

// typedValues returns the texts of a posted form, without its secrets. A page that cannot show the form again shows
// these, so that the visitor can copy them. Where the script runs, it also puts them back into the form.
func (v *visit) typedValues() []typedValue {
	var values []typedValue
	for _, name := range slices.Sorted(maps.Keys(v.request.PostForm)) {
		label := translateOptional(v.locale, "field."+name)
		if label == "" || isSecretInput(name) || !v.form.HasAny(name) {
			continue
		}
		values = append(values, typedValue{Label: label, Text: v.form.Get(name)})
	}
	return values
}
