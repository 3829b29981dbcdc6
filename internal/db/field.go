package db

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// Field converts between a field of a struct and its column.
type Field interface {
	sql.Scanner
	driver.Valuer
}

// Micros converts a time to its stored form: microseconds since 1970, or 0 for the zero time.
func Micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

// Time stores a time that may be unset.
func Time(t *time.Time) Field { return (*timeField)(t) }

type timeField time.Time

func (f *timeField) Value() (driver.Value, error) { return Micros(time.Time(*f)), nil }

func (f *timeField) Scan(stored any) error {
	if stored == nil || stored == int64(0) {
		*f = timeField{}
		return nil
	}
	return (*instantField)(f).Scan(stored)
}

// Instant stores a time that is always set, and so may be the start of 1970 itself.
func Instant(t *time.Time) Field { return (*instantField)(t) }

type instantField time.Time

func (f *instantField) Value() (driver.Value, error) { return time.Time(*f).UnixMicro(), nil }

func (f *instantField) Scan(stored any) error {
	micros, ok := stored.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", stored)
	}
	*f = instantField(time.UnixMicro(micros).UTC())
	return nil
}

// Optional stores a number that few rows have. Zero is stored as NULL, which takes no room.
func Optional(number *int64) Field { return (*optionalField)(number) }

type optionalField int64

func (f *optionalField) Value() (driver.Value, error) {
	if *f == 0 {
		return (*int64)(nil), nil
	}
	return new(int64(*f)), nil
}

func (f *optionalField) Scan(stored any) error {
	number, isNumber := stored.(int64)
	if stored != nil && !isNumber {
		return fmt.Errorf("a number is stored as %T", stored)
	}
	*f = optionalField(number)
	return nil
}

// OptionalTime is [Optional] for a time.
func OptionalTime(t *time.Time) Field { return optionalTimeField{(*timeField)(t)} }

type optionalTimeField struct{ *timeField }

func (f optionalTimeField) Value() (driver.Value, error) {
	micros := Micros(time.Time(*f.timeField))
	return Optional(&micros).Value()
}

// Lines stores a list of words, one on each line.
func Lines[List ~[]Word, Word ~string](list *List) Field { return linesField[List, Word]{list} }

type linesField[List ~[]Word, Word ~string] struct{ list *List }

func (f linesField[List, Word]) Value() (driver.Value, error) {
	var text strings.Builder
	for _, word := range *f.list {
		text.WriteString(string(word) + "\n")
	}
	return text.String(), nil
}

func (f linesField[List, Word]) Scan(stored any) error {
	text, ok := stored.(string)
	if !ok {
		return fmt.Errorf("a list is stored as %T", stored)
	}
	*f.list = List{}
	for line := range strings.Lines(text) {
		*f.list = append(*f.list, Word(strings.TrimSuffix(line, "\n")))
	}
	return nil
}

// JSON stores a value as JSON, or as NULL if the caller says that it is empty.
func JSON[Value any](value *Value, isEmpty bool) Field {
	if isEmpty {
		return emptyJSONField[Value]{value}
	}
	return jsonField[Value]{value}
}

// JSONMap stores a map as JSON, and an empty map as NULL.
func JSONMap[Map ~map[string]Value, Value any](value *Map) Field {
	return JSON(value, len(*value) == 0)
}

type jsonField[Value any] struct{ value *Value }

func (f jsonField[Value]) Value() (driver.Value, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // JSON inside the value must come back as it was written.
	if err := encoder.Encode(f.value); err != nil {
		return nil, err
	}
	return text.Bytes(), nil
}

func (f jsonField[Value]) Scan(stored any) error {
	text, _ := stored.([]byte)
	if len(text) == 0 {
		return nil
	}
	return json.Unmarshal(text, f.value)
}

// emptyJSONField stores NULL. It is a separate type, and not a flag in jsonField, so that each type is a single
// pointer and fits in an interface without an allocation.
type emptyJSONField[Value any] jsonField[Value]

func (emptyJSONField[Value]) Value() (driver.Value, error) { return []byte(nil), nil }

func (f emptyJSONField[Value]) Scan(stored any) error { return jsonField[Value](f).Scan(stored) }
