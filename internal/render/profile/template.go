package profile

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// template is text with {placeholders}. Most placeholders name one of the [values].
// A template may also have a slot, which is a placeholder that the caller fills.
type template []segment

// These are the names of the slots.
const (
	noSlot        = ""
	bodySlot      = "body"
	signatureSlot = "signature"
)

// segment is some literal text, and the placeholder after it. The last segment may have no placeholder.
type segment struct {
	literal string
	name    string
	// write is nil for a slot.
	write  appender
	isSlot bool
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

// compileTemplate parses a template. The text must contain the given slot, unless slot is noSlot. Errors name the given
// field.
func compileTemplate(field, text, slot string) (template, error) {
	var compiled template
	position := 0
	for _, span := range placeholder.FindAllStringIndex(text, -1) {
		start := span[0]
		end := span[1]
		name := text[start+1 : end-1]

		next := segment{
			literal: text[position:start],
			name:    name,
			write:   values[name].text,
			isSlot:  slot != noSlot && name == slot,
		}
		if next.write == nil && !next.isSlot {
			known := strings.Join(textValueNames(), "}, {")
			return nil, hook.Invalid(field, "has the unknown placeholder {%s}; use one of {%s}", name, known)
		}
		compiled = append(compiled, next)
		position = end
	}
	if position < len(text) {
		compiled = append(compiled, segment{literal: text[position:]})
	}

	for _, part := range compiled {
		if strings.ContainsAny(part.literal, "{}") {
			return nil, hook.Invalid(field, "has an unmatched brace; braces may only surround a placeholder")
		}
	}
	if slot != noSlot && !compiled.uses(slot) {
		return nil, hook.Invalid(field, "must contain {%s}", slot)
	}
	return compiled, nil
}

// compileHeaderValue is [compileTemplate] for text that goes into a header.
func compileHeaderValue(field, text, slot string) (template, error) {
	if !httpguts.ValidHeaderFieldValue(text) {
		return nil, hook.Invalid(field, "contains a control character, which a header cannot carry")
	}
	return compileTemplate(field, text, slot)
}

// appendTo writes the template for a delivery, with the given bytes in its slot.
func (t template) appendTo(dst []byte, delivery *Delivery, slot []byte) []byte {
	for i := range t {
		dst = t[i].appendTo(dst, delivery, slot)
	}
	return dst
}

func (s *segment) appendTo(dst []byte, delivery *Delivery, slot []byte) []byte {
	dst = append(dst, s.literal...)
	switch {
	case s.isSlot:
		return append(dst, slot...)
	case s.write != nil:
		return s.write(dst, delivery)
	}
	return dst
}

// uses reports whether the template has one of the named placeholders.
func (t template) uses(names ...string) bool {
	return slices.ContainsFunc(t, func(part segment) bool { return slices.Contains(names, part.name) })
}

// isOnly reports whether the template is the named placeholder and nothing else.
func (t template) isOnly(name string) bool {
	return len(t) == 1 && t[0].literal == "" && t[0].name == name
}
