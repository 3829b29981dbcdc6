package service

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// maxChangesBytes bounds the values in one audit entry. Entries are kept for over a year, and an org can make
// as many as its rate limit allows.
const maxChangesBytes = 4 << 10

// shorten returns changes that fit in [maxChangesBytes]. Only the longest values lose anything.
func shorten(changes map[string]hook.Change) map[string]hook.Change {
	const shortestValue = 64
	if sizeOf(changes) <= maxChangesBytes {
		return changes
	}
	narrowed := make(map[string]hook.Change, len(changes))
	for field, change := range changes {
		narrowed[field] = withoutSharedItems(change)
	}

	shortened := narrowed
	for limit := maxChangesBytes; sizeOf(shortened) > maxChangesBytes && limit >= shortestValue; limit /= 2 {
		shortened = make(map[string]hook.Change, len(changes))
		for field, change := range narrowed {
			shortened[field] = hook.Change{From: cut(change.From, limit), To: cut(change.To, limit)}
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

// withoutSharedItems reduces a change of a long list to the items that were removed and those that were added.
func withoutSharedItems(change hook.Change) hook.Change {
	const shortList = 512
	var from, to []string
	if len(change.From)+len(change.To) <= shortList {
		return change
	}
	if json.Unmarshal(change.From, &from) != nil || json.Unmarshal(change.To, &to) != nil {
		return change
	}
	return hook.Change{From: onlyIn(from, to), To: onlyIn(to, from)}
}

// onlyIn returns the items that the other list lacks, and then a note of how many it has.
func onlyIn(items, other []string) json.RawMessage {
	isInOther := make(map[string]bool, len(other))
	for _, item := range other {
		isInOther[item] = true
	}
	own := slices.DeleteFunc(slices.Clone(items), func(item string) bool { return isInOther[item] })
	if unchanged := len(items) - len(own); unchanged > 0 {
		own = append(own, fmt.Sprintf("… and %d unchanged", unchanged))
	}
	return json.RawMessage(shown(own).shown)
}

// cut replaces a value that is longer than limit by a text of about that length: the value's start, size and checksum.
func cut(value json.RawMessage, limit int) json.RawMessage {
	if len(value) <= limit {
		return value
	}
	// Escaping may double the start, since the value is JSON already.
	start := strings.ToValidUTF8(string(value[:limit/2]), "")
	text := fmt.Sprintf("%s… (%d bytes, crc32 %08x)", start, len(value), crc32.ChecksumIEEE(value))
	return json.RawMessage(shown(text).shown)
}
