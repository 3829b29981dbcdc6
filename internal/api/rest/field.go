package rest

import (
	"bytes"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Clearable is a JSON field for which null and absent mean different things.
// In a PATCH, null resets the setting to its zero value, and an absent field leaves the setting as it is.
type Clearable[Value any] struct {
	// Given is nil if the field was absent. If the field was null, Given points to the zero value.
	Given  *Value
	isNull bool
}

// Null returns a field that a response shows as null, even if its tag says omitzero.
func Null[Value any]() Clearable[Value] { return Clearable[Value]{isNull: true} }

// IsNull reports whether the field was null, as opposed to an empty value such as "" or {}.
func (c Clearable[Value]) IsNull() bool { return c.isNull }

// MarshalJSON implements [json.Marshaler]. It writes null if Given is nil.
func (c Clearable[Value]) MarshalJSON() ([]byte, error) {
	return Marshal(c.Given)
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

// Marshal returns the JSON that [Encode] would write.
func Marshal[Value any](value Value) ([]byte, error) {
	var text bytes.Buffer
	if err := Encode(&text, value); err != nil {
		return nil, err
	}
	return text.Bytes(), nil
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

// OrNull returns a pointer to value, or nil for the zero value. A response shows nil as null.
func OrNull[Value comparable](value Value) *Value {
	var zero Value
	if value == zero {
		return nil
	}
	return &value
}

// ValueOr returns the value of an optional field of a request, or fallback if the field is absent.
func ValueOr[Value any](given *Value, fallback Value) Value {
	if given == nil {
		return fallback
	}
	return *given
}

// Time returns a time as responses show it: in UTC, to the microsecond. It returns nil for the zero time.
func Time(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC().Truncate(time.Microsecond))
}

// Strings converts a list to plain strings. The result is never nil, so a response shows [] and not null.
func Strings[Word ~string](words []Word) []string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return texts
}

// Map returns texts, or an empty map if texts is nil, so that a response shows {} and not null.
func Map[Texts ~map[string]string](texts Texts) Texts {
	if texts == nil {
		return Texts{}
	}
	return texts
}

// Period converts the optional fields since and until of a request's body.
// A time that is given never becomes the zero time, which in a period would mean that there is no limit.
func Period(since, until *time.Time) hook.Period {
	var period hook.Period
	if since != nil {
		period.Since = hook.Latest(hook.AtOnce, *since)
	}
	if until != nil {
		period.Until = hook.Latest(hook.AtOnce, *until)
	}
	return period
}
