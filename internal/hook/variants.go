package hook

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"slices"
)

// Variants is an event's data in other API versions. Each variant is a line break, the version, a line break and
// compact JSON. Neither a version nor compact JSON contains a line break. The bytes are stored unchanged, after the
// event's own data.
type Variants []byte

// NewVariants returns the variants for the given valid JSON values, which it compacts in place.
func NewVariants(byVersion map[string][]byte) (Variants, error) {
	if len(byVersion) > MaxVersions {
		return nil, tooMany("data_by_version", "versions", len(byVersion), MaxVersions)
	}

	var variants Variants
	for _, version := range slices.Sorted(maps.Keys(byVersion)) {
		field := "data_by_version." + Printable(version, MaxNameBytes)
		if err := CheckName(field, version); err != nil {
			return nil, err
		}
		data, err := CompactJSON(field, byVersion[version])
		if err != nil {
			return nil, err
		}
		variants = fmt.Appendf(variants, "\n%s\n%s", version, data)
	}
	return variants, nil
}

// SplitVariants separates an event's own data from the variants that follow it.
func SplitVariants(stored []byte) ([]byte, Variants) {
	if end := bytes.IndexByte(stored, '\n'); end >= 0 {
		return stored[:end], stored[end:]
	}
	return stored, nil
}

// All yields each version with its data.
func (v Variants) All() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		remaining := v
		for len(remaining) > 0 {
			version, lines, _ := bytes.Cut(remaining[1:], []byte("\n"))
			data, rest := SplitVariants(lines)
			if !yield(string(version), data) {
				return
			}
			remaining = rest
		}
	}
}

// In returns the event as it is sent to a webhook that has pinned a version. An empty version means no pin.
func (e *Event) In(version string) *Event {
	if version == "" || e.Variants == nil {
		return e
	}
	pinned := *e
	pinned.Variants = nil
	for name, data := range e.Variants.All() {
		if name == version {
			pinned.APIVersion = version
			pinned.Data = data
		}
	}
	return &pinned
}

// Size is the bytes of the event's data in all its versions.
func (e *Event) Size() int { return len(e.Data) + len(e.Variants) }

func (e *Event) checkVariants() error {
	if e.Size() > MaxDataBytes {
		const message = "and data are %d bytes long together; the limit is 1 MiB (%d)"
		return Errorf(CodeTooLarge, message, e.Size(), MaxDataBytes).WithField("data_by_version")
	}
	for version, data := range e.Variants.All() {
		if e.ContentType != "" && data[0] != '"' {
			return Invalid("data_by_version."+version, "must be a string where there is a content_type")
		}
	}
	return nil
}
