// Package jsonpath picks values out of JSON for tests. It is apart from testbed, which brings the whole server with it.
package jsonpath

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
)

// Field returns the value at a path such as data.0.id, or "" if there is none.
// In a list, # gives the length, and * gives every item with spaces between.
func Field(value json.RawMessage, path string) string {
	if path == "" {
		return asText(value)
	}

	step, rest, _ := strings.Cut(path, ".")
	var list []json.RawMessage
	if err := json.Unmarshal(value, &list); err == nil {
		return fieldOfList(list, step, rest)
	}
	var object map[string]json.RawMessage
	_ = json.Unmarshal(value, &object) // Any other value has no fields.
	return Field(object[step], rest)
}

func fieldOfList(list []json.RawMessage, step, rest string) string {
	if step == "#" {
		return strconv.Itoa(len(list))
	}
	var found []string
	for i, item := range list {
		if step == "*" || step == strconv.Itoa(i) {
			found = append(found, cmp.Or(Field(item, rest), "-"))
		}
	}
	return strings.Join(found, " ")
}

// asText returns the text of a string, and any other value as JSON.
func asText(value json.RawMessage) string {
	var text string
	if err := json.Unmarshal(value, &text); err == nil && value[0] == '"' {
		return text
	}
	return string(bytes.TrimSpace(value))
}
