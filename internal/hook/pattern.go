package hook

import (
	"fmt"
	"slices"
	"strings"
)

// Pattern selects event types. It is a type, "*", or a prefix followed by ".*".
type Pattern string

// Patterns selects the types that any of its members selects.
type Patterns []Pattern

// CheckEventType accepts dot-separated segments of [A-Za-z0-9_-].
func CheckEventType(field, eventType string) error {
	switch {
	case eventType == "":
		return Invalid(field, "is required")
	case len(eventType) > MaxNameBytes:
		return Invalid(field, "is %d bytes long; the limit is %d", len(eventType), MaxNameBytes)
	case !isEventType(eventType):
		return Invalid(field, "must be segments of letters, digits, _ or - joined by dots, such as order.paid")
	}
	return nil
}

func isEventType(text string) bool {
	for segment := range strings.SplitSeq(text, ".") {
		if !isWord(segment) {
			return false
		}
	}
	return true
}

// ParsePatterns checks each text and drops repeats.
func ParsePatterns(field string, texts []string) (Patterns, error) {
	if len(texts) == 0 {
		return nil, Invalid(field, `needs at least one pattern; "*" selects every type`)
	}
	if len(texts) > MaxPatterns {
		return nil, Refuse(CodeLimitExceeded, "has %d patterns; the limit is %d", len(texts), MaxPatterns).At(field)
	}
	patterns := make(Patterns, 0, len(texts))
	for i, text := range texts {
		if text != "*" && (len(text) > MaxNameBytes || !isEventType(strings.TrimSuffix(text, ".*"))) {
			return nil, Invalid(fmt.Sprintf("%s[%d]", field, i),
				"must be an event type (order.paid), a prefix (order.*) or *, of at most %d bytes", MaxNameBytes)
		}
		if !slices.Contains(patterns, Pattern(text)) {
			patterns = append(patterns, Pattern(text))
		}
	}
	return patterns, nil
}

// Prefix returns what every selected type starts with, and false for a pattern
// that is one exact type.
func (p Pattern) Prefix() (string, bool) { return strings.CutSuffix(string(p), "*") }

// Match reports whether the pattern selects the type.
func (p Pattern) Match(eventType string) bool {
	if prefix, ok := p.Prefix(); ok {
		return strings.HasPrefix(eventType, prefix)
	}
	return string(p) == eventType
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
