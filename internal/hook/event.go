package hook

import (
	"bytes"
	"time"
)

// TestEventType is the type of the event that a test send carries.
const TestEventType = "webhook.test"

// Event is something that happened in an org. Once stored it never changes, unless its data is erased.
type Event struct {
	Ref        int64 // the store's own number for it
	OrgID      int64
	ID         string
	Type       string
	Object     Object
	APIVersion string
	Data       []byte // compact JSON, otherwise exactly as published
	CreatedAt  time.Time
	// AcceptedAt rises strictly with commit order within an org, so it is also
	// the event's position in the feed.
	AcceptedAt time.Time
	// TraceParent names the span that published it, where traces are on.
	TraceParent string
	// Erased is set once Data has been replaced by null.
	Erased bool
}

// Object names the thing that an event is about. The zero value is no object.
type Object struct {
	Type string
	ID   string
}

// IsZero reports whether there is no object.
func (o Object) IsZero() bool { return o == Object{} }

// Check accepts an object with both a type and an id.
func (o Object) Check() error {
	if err := CheckName("object.type", o.Type); err != nil {
		return err
	}
	return CheckName("object.id", o.ID)
}

// Normalize checks an event as published and compacts its data, which must
// already be valid JSON. ID, APIVersion and CreatedAt may be left for the store to fill.
func (e *Event) Normalize() (err error) {
	if err := CheckEventType("type", e.Type); err != nil {
		return err
	}
	if e.ID != "" {
		if err := CheckID("id", e.ID); err != nil {
			return err
		}
	}
	if !e.Object.IsZero() {
		if err := e.Object.Check(); err != nil {
			return err
		}
	}
	if err := CheckShort("api_version", e.APIVersion); err != nil {
		return err
	}
	if !e.CreatedAt.IsZero() {
		e.CreatedAt = e.CreatedAt.UTC().Truncate(time.Microsecond)
		if year := e.CreatedAt.Year(); year < 1 || year > 9999 {
			return Invalid("created_at", "must fall in the years 1 to 9999")
		}
	}
	if len(e.Data) == 0 {
		return Invalid("data", "is required; it may be any JSON value")
	}
	e.Data, err = CompactJSON("data", e.Data)
	return err
}

// Repeats reports whether e, as published, is the stored event over again.
// What the publisher left out is not compared, since Arauto chose it.
func (e *Event) Repeats(stored *Event) bool {
	return e.Type == stored.Type && e.Object == stored.Object && (stored.Erased || bytes.Equal(e.Data, stored.Data)) &&
		(e.CreatedAt.IsZero() || e.CreatedAt.Equal(stored.CreatedAt)) &&
		(e.APIVersion == "" || e.APIVersion == stored.APIVersion)
}

// CompactJSON drops the whitespace between the tokens of valid JSON, in place,
// and enforces the limits on size and depth. It works on bytes because decoding
// and encoding again would change number text, key order and escapes.
func CompactJSON(field string, value []byte) ([]byte, error) {
	compact, depth := value[:0], 0
	for i := 0; i < len(value); i++ {
		switch value[i] {
		case ' ', '\t', '\r', '\n':
			continue
		case '"':
			end := i + 1
			for ; value[end] != '"'; end++ {
				if value[end] == '\\' {
					end++
				}
			}
			compact = append(compact, value[i:end]...)
			i = end
		case '{', '[':
			if depth++; depth > MaxDataDepth {
				return nil, Refuse(CodeLimitExceeded, "is nested deeper than the limit of %d", MaxDataDepth).At(field)
			}
		case '}', ']':
			depth--
		}
		compact = append(compact, value[i])
	}
	if len(compact) > MaxDataBytes {
		return nil, Refuse(CodeTooLarge, "is %d bytes long; the limit is 1 MiB (%d)", len(compact), MaxDataBytes).At(field)
	}
	return compact, nil
}

// Receipt is what a publisher is told of an event that is on disk.
type Receipt struct {
	OrgID     int64
	ID        string
	Type      string
	CreatedAt time.Time
	// Erased says that the id is that of an erased event, so the data given was not stored.
	Erased bool
}

// Receipt describes the stored event to its publisher.
func (e *Event) Receipt() Receipt {
	return Receipt{OrgID: e.OrgID, ID: e.ID, Type: e.Type, CreatedAt: e.CreatedAt, Erased: e.Erased}
}

// Period is a span of acceptance times. Since is inside it and Until is not;
// a zero end is open.
type Period struct {
	Since, Until time.Time
}

// EventType is an entry of the catalog.
type EventType struct {
	Name        string
	Description string
	Schema      []byte // a JSON Schema, or nil
	Example     []byte // a value of data, or nil
	// Enforce refuses an event whose data breaks Schema.
	Enforce   bool
	UpdatedAt time.Time
}

// Normalize checks an entry and compacts its JSON, which must already be valid.
func (t *EventType) Normalize() (err error) {
	if err := CheckEventType("name", t.Name); err != nil {
		return err
	}
	if err := checkDescription("description", t.Description); err != nil {
		return err
	}
	if t.Schema, err = compactCatalogJSON("schema", t.Schema); err != nil {
		return err
	}
	if len(t.Schema) > 0 && !bytes.ContainsAny(t.Schema[:1], "{tf") {
		return Invalid("schema", "must be a JSON Schema: an object, true or false")
	}
	if t.Enforce && t.Schema == nil {
		return Invalid("schema", "is required with enforce")
	}
	t.Example, err = compactCatalogJSON("example", t.Example)
	return err
}

func compactCatalogJSON(field string, value []byte) ([]byte, error) {
	compact, err := CompactJSON(field, value)
	switch {
	case len(compact) > MaxCatalogJSONBytes:
		return nil, Refuse(CodeTooLarge, "is %d bytes long; the limit is %d", len(compact), MaxCatalogJSONBytes).At(field)
	case len(compact) == 0, string(compact) == "null":
		return nil, err
	}
	return compact, nil
}
