package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// EventType is an entry of the catalog.
type EventType struct {
	Name        string
	Description string
	Schema      []byte // a JSON Schema, or nil
	Example     []byte // a value of data, or nil
	// Enforce refuses an event whose data breaks Schema.
	Enforce   bool
	UpdatedAt time.Time
	CreatedAt time.Time
	// Archived hides it from lists. Events of its type can still be published.
	Archived, Deprecated bool
	Group                string
	// Versions are by the API version that they describe.
	Versions map[string]TypeVersion
}

// TypeVersion describes a type's data in one API version. Its JSON is a stored format.
type TypeVersion struct {
	Schema  json.RawMessage `json:"schema,omitempty"`
	Example json.RawMessage `json:"example,omitempty"`
}

func (t *EventType) normalizeVersions() (err error) {
	if len(t.Versions) > MaxVersions {
		return Errorf(CodeLimitExceeded, "has %d versions; the limit is %d", len(t.Versions), MaxVersions).WithField("versions")
	}
	size := 0
	for name, version := range t.Versions {
		field := "versions." + Printable(name, MaxNameBytes)
		if version.Schema, err = compactSchema(field+".schema", version.Schema); err == nil {
			version.Example, err = compactCatalogJSON(field+".example", version.Example)
		}
		if err := cmp.Or(CheckName(field, name), err); err != nil {
			return err
		}
		t.Versions[name], size = version, size+len(version.Schema)+len(version.Example)
	}
	if size > 2*MaxCatalogJSONBytes {
		return Errorf(CodeTooLarge, "are %d bytes long together; the limit is %d", size, 2*MaxCatalogJSONBytes).WithField("versions")
	}
	return nil
}

func compactSchema(field string, schema []byte) ([]byte, error) {
	schema, err := compactCatalogJSON(field, schema)
	if len(schema) > 0 && !bytes.ContainsAny(schema[:1], "{tf") {
		return nil, Invalid(field, "must be a JSON Schema: an object, true or false")
	}
	return schema, err
}

// In returns the entry with the schema and the example of an API version, if it has that version.
func (t EventType) In(version string) *EventType {
	if own, has := t.Versions[version]; has {
		t.Schema, t.Example = own.Schema, own.Example
	}
	return &t
}

// Size is the bytes of the entry's description, schemas and examples.
func (t *EventType) Size() int {
	size := len(t.Description) + len(t.Schema) + len(t.Example)
	for _, version := range t.Versions {
		size += len(version.Schema) + len(version.Example)
	}
	return size
}

// Sample returns the entry's example, or else the first of its schema's, or nil.
func (t *EventType) Sample() []byte {
	var schema struct{ Examples []json.RawMessage }
	if _ = json.Unmarshal(t.Schema, &schema); t.Example != nil || len(schema.Examples) == 0 { // a schema need not have any
		return t.Example
	}
	return schema.Examples[0]
}

// Normalize checks an entry and compacts its JSON, which must already be valid.
func (t *EventType) Normalize() (err error) {
	if err := CheckEventType("name", t.Name); err != nil {
		return err
	}
	if err := checkDescription("description", t.Description); err != nil {
		return err
	}
	if t.Schema, err = compactSchema("schema", t.Schema); err != nil {
		return err
	}
	if t.Enforce && t.Schema == nil {
		return Invalid("schema", "is required with enforce")
	}
	t.Example, err = compactCatalogJSON("example", t.Example)
	return cmp.Or(err, t.normalizeVersions(), CheckShort("group", t.Group))
}

func compactCatalogJSON(field string, value []byte) ([]byte, error) {
	compact, err := CompactJSON(field, value)
	switch {
	case len(compact) > MaxCatalogJSONBytes:
		return nil, Errorf(CodeTooLarge, "is %d bytes long; the limit is %d", len(compact), MaxCatalogJSONBytes).WithField(field)
	case len(compact) == 0, string(compact) == "null":
		return nil, err
	}
	return compact, nil
}

// SetSchemas takes Svix's schemas by version. The entry's own becomes that of the highest.
// What Svix cannot say stays: the versions' examples, and with the schemas that the entry has already, everything.
func (t *EventType) SetSchemas(byVersion map[string]json.RawMessage) {
	if maps.EqualFunc(byVersion, t.Schemas(), isSameJSON) {
		return
	}
	versions := map[string]TypeVersion{}
	for name, version := range t.Versions {
		if version.Example != nil {
			versions[name] = TypeVersion{Example: version.Example}
		}
	}
	_, hadFirst := t.Versions["1"] // else a lone "1" is only how Svix writes a schema with no version
	t.Schema, t.Versions = nil, nil
	isLater := func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(byVersion), isLater) {
		if t.Schema = bytes.Clone(byVersion[name]); len(byVersion) > 1 || name != "1" || hadFirst {
			versions[name] = TypeVersion{Schema: bytes.Clone(byVersion[name]), Example: versions[name].Example}
		}
	}
	if len(versions) > 0 {
		t.Versions = versions
	}
}

func isSameJSON(a, b json.RawMessage) bool {
	one, other := jsontext.Value(bytes.Clone(a)), jsontext.Value(bytes.Clone(b))
	return cmp.Or(one.Format(jsontext.ReorderRawObjects(true)), other.Format(jsontext.ReorderRawObjects(true))) == nil && bytes.Equal(one, other)
}

// Schemas returns what SetSchemas takes, or nil.
func (t *EventType) Schemas() map[string]json.RawMessage {
	byVersion := map[string]json.RawMessage{}
	for name, version := range t.Versions {
		if version.Schema != nil {
			byVersion[name] = version.Schema
		}
	}
	switch {
	case len(byVersion) > 0:
		return byVersion
	case t.Schema != nil:
		return map[string]json.RawMessage{"1": t.Schema}
	}
	return nil
}
