package schema

import (
	"bytes"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
)

// WithDraft adds a "$schema" for draft 7 to a schema that has no "$schema" and is valid only in draft 7. It returns any
// other schema unchanged. The text must be valid, compact JSON, or nil.
func WithDraft(text []byte) []byte {
	if !bytes.HasPrefix(text, []byte("{")) || !impliesDraft7(strictjson.Tree(text)) {
		return text
	}
	return slices.Concat([]byte(`{"$schema":"http://json-schema.org/draft-07/schema#",`), text[1:])
}

// impliesDraft7 reports whether a schema names no draft, but uses syntax that drafts after 7 forbid. Schema generators
// write such schemas. It returns false if the schema also has a keyword of a later draft, because draft 7 would ignore
// that keyword.
func impliesDraft7(root any) bool {
	object, _ := root.(map[string]any)
	if object["$schema"] != nil {
		return false
	}

	hasOldForm := false
	hasLaterKeyword := false
	walk(root, func(keyword string, value any) {
		if isOldForm(keyword, value) {
			hasOldForm = true
		}
		if slices.Contains(laterKeywords, keyword) {
			hasLaterKeyword = true
		}
	})
	return hasOldForm && !hasLaterKeyword
}

// isOldForm recognises a list as the value of "items", and an "$id" that has a fragment.
func isOldForm(keyword string, value any) bool {
	switch keyword {
	case "items":
		_, isList := value.([]any)
		return isList
	case "$id":
		id, _ := value.(string)
		_, fragment, _ := strings.Cut(id, "#")
		return fragment != ""
	}
	return false
}

// laterKeywords came after draft 7, and affect which data is valid.
var laterKeywords = []string{
	"prefixItems", "unevaluatedItems", "unevaluatedProperties", "dependentRequired", "dependentSchemas",
	"minContains", "maxContains", "$anchor", "$dynamicRef", "$recursiveRef",
}

// walk visits each keyword of a schema, or of a list of schemas, and of the schemas inside them.
func walk(schema any, visit func(keyword string, value any)) {
	list, _ := schema.([]any)
	for _, member := range list {
		walk(member, visit)
	}

	object, _ := schema.(map[string]any)
	for keyword, value := range object {
		visit(keyword, value)
		switch keyword {
		case "items", "additionalItems", "contains", "additionalProperties", "propertyNames",
			"allOf", "anyOf", "oneOf", "not", "if", "then", "else":
			walk(value, visit)
		case "properties", "patternProperties", "dependencies", "definitions", "$defs":
			byName, _ := value.(map[string]any)
			for _, member := range byName {
				walk(member, visit)
			}
		}
	}
}
