// Package jsonpath extracts values from JSON for tests. It is separate from package testbed, which imports the whole
// server.
package jsonpath

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
)

// Field returns the value at a path such as "data.0.id", or "" if there is none. A string is returned without quotes,
// and any other value as JSON. In a list, the step "#" gives the length. The step "*" gives the values of all items,
// separated by spaces, with "-" for an absent value.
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
