package hook

import (
	"fmt"
	"slices"
	"strings"
)

// Pattern is an event type with wildcards. A final "*" matches one or more segments. Any other "*" matches exactly
// one segment.
type Pattern string

// Patterns selects the types that any of its members selects.
type Patterns []Pattern

const typeSeparators = "./:"

// CheckEventType accepts segments of [A-Za-z0-9_-] joined by ".", "/" or ":".
func CheckEventType(field, eventType string) error {
	switch {
	case eventType == "":
		return Invalid(field, "is required")
	case len(eventType) > MaxNameBytes:
		return Invalid(field, "is %d bytes long; the limit is %d", len(eventType), MaxNameBytes)
	case !allSegments(eventType, isWord):
		return Invalid(field,
			`must be segments of letters, digits, "_" or "-", separated by ".", "/" or ":", such as order.paid`)
	}
	return nil
}

// allSegments reports whether accept is true for every segment of a type or a pattern.
func allSegments(text string, accept func(string) bool) bool {
	for {
		end := strings.IndexAny(text, typeSeparators)
		if end < 0 {
			return accept(text)
		}
		if !accept(text[:end]) {
			return false
		}
		text = text[end+1:]
	}
}

func isPatternSegment(segment string) bool { return segment == "*" || isWord(segment) }

// ParsePatterns checks each text and drops repeats.
func ParsePatterns(field string, texts []string) (Patterns, error) {
	if len(texts) == 0 {
		return nil, Invalid(field, `needs at least one pattern; "*" selects every type`)
	}
	if len(texts) > MaxPatterns {
		return nil, tooMany(field, "patterns", len(texts), MaxPatterns)
	}
	patterns := make(Patterns, 0, len(texts))
	for i, text := range texts {
		if len(text) > MaxNameBytes || !allSegments(text, isPatternSegment) {
			return nil, Invalid(fmt.Sprintf("%s[%d]", field, i),
				"must be an event type (order.paid) in which a whole segment may be * "+
					"(order.*, *.created, *), of at most %d bytes", MaxNameBytes)
		}
		if !slices.Contains(patterns, Pattern(text)) {
			patterns = append(patterns, Pattern(text))
		}
	}
	return patterns, nil
}

// Prefix returns the text before the pattern's first wildcard, and reports whether the pattern has a wildcard.
func (p Pattern) Prefix() (string, bool) {
	prefix, _, hasWildcard := strings.Cut(string(p), "*")
	return prefix, hasWildcard
}

// Match reports whether the pattern selects the type, which must be valid.
func (p Pattern) Match(eventType string) bool {
	literal, rest, hasWildcard := strings.Cut(string(p), "*")
	if !hasWildcard {
		return literal == eventType
	}
	eventType, found := strings.CutPrefix(eventType, literal)
	if !found || rest == "" {
		return found
	}
	end := strings.IndexAny(eventType, typeSeparators)
	return end >= 0 && Pattern(rest).Match(eventType[end:])
}

// Match reports whether any pattern selects the type.
func (ps Patterns) Match(eventType string) bool {
	for _, pattern := range ps {
		if pattern.Match(eventType) {
			return true
		}
	}
	return false
}
