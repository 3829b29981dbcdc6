package svixcompat

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// firstVersion is the version under which Svix writes a schema that has no version.
const firstVersion = "1"

// Schemas returns an entry's schemas by version, as Svix shows them. It returns nil if the entry has no schema.
func Schemas(entry *hook.EventType) map[string]json.RawMessage {
	byVersion := map[string]json.RawMessage{}
	for name, version := range entry.Versions {
		if version.Schema != nil {
			byVersion[name] = version.Schema
		}
	}

	switch {
	case len(byVersion) > 0:
		return byVersion
	case entry.Schema != nil:
		return map[string]json.RawMessage{firstVersion: entry.Schema}
	default:
		return nil
	}
}

// SetSchemas replaces an entry's schemas. The schema of the highest version also becomes the entry's main schema.
//
// SetSchemas preserves the data that Svix's API cannot represent: each version keeps its example, and an entry that
// already has these schemas is not changed.
func SetSchemas(entry *hook.EventType, byVersion map[string]json.RawMessage) {
	if maps.EqualFunc(byVersion, Schemas(entry), isSameJSON) {
		return
	}

	versions := map[string]hook.TypeVersion{}
	for name, version := range entry.Versions {
		if version.Example != nil {
			versions[name] = hook.TypeVersion{Example: version.Example}
		}
	}

	_, hadFirst := entry.Versions[firstVersion]
	_, hasFirst := byVersion[firstVersion]
	isUnversioned := len(byVersion) == 1 && hasFirst && !hadFirst

	entry.Schema = nil
	for _, name := range slices.SortedFunc(maps.Keys(byVersion), compareVersions) {
		entry.Schema = bytes.Clone(byVersion[name])
		if !isUnversioned {
			versions[name] = hook.TypeVersion{Schema: bytes.Clone(byVersion[name]), Example: versions[name].Example}
		}
	}

	entry.Versions = nil
	if len(versions) > 0 {
		entry.Versions = versions
	}
}

// MergeSchemas copies the schemas of the imported entry to entry. If the imported entry has none, entry is unchanged.
func MergeSchemas(entry, imported *hook.EventType) {
	if schemas := Schemas(imported); schemas != nil {
		SetSchemas(entry, schemas)
	}
}

// compareVersions puts shorter names first, so that 9 comes before 10.
func compareVersions(a, b string) int {
	if len(a) != len(b) {
		return cmp.Compare(len(a), len(b))
	}
	return cmp.Compare(a, b)
}

// isSameJSON ignores whitespace and the order of an object's members.
func isSameJSON(a, b json.RawMessage) bool {
	first := jsontext.Value(bytes.Clone(a))
	if err := first.Format(jsontext.ReorderRawObjects(true)); err != nil {
		return false
	}
	second := jsontext.Value(bytes.Clone(b))
	if err := second.Format(jsontext.ReorderRawObjects(true)); err != nil {
		return false
	}
	return bytes.Equal(first, second)
}
