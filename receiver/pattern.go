package receiver

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// This file repeats the server's rules for event type patterns, because a customer's program must not import the
// server. A test checks that the two agree.

var validPattern = regexp.MustCompile(`^(\*|[\w-]+)([./:](\*|[\w-]+))*$`)

// segmentSeparators divide an event type into segments.
const segmentSeparators = "./:"

func checkPatterns(patterns []string) error {
	for _, pattern := range patterns {
		if !validPattern.MatchString(pattern) {
			return fmt.Errorf("receiver: %q is not an event type, or a pattern such as order.*, *.created or *", pattern)
		}
	}
	return nil
}

// matchesAny reports whether an event type is wanted. With no patterns every type is wanted, and an event without a
// type is always wanted.
func matchesAny(patterns []string, eventType string) bool {
	if len(patterns) == 0 || eventType == "" {
		return true
	}
	return slices.ContainsFunc(patterns, func(pattern string) bool { return match(pattern, eventType) })
}

// match reports whether an event type fits a pattern. A * at the end stands for one or more segments. Any other *
// stands for exactly one segment.
func match(pattern, eventType string) bool {
	beforeStar, afterStar, hasStar := strings.Cut(pattern, "*")
	if !hasStar {
		return pattern == eventType
	}

	rest, hasPrefix := strings.CutPrefix(eventType, beforeStar)
	if !hasPrefix {
		return false
	}
	if afterStar == "" {
		return true
	}

	segmentEnd := strings.IndexAny(rest, segmentSeparators)
	return segmentEnd >= 0 && match(afterStar, rest[segmentEnd:])
}
