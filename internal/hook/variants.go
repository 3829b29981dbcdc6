package hook

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
)

// Variants is an event's data in other API versions. Each is a line break, the version, a line break and compact JSON,
// neither of which holds one. It is stored as it is, after the event's own data.
type Variants []byte

// NewVariants takes valid JSON, which it compacts in place.
func NewVariants(byVersion map[string][]byte) (variants Variants, _ error) {
	if len(byVersion) > MaxVersions {
		return nil, Errorf(CodeLimitExceeded, "has %d versions; the limit is %d", len(byVersion), MaxVersions).WithField("data_by_version")
	}
	for _, version := range slices.Sorted(maps.Keys(byVersion)) {
		field := "data_by_version." + Printable(version, MaxNameBytes)
		data, err := CompactJSON(field, byVersion[version])
		if err = cmp.Or(CheckName(field, version), err); err != nil {
			return nil, err
		}
		variants = fmt.Appendf(variants, "\n%s\n%s", version, data)
	}
	return variants, nil
}

// SplitVariants parts an event's own data from the variants that follow it.
func SplitVariants(stored []byte) (data []byte, _ Variants) {
	if end := bytes.IndexByte(stored, '\n'); end >= 0 {
		return stored[:end], stored[end:]
	}
	return stored, nil
}

// All yields each version with its data.
func (v Variants) All() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for rest := v; len(rest) > 0; {
			version, lines, _ := bytes.Cut(rest[1:], []byte("\n"))
			var data []byte
			if data, rest = SplitVariants(lines); !yield(string(version), data) {
				return
			}
		}
	}
}

// In returns the event as someone gets it who has pinned a version, or for "" none.
func (e *Event) In(version string) *Event {
	if version == "" || e.Variants == nil {
		return e
	}
	pinned := *e
	pinned.Variants = nil
	for name, data := range e.Variants.All() {
		if name == version {
			pinned.APIVersion, pinned.Data = version, data
		}
	}
	return &pinned
}

// Size is the bytes of the event's data in all its versions.
func (e *Event) Size() int { return len(e.Data) + len(e.Variants) }

func (e *Event) checkVariants() error {
	if e.Size() > MaxDataBytes {
		return Errorf(CodeTooLarge, "and data are %d bytes long together; the limit is 1 MiB (%d)", e.Size(), MaxDataBytes).WithField("data_by_version")
	}
	for version, data := range e.Variants.All() {
		if e.ContentType != "" && data[0] != '"' {
			return Invalid("data_by_version."+version, "must be a string where there is a content_type")
		}
	}
	return nil
}
