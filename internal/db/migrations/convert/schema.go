package convert

import (
	"bytes"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Schema returns a JSON Schema whose regular expressions, read as ECMA-262, match what they matched in format 2.
//
// Format 2 also accepted the syntax of RE2, such as [[:alpha:]]. Schema rewrites each "pattern" and each key of
// "patternProperties" that relied on RE2. It returns the text unchanged if there is none, or if the text is not JSON.
func Schema(text []byte) []byte {
	converted, err := convertSchema(text)
	if err != nil {
		return text
	}
	return converted
}

// member is one member of a JSON object.
type member struct {
	name  string
	value jsontext.Value
}

// convertSchema converts a schema or a list of schemas.
func convertSchema(schema jsontext.Value) (jsontext.Value, error) {
	switch schema.Kind() {
	case '{':
		return editObject(schema, convertKeyword)
	case '[':
		return editList(schema, convertSchema)
	}
	return schema, nil
}

func convertKeyword(keyword member) (member, error) {
	var err error
	switch keyword.name {
	case "const", "enum", "default", "example", "examples":
		// These hold data, in which "pattern" is an ordinary name.
	case "pattern":
		keyword.value = editString(keyword.value, convertPattern)
	case "$ref", "$dynamicRef":
		keyword.value = editString(keyword.value, convertReference)
	case "patternProperties":
		keyword.value, err = convertPatternProperties(keyword.value)
	case "properties", "$defs", "definitions", "dependencies", "dependentSchemas":
		keyword.value, err = editObject(keyword.value, convertNamedSchema)
	default:
		// An unknown keyword may hold schemas too, because a $ref can point anywhere.
		keyword.value, err = convertSchema(keyword.value)
	}
	if err != nil {
		return member{}, fmt.Errorf("convert %q: %w", keyword.name, err)
	}
	return keyword, nil
}

func convertNamedSchema(named member) (member, error) {
	schema, err := convertSchema(named.value)
	if err != nil {
		return member{}, err
	}
	return member{name: named.name, value: schema}, nil
}

func convertPatternProperties(properties jsontext.Value) (jsontext.Value, error) {
	originals := map[string]string{}
	return editObject(properties, func(property member) (member, error) {
		// Two patterns may convert to the same text. An empty group keeps their keys apart.
		pattern := convertPattern(property.name)
		for originals[pattern] != "" && originals[pattern] != property.name {
			pattern += "(?:)"
		}
		originals[pattern] = property.name
		return convertNamedSchema(member{name: pattern, value: property.value})
	})
}

var (
	unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")
	escapePointer   = strings.NewReplacer("/", "~1", "~", "~0")
)

// convertReference makes a $ref follow a key of "patternProperties" that was rewritten.
func convertReference(reference string) string {
	segments := strings.Split(reference, "/")
	for i := 1; i < len(segments); i++ {
		if segments[i-1] != "patternProperties" {
			continue
		}
		decoded, err := url.PathUnescape(segments[i])
		if err != nil {
			continue
		}
		pattern := unescapePointer.Replace(decoded)
		converted := convertPattern(pattern)
		if converted != pattern {
			segments[i] = url.PathEscape(escapePointer.Replace(converted))
		}
	}
	return strings.Join(segments, "/")
}

// The functions below edit JSON as text. They keep the order of members, and the bytes of what does not change.

func newDecoder(text jsontext.Value) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// editObject passes each member of an object through change. It returns any other value as it is.
func editObject(object jsontext.Value, change func(member) (member, error)) (jsontext.Value, error) {
	if object.Kind() != '{' {
		return object, nil
	}
	parts, err := partsOf(object)
	if err != nil {
		return nil, err
	}

	var members [][]byte
	isChanged := false
	for pair := range slices.Chunk(parts, 2) {
		before := member{name: unquote(pair[0]), value: pair[1]}
		after, err := change(before)
		if err != nil {
			return nil, err
		}

		name := pair[0]
		if after.name != before.name {
			name = quote(after.name)
		}
		members = append(members, slices.Concat(name, []byte(":"), after.value))
		isChanged = isChanged || after.name != before.name || !bytes.Equal(after.value, before.value)
	}
	if !isChanged {
		return object, nil
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), nil
}

// editList passes each item of a list through change.
func editList(list jsontext.Value, change func(jsontext.Value) (jsontext.Value, error)) (jsontext.Value, error) {
	parts, err := partsOf(list)
	if err != nil {
		return nil, err
	}

	var items [][]byte
	isChanged := false
	for _, before := range parts {
		after, err := change(before)
		if err != nil {
			return nil, err
		}
		items = append(items, after)
		isChanged = isChanged || !bytes.Equal(after, before)
	}
	if !isChanged {
		return list, nil
	}
	return slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]")), nil
}

// editString passes a string through change. It returns any other value as it is.
func editString(value jsontext.Value, change func(string) string) jsontext.Value {
	if value.Kind() != '"' {
		return value
	}
	before := unquote(value)
	after := change(before)
	if after == before {
		return value
	}
	return quote(after)
}

// partsOf returns the items of a list, or the names and values of an object in turn.
func partsOf(container jsontext.Value) ([]jsontext.Value, error) {
	decoder := newDecoder(container)
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}

	var parts []jsontext.Value
	for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		part, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		parts = append(parts, part.Clone())
	}
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	return parts, nil
}

func unquote(value jsontext.Value) string {
	text, _ := jsontext.AppendUnquote(nil, value) // The error only reports that a lone surrogate was replaced.
	return string(text)
}

func quote(text string) jsontext.Value {
	value, _ := jsontext.AppendQuote(nil, text) // The error only reports that invalid UTF-8 was replaced.
	return value
}
