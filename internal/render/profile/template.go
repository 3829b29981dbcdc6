package profile

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// template is text with {placeholders}. Besides the values, it may have one
// special placeholder that its user fills: the body, or the signature.
type template []part

type part struct {
	literal string
	name    string
	value   appender
	special bool
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

// compileTemplate requires the special placeholder, unless that is "".
func compileTemplate(field, text, special string) (template, error) {
	var parts template
	done := 0
	for _, span := range placeholder.FindAllStringIndex(text, -1) {
		name := text[span[0]+1 : span[1]-1]
		next := part{literal: text[done:span[0]], name: name, value: values[name].text, special: special != "" && name == special}
		if next.value == nil && !next.special {
			return nil, hook.Invalid(field, "has the unknown placeholder {%s}; known are {%s}", name, strings.Join(valueNames(true), "}, {"))
		}
		parts, done = append(parts, next), span[1]
	}
	if done < len(text) {
		parts = append(parts, part{literal: text[done:]})
	}
	if slices.ContainsFunc(parts, func(p part) bool { return strings.ContainsAny(p.literal, "{}") }) {
		return nil, hook.Invalid(field, "has a brace without its partner")
	}
	if special != "" && !slices.ContainsFunc(parts, func(p part) bool { return p.special }) {
		return nil, hook.Invalid(field, "must contain {%s}", special)
	}
	return parts, nil
}

func compileHeaderValue(field, text, special string) (template, error) {
	if !httpguts.ValidHeaderFieldValue(text) {
		return nil, hook.Invalid(field, "holds a control character, which a header cannot carry")
	}
	return compileTemplate(field, text, special)
}

func (t template) appendTo(dst []byte, delivery *Delivery, special []byte) []byte {
	for _, part := range t {
		dst = append(dst, part.literal...)
		if part.special {
			dst = append(dst, special...)
		} else if part.value != nil {
			dst = part.value(dst, delivery)
		}
	}
	return dst
}

func (t template) uses(names ...string) bool {
	return slices.ContainsFunc(t, func(p part) bool { return slices.Contains(names, p.name) })
}
