package schema

import (
	"bytes"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
)

// WithDraft returns a schema with its "$schema" filled in if it has none and can only mean draft 7.
// The text must be valid, compact JSON, or nil.
func WithDraft(text []byte) []byte {
	if !bytes.HasPrefix(text, []byte("{")) || !impliesDraft7(strictjson.Tree(text)) {
		return text
	}
	return slices.Concat([]byte(`{"$schema":"http://json-schema.org/draft-07/schema#",`), text[1:])
}

// impliesDraft7 reports whether a schema names no draft, and has a form that later drafts forbid. Generators write such
// schemas, and Svix accepts them. One that also has a later draft's keyword is not draft 7, which would ignore that keyword.
func impliesDraft7(root any) bool {
	if object, _ := root.(map[string]any); object["$schema"] != nil {
		return false
	}
	hasOldForm, hasLaterKeyword := false, false
	walk(root, func(keyword string, value any) {
		_, isList := value.([]any)
		text, _ := value.(string)
		_, fragment, _ := strings.Cut(text, "#")
		if keyword == "items" && isList || keyword == "$id" && fragment != "" {
			hasOldForm = true
		}
		if slices.Contains(laterKeywords, keyword) {
			hasLaterKeyword = true
		}
	})
	return hasOldForm && !hasLaterKeyword
}

// laterKeywords came after draft 7, and bear on what is valid.
var laterKeywords = []string{
	"prefixItems", "unevaluatedItems", "unevaluatedProperties", "dependentRequired", "dependentSchemas",
	"minContains", "maxContains", "$anchor", "$dynamicRef", "$recursiveRef",
}

// walk visits each keyword of a schema and of the schemas inside it.
func walk(schema any, visit func(keyword string, value any)) {
	if list, isList := schema.([]any); isList {
		for _, member := range list {
			walk(member, visit)
		}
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
