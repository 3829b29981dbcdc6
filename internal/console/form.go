package console

import (
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// form holds a request's query parameters and posted fields, and the errors that were found in them.
type form struct {
	url.Values
	// Errors holds a message for each rejected field. The key "" is for the form as a whole.
	Errors map[string]explanation
	// status is the HTTP status of the latest error, or 0 if there is none.
	status int
	// Conflict is nil unless the form was rejected because someone else saved first.
	Conflict *conflict
}

// HasValue reports whether value is one of a field's values, as it is for a ticked checkbox.
func (f form) HasValue(name, value string) bool {
	return slices.Contains(f.Values[name], value)
}

// HasAny reports whether any of the fields is filled in.
func (f form) HasAny(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return f.text(name) != "" })
}

// HasErrorIn reports whether there is an error in a field whose name starts with one of the prefixes.
func (f form) HasErrorIn(prefixes ...string) bool {
	for name := range f.Errors {
		for _, prefix := range prefixes {
			if strings.HasPrefix(name, prefix) {
				return true
			}
		}
	}
	return false
}

// addError records a message for a field, and the status that the response should have.
func (f *form) addError(name string, problem explanation, status int) {
	f.Errors[name] = problem
	f.status = status
}

// text returns a field's value without the white space around it.
func (f form) text(name string) string {
	return strings.TrimSpace(f.Get(name))
}

// words splits a field's value at spaces, line breaks, commas and semicolons.
func (f form) words(name string) []string {
	return strings.FieldsFunc(f.Get(name), func(r rune) bool {
		return r == ',' || r == ';' || unicode.IsSpace(r)
	})
}

// textOrStored returns a field's text, or the stored text if the visitor did not edit it.
// A browser changes line breaks, so without this, saving an untouched form could change the stored text.
func (f form) textOrStored(name, stored string) string {
	untouched := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(stored)
	if f.text(name) == strings.TrimSpace(untouched) {
		return stored
	}
	return f.text(name)
}
