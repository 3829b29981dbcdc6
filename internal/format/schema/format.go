package schema

import (
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// formats override the library's format checks that reject common values. Drafts up to 7 check "format". Most such
// schemas are written and tested with the Ajv validator, so Arauto must accept the values that Ajv accepts.
var formats = sync.OnceValue(func() []*jsonschema.Format {
	return []*jsonschema.Format{
		textFormat("uri-template", checkURITemplate),
		lenientFormat("date-time", standardDateTime),
		lenientFormat("time", standardOffset),
		lenientFormat("uuid", standardUUID),
	}
})

// textFormat returns a format that applies check to strings. Like the standard formats, it accepts every other type.
func textFormat(name string, check func(string) error) *jsonschema.Format {
	return &jsonschema.Format{Name: name, Validate: func(value any) error {
		text, isText := value.(string)
		if !isText {
			return nil
		}
		return check(text)
	}}
}

// lenientFormat returns a format that normalizes a string with standardize, and then applies the library's check.
func lenientFormat(name string, standardize func(string) string) *jsonschema.Format {
	// The library exports its formats only through a compiled schema.
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	_ = compiler.AddResource(location, map[string]any{"format": name}) // It fails only if the location is taken.
	strict := compiler.MustCompile(location).Format

	return textFormat(name, func(text string) error { return strict.Validate(standardize(text)) })
}

// shortOffset matches a time's offset as Java and PostgreSQL write it: +0300 or +03.
var shortOffset = regexp.MustCompile(`([+-]\d\d)(\d\d)?$`)

// standardOffset writes a short offset at the end of a text as +03:00.
func standardOffset(text string) string {
	found := shortOffset.FindStringSubmatch(text)
	if found == nil {
		return text
	}

	hours := found[1]
	minutes := found[2]
	if minutes == "" {
		minutes = "00"
	}
	return strings.TrimSuffix(text, found[0]) + hours + ":" + minutes
}

// standardDateTime also takes a space between the date and the time, as RFC 3339 allows.
func standardDateTime(text string) string {
	return standardOffset(strings.Replace(text, " ", "T", 1))
}

func standardUUID(text string) string {
	return strings.TrimPrefix(strings.ToLower(text), "urn:uuid:")
}

// uriTemplate is the grammar in section 2 of RFC 6570. The library's own
// check splits a template at each slash first, and so rejects the expression {/isbn}.
var uriTemplate = func() *regexp.Regexp {
	const (
		escape     = `%[[:xdigit:]]{2}`
		literal    = `[^\x00-\x20"%<>\\^\x60{|}]|` + escape
		nameChars  = `(\w|` + escape + `)+`
		variable   = nameChars + `(\.` + nameChars + `)*(\*|:[1-9]\d{0,3})?`
		expression = `\{[+#./;?&=,!@|]?` + variable + `(,` + variable + `)*\}`
	)
	return regexp.MustCompile(`^(` + literal + `|` + expression + `)*$`)
}()

func checkURITemplate(text string) error {
	if !uriTemplate.MatchString(text) {
		return errors.New("it has a malformed {expression}, or a character that must be percent-encoded")
	}
	return nil
}
