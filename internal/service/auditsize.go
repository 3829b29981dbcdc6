package service

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// maxChangesBytes limits the total size of the values in one audit entry. The limit is needed because entries are kept
// for over a year, and an org can create as many as its rate limit allows.
const maxChangesBytes = 4 << 10

// shorten returns changes that fit in [maxChangesBytes]. It truncates only the longest values.
func shorten(changes map[string]hook.Change) map[string]hook.Change {
	const smallestLimit = 64

	if sizeOf(changes) <= maxChangesBytes {
		return changes
	}

	narrowed := make(map[string]hook.Change, len(changes))
	for field, change := range changes {
		narrowed[field] = withoutSharedItems(change)
	}

	// Halve the limit for each value until the whole entry fits.
	shortened := narrowed
	for limit := maxChangesBytes; sizeOf(shortened) > maxChangesBytes && limit >= smallestLimit; limit /= 2 {
		shortened = make(map[string]hook.Change, len(changes))
		for field, change := range narrowed {
			shortened[field] = hook.Change{From: truncate(change.From, limit), To: truncate(change.To, limit)}
		}
	}
	return shortened
}

func sizeOf(changes map[string]hook.Change) int {
	size := 0
	for _, change := range changes {
		size += len(change.From) + len(change.To)
	}
	return size
}

// withoutSharedItems reduces a change of a long list to the items that were removed and the items that were added.
// It leaves any other change as it is.
func withoutSharedItems(change hook.Change) hook.Change {
	const shortListBytes = 512

	if len(change.From)+len(change.To) <= shortListBytes {
		return change
	}
	var from, to []string
	if err := json.Unmarshal(change.From, &from); err != nil {
		return change
	}
	if err := json.Unmarshal(change.To, &to); err != nil {
		return change
	}
	return hook.Change{From: itemsNotIn(from, to), To: itemsNotIn(to, from)}
}

// itemsNotIn returns the items that the other list lacks, followed by a count of the items that both lists have.
func itemsNotIn(items, other []string) json.RawMessage {
	isInOther := make(map[string]bool, len(other))
	for _, item := range other {
		isInOther[item] = true
	}

	different := slices.DeleteFunc(slices.Clone(items), func(item string) bool { return isInOther[item] })
	unchanged := len(items) - len(different)
	if unchanged > 0 {
		different = append(different, fmt.Sprintf("… and %d unchanged", unchanged))
	}
	return json.RawMessage(jsonUnlessEmpty(different))
}

// truncate replaces a value that is longer than limit with a text of about that length,
// which gives the value's start, size and checksum.
func truncate(value json.RawMessage, limit int) json.RawMessage {
	if len(value) <= limit {
		return value
	}
	// The value is already JSON, so encoding its start again may double the length.
	start := strings.ToValidUTF8(string(value[:limit/2]), "")
	text := fmt.Sprintf("%s… (%d bytes, crc32 %08x)", start, len(value), crc32.ChecksumIEEE(value))
	return json.RawMessage(jsonUnlessEmpty(text))
}
