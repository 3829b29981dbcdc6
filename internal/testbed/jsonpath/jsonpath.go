// Package jsonpath picks values out of JSON for tests. It is apart from testbed, which brings the whole server with it.
package jsonpath

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
)

// Field returns what a path such as data.0.id leads to. In a list, # is its length and * is every item, with spaces between.
func Field(value json.RawMessage, path string) string {
	var text string
	var list []json.RawMessage
	var object map[string]json.RawMessage
	step, rest, _ := strings.Cut(path, ".")
	switch {
	case path == "" && json.Unmarshal(value, &text) == nil && value[0] == '"':
		return text
	case path == "":
		return string(bytes.TrimSpace(value))
	case json.Unmarshal(value, &list) != nil:
		_ = json.Unmarshal(value, &object) // anything else has no fields
		return Field(object[step], rest)
	case step == "#":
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
