package console

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// conflict describes a change that someone else saved while the visitor was editing the same thing.
type conflict struct {
	// Saved has the stored values that differ from the form's.
	Saved []typedValue
	// Version is the stored version. If the visitor ticks a box, the form sends it too, and so replaces the change.
	Version string
}

// fillForm calls fill to put a stored thing into its form, and makes the form carry the thing's version.
// A form that was posted keeps what was typed. If it was rejected as stale, it learns what is stored instead.
func (v *visit) fillForm(version string, fill func()) {
	if !v.isPost() {
		fill()
		v.form.Set("version", version)
		return
	}
	if v.form.status != http.StatusPreconditionFailed {
		return
	}

	typed := v.form.Values
	v.form.Values = url.Values{}
	fill()
	stored := v.form.Values
	v.form.Values = typed
	v.form.Conflict = &conflict{Saved: v.differences(stored), Version: version}
}

// differences returns the stored values that are not as the form has them.
func (v *visit) differences(stored url.Values) []typedValue {
	var values []typedValue
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		label := translateOptional(v.locale, "field."+name)
		storedText := strings.Join(stored[name], ", ")
		typedText := strings.Join(v.form.Values[name], ", ")
		if label != "" && v.form.Has(name) && storedText != typedText {
			values = append(values, typedValue{Label: label, Text: storedText})
		}
	}
	return values
}
