package rest

import (
	"bytes"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Clearable is a field of a PATCH for which null, unlike absence, sets the zero value.
type Clearable[Value any] struct {
	// Given is nil if the field was absent.
	Given  *Value
	isNull bool
}

// Null is for an answer, in which a Clearable tells a field that is null from one that is left out.
func Null[Value any]() Clearable[Value] { return Clearable[Value]{isNull: true} }

// IsNull tells null from a value that is given and empty.
func (c Clearable[Value]) IsNull() bool { return c.isNull }

// MarshalJSON writes null where nothing is given.
func (c Clearable[Value]) MarshalJSON() ([]byte, error) {
	var text bytes.Buffer
	err := Encode(&text, c.Given)
	return text.Bytes(), err
}

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (c *Clearable[Value]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	c.Given = new(Value)
	c.isNull = decoder.PeekKind() == 'n'
	return json.UnmarshalDecode(decoder, c.Given)
}

// Schema implements [huma.SchemaProvider].
func (Clearable[Value]) Schema(registry huma.Registry) *huma.Schema {
	schema := registry.Schema(reflect.TypeFor[Value](), true, "")
	if schema.Ref != "" {
		return &huma.Schema{OneOf: []*huma.Schema{schema, {Type: "null"}}}
	}
	schema.Nullable = true
	return schema
}

// JSON is any JSON value, kept as its bytes.
type JSON []byte

// UnmarshalJSON implements [json.Unmarshaler].
func (j *JSON) UnmarshalJSON(text []byte) error {
	*j = append(JSON(nil), text...)
	return nil
}

// MarshalJSON implements [json.Marshaler].
func (j JSON) MarshalJSON() ([]byte, error) {
	if len(j) == 0 {
		return []byte("null"), nil
	}
	return j, nil
}

// Schema implements [huma.SchemaProvider].
func (JSON) Schema(huma.Registry) *huma.Schema { return &huma.Schema{} }

// OrNull returns nil, which is sent as null, for a zero value.
func OrNull[Value comparable](value Value) *Value {
	var zero Value
	if value == zero {
		return nil
	}
	return &value
}

// Time returns a time as answers show it: in UTC, to the microsecond, and nil if it is zero.
func Time(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC().Truncate(time.Microsecond))
}

// Strings converts a list of words, giving an empty list rather than null for none.
func Strings[Word ~string](words []Word) []string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return texts
}

// Map gives an empty object rather than null for none.
func Map[Texts ~map[string]string](texts Texts) Texts {
	if texts == nil {
		return Texts{}
	}
	return texts
}
