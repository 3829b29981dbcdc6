package hook

import (
	"fmt"
	"slices"
	"strings"
)

// Tags are the publisher's labels on an event, by which searches and jobs find it. They do not affect routing, and
// receivers do not get them. A tag may name a person, so no error message or log line may quote one.
type Tags []string

// Check checks the number of tags, and each tag.
func (t Tags) Check() error {
	if len(t) > MaxTags {
		return tooMany("tags", "tags", len(t), MaxTags)
	}
	for i, tag := range t {
		if err := CheckTag(fmt.Sprintf("tags[%d]", i), tag); err != nil {
			return err
		}
	}
	return nil
}

// CheckTag accepts a short text. A space at either end is rejected, because a later erasure would miss that tag.
func CheckTag(field, tag string) error {
	if len(tag) > MaxTagBytes || CheckName(field, tag) != nil || tag != strings.TrimSpace(tag) {
		const message = "must be 1 to %d bytes of text, with no control characters and no space at either end"
		return Invalid(field, message, MaxTagBytes)
	}
	return nil
}

// Distinct returns the tags in order, without repeats.
func (t Tags) Distinct() Tags { return slices.Compact(slices.Sorted(slices.Values(t))) }
