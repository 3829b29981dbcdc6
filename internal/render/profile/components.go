package profile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const componentPrefix = "#/components/schemas/"

// components are the names of the schemas in an OpenAPI document.
type components struct {
	taken map[string]bool
}

var notInComponentName = regexp.MustCompile(`[^\w.-]+`)

// reserve returns the name that a schema gets: the nearest to wanted that OpenAPI allows and that is free.
func (c components) reserve(wanted string) string {
	name := notInComponentName.ReplaceAllString(wanted, "_")
	for c.taken[name] {
		name += "_"
	}
	c.taken[name] = true
	return name
}

// embed returns the components for a JSON Schema whose name is reserved. Whatever it refers to becomes a component too,
// because code generators follow a reference to a component, and not $id, $anchor or $defs.
func (c components) embed(name string, text []byte) map[string]any {
	if text == nil {
		return map[string]any{name: struct{}{}}
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var root map[string]any
	_ = decoder.Decode(&root) // it is valid, and true or false refers to nothing
	dialect, _ := root["$schema"].(string)
	found := &outline{idKeyword: "$id", parts: map[string]*subschema{}}
	if strings.Contains(dialect, "draft-04") {
		found.idKeyword = "id"
	}
	base := &url.URL{Scheme: "arauto", Path: "/schema"}
	found.walk(root, "", base, []string{address(base)})
	if len(found.references) == 0 {
		return map[string]any{name: json.RawMessage(text)}
	}
	schemas := map[string]any{name: root}
	found.parts[address(base)].component = name
	for _, reference := range found.references {
		target := found.parts[reference.to]
		if target == nil { // one of JSON Schema's own
			continue
		}
		if target.component == "" {
			target.component = c.reserve(name + "." + target.key)
			schemas[target.component] = target.schema
			if object, ok := target.schema.(map[string]any); ok && dialect != "" && object["$schema"] == nil {
				object["$schema"] = dialect
			}
		}
		delete(reference.from, reference.keyword)
		reference.from["$ref"] = componentPrefix + target.component
	}
	return schemas
}

// outline is the parts of a schema, under each address that they have, and the references between them.
type outline struct {
	idKeyword  string
	parts      map[string]*subschema
	references []reference
}

type subschema struct {
	schema         any
	key, component string
}

type reference struct {
	from        map[string]any
	keyword, to string
}

// address spells a URL in one way only.
func address(of *url.URL) string {
	return of.Scheme + ":" + of.Opaque + of.Host + of.Path + "?" + of.RawQuery + "#" + of.Fragment
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func below(addresses []string, key string) (deeper []string) {
	for _, above := range addresses {
		deeper = append(deeper, above+"/"+pointerEscapes.Replace(key))
	}
	return deeper
}

// walk notes a schema and all within it, and takes out the keywords that only serve to be referred to.
func (o *outline) walk(schema any, key string, base *url.URL, addresses []string) {
	here := &subschema{schema: schema, key: key}
	object, _ := schema.(map[string]any)
	resolve := func(keyword, prefix string) (*url.URL, bool) {
		text, given := object[keyword].(string)
		resolved, err := base.Parse(prefix + text)
		return resolved, given && err == nil
	}
	if id, ok := resolve(o.idKeyword, ""); ok {
		base, addresses = id, append(addresses, address(id))
		delete(object, o.idKeyword)
	}
	for _, at := range addresses {
		o.parts[at] = cmp.Or(o.parts[at], here)
	}
	if list, ok := schema.([]any); ok {
		for i, item := range list {
			o.walk(item, key+strconv.Itoa(i), base, below(addresses, strconv.Itoa(i)))
		}
	}
	for _, keyword := range slices.Sorted(maps.Keys(object)) {
		switch keyword {
		case "const", "enum", "default", "example", "examples": // data, in which $ref means nothing
		case "$anchor", "$dynamicAnchor", "$recursiveAnchor":
			if anchor, ok := resolve(keyword, "#"); ok {
				o.parts[address(anchor)] = here
			}
			delete(object, keyword)
		case "$ref", "$dynamicRef", "$recursiveRef":
			if target, ok := resolve(keyword, ""); ok {
				o.references = append(o.references, reference{object, keyword, address(target)})
			}
		case "properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions": // their keys are no keywords
			members, _ := object[keyword].(map[string]any)
			for _, name := range slices.Sorted(maps.Keys(members)) {
				o.walk(members[name], name, base, below(below(addresses, keyword), name))
			}
			if keyword == "$defs" || keyword == "definitions" {
				delete(object, keyword)
			}
		default:
			o.walk(object[keyword], keyword, base, below(addresses, keyword))
		}
	}
}
