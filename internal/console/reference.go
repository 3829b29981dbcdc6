package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

type operation struct {
	*huma.Operation
	Status                 string
	Inputs, Body, Returned []property
}

type property struct {
	Name, Type, Description string
	Required                bool
}

// showReference lays the OpenAPI document out by tag. Like the document, it needs no session.
func showReference(v *visit) error {
	if caller, err := v.Sessions.Resume(v.ctx, v.cookie(sessionCookie), v.peer()); err == nil {
		v.caller, v.token = caller, v.cookie(sessionCookie)
	}
	byTag := map[string][]operation{}
	for _, path := range slices.Sorted(maps.Keys(v.Document.Paths)) {
		item := v.Document.Paths[path]
		for _, described := range []*huma.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
			if described != nil {
				byTag[described.Tags[0]] = append(byTag[described.Tags[0]], v.describe(described))
			}
		}
	}
	return v.render("reference", struct {
		ByTag     map[string][]operation
		PublicURL string
	}{byTag, v.PublicURL})
}

func (v *visit) describe(described *huma.Operation) operation {
	shown := operation{Operation: described, Status: strconv.Itoa(described.DefaultStatus)}
	for _, param := range described.Parameters {
		shown.Inputs = append(shown.Inputs, property{param.Name, param.In, cmp.Or(param.Description, param.Schema.Description), param.Required})
	}
	if described.RequestBody != nil {
		shown.Body = v.properties("", described.RequestBody.Content["application/json"].Schema)
	}
	if answer := described.Responses[shown.Status].Content["application/json"]; answer != nil {
		shown.Returned = v.properties("", answer.Schema)
	}
	return shown
}

// properties flattens a schema into names such as data[].attempts[].number.
func (v *visit) properties(prefix string, schema *huma.Schema) (flat []property) {
	if schema.Ref != "" {
		schema = v.Document.Components.Schemas.SchemaFromRef(schema.Ref)
	}
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		member := schema.Properties[name]
		kind := cmp.Or(member.Format, member.Type, "JSON")
		if member.Enum != nil {
			kind = strings.ReplaceAll(strings.Trim(fmt.Sprint(member.Enum), "[]"), " ", " | ")
		}
		flat = append(flat, property{prefix + name, kind, member.Description, slices.Contains(schema.Required, name)})
		if member.Items != nil {
			name, member = name+"[]", member.Items
		}
		flat = append(flat, v.properties(prefix+name+".", member)...)
	}
	return flat
}
