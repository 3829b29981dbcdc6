package profile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const componentPrefix = "#/components/schemas/"

// componentNames is the set of names that the schemas in an OpenAPI document have taken.
type componentNames map[string]bool

var notInComponentName = regexp.MustCompile(`[^\w.-]+`)

// reserve returns a unique, valid component name that is based on the wanted name, and marks it as taken.
func (taken componentNames) reserve(wanted string) string {
	name := notInComponentName.ReplaceAllString(wanted, "_")
	for taken[name] {
		name += "_"
	}
	taken[name] = true
	return name
}

// componentsOf converts a JSON Schema to OpenAPI components, keyed by name. The caller must have reserved the given
// name, which the root schema gets. The text may be nil.
//
// Each part of the schema that is referred to becomes a component too.
// Code generators follow a reference to a component, but not a reference to an $id, an $anchor or $defs.
func componentsOf(name string, text []byte, names componentNames) (map[string]any, error) {
	if text == nil {
		return map[string]any{name: struct{}{}}, nil
	}

	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var decoded any
	if err := decoder.Decode(&decoded); err != nil {
		return nil, fmt.Errorf("read the schema of %s: %w", name, err)
	}

	// A schema may also be true or false. The root is then nil, and refers to nothing.
	root, _ := decoded.(map[string]any)
	dialect, _ := root["$schema"].(string)
	index := indexSchema(root, dialect)
	if len(index.references) == 0 {
		return map[string]any{name: json.RawMessage(text)}, nil
	}

	components := map[string]any{name: root}
	index.root().component = name
	for _, reference := range index.references {
		target := index.parts[reference.target]
		if target == nil {
			continue // The reference is to one of JSON Schema's own meta-schemas.
		}
		if target.component == "" {
			target.component = names.reserve(name + "." + target.key)
			components[target.component] = target.schema
			inheritDialect(target.schema, dialect)
		}
		delete(reference.holder, reference.keyword)
		reference.holder["$ref"] = componentPrefix + target.component
	}
	return components, nil
}

// inheritDialect sets "$schema" on a subschema that becomes a separate component, so that its meaning stays the same.
func inheritDialect(part any, dialect string) {
	object, isObject := part.(map[string]any)
	if isObject && dialect != "" && object["$schema"] == nil {
		object["$schema"] = dialect
	}
}

// schemaIndex has the parts of a schema, and the references between them.
type schemaIndex struct {
	// idKeyword is "$id", or "id" in draft 4.
	idKeyword string
	// parts maps addresses to subschemas. A subschema has one address for each enclosing $id.
	parts      map[string]*schemaPart
	references []schemaReference
}

type schemaPart struct {
	schema any
	// key is the keyword or the name under which the part is found.
	key string
	// component is the name of the part's component, once it has one.
	component string
}

type schemaReference struct {
	// holder is the object that contains the reference, and keyword is the reference's key in it, such as "$ref".
	holder  map[string]any
	keyword string
	// target is the address that the reference points to.
	target string
}

// rootURL is the base for the addresses in a schema that has no $id.
var rootURL = &url.URL{Scheme: "arauto", Path: "/schema"}

// indexSchema builds the index of a schema. It also removes the keywords that only define reference targets, such as
// $id and $defs.
func indexSchema(root map[string]any, dialect string) *schemaIndex {
	index := &schemaIndex{idKeyword: "$id", parts: map[string]*schemaPart{}}
	if strings.Contains(dialect, "draft-04") {
		index.idKeyword = "id"
	}
	index.add(root, "", rootURL, []string{addressOf(rootURL)})
	return index
}

func (x *schemaIndex) root() *schemaPart {
	return x.parts[addressOf(rootURL)]
}

// add indexes a part and all the parts inside it. The base is the URL of the nearest $id above the part.
func (x *schemaIndex) add(schema any, key string, base *url.URL, addresses []string) {
	part := &schemaPart{schema: schema, key: key}
	object, _ := schema.(map[string]any)

	id := resolveURL(base, "", object[x.idKeyword])
	if id != nil {
		base = id
		addresses = append(addresses, addressOf(id))
		delete(object, x.idKeyword)
	}
	for _, address := range addresses {
		if x.parts[address] == nil {
			x.parts[address] = part
		}
	}

	items, _ := schema.([]any)
	for i, item := range items {
		position := strconv.Itoa(i)
		x.add(item, key+position, base, addressesBelow(addresses, position))
	}
	for _, keyword := range slices.Sorted(maps.Keys(object)) {
		x.addKeyword(part, keyword, base, addressesBelow(addresses, keyword))
	}
}

// addKeyword indexes one keyword of a part that is an object. The addresses are those of the keyword's value.
func (x *schemaIndex) addKeyword(part *schemaPart, keyword string, base *url.URL, addresses []string) {
	object := part.schema.(map[string]any)
	value := object[keyword]

	switch keyword {
	case "const", "enum", "default", "example", "examples":
		// These hold data, in which $ref means nothing.
	case "$anchor", "$dynamicAnchor", "$recursiveAnchor":
		anchor := resolveURL(base, "#", value)
		if anchor != nil {
			x.parts[addressOf(anchor)] = part
		}
		delete(object, keyword)
	case "$ref", "$dynamicRef", "$recursiveRef":
		target := resolveURL(base, "", value)
		if target != nil {
			reference := schemaReference{holder: object, keyword: keyword, target: addressOf(target)}
			x.references = append(x.references, reference)
		}
	case "properties", "patternProperties", "dependentSchemas", "dependencies":
		x.addNamed(value, base, addresses)
	case "$defs", "definitions":
		x.addNamed(value, base, addresses)
		delete(object, keyword)
	default:
		x.add(value, keyword, base, addresses)
	}
}

// addNamed indexes the schemas in an object whose keys are names and not keywords.
func (x *schemaIndex) addNamed(value any, base *url.URL, addresses []string) {
	schemas, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(schemas)) {
		x.add(schemas[name], name, base, addressesBelow(addresses, name))
	}
}

// resolveURL resolves the prefix and the value against the base. It returns nil unless that makes a valid URL.
func resolveURL(base *url.URL, prefix string, value any) *url.URL {
	text, isText := value.(string)
	if !isText {
		return nil
	}
	resolved, err := base.Parse(prefix + text)
	if err != nil {
		return nil
	}
	return resolved
}

// addressOf returns a canonical form of a URL, for use as a map key.
func addressOf(u *url.URL) string {
	return u.Scheme + ":" + u.Opaque + u.Host + u.Path + "?" + u.RawQuery + "#" + u.Fragment
}

var escapePointer = strings.NewReplacer("~", "~0", "/", "~1")

// addressesBelow adds a key to the JSON pointer at the end of each address.
func addressesBelow(addresses []string, key string) []string {
	below := make([]string, len(addresses))
	for i, address := range addresses {
		below[i] = address + "/" + escapePointer.Replace(key)
	}
	return below
}
