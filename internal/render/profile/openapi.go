package profile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// shape is as much of JSON Schema as describes a body.
type shape struct {
	Ref        string           `json:"$ref,omitempty"`
	Type       []string         `json:"type,omitempty"`
	Properties map[string]shape `json:"properties,omitempty"`
	Required   []string         `json:"required,omitempty"`
}

type webhookItem struct {
	Post struct {
		OperationID string      `json:"operationId"`
		Description string      `json:"description,omitempty"`
		Parameters  []parameter `json:"parameters"`
		RequestBody struct {
			Required bool                 `json:"required"`
			Content  map[string]mediaType `json:"content"`
		} `json:"requestBody"`
		Responses json.RawMessage `json:"responses"`
	} `json:"post"`
}

type parameter struct {
	Name   string `json:"name"`
	In     string `json:"in"`
	Schema shape  `json:"schema"`
}

type mediaType struct {
	Schema  shape           `json:"schema"`
	Example json.RawMessage `json:"example,omitempty"`
}

// OpenAPI describes a full delivery of each type, as the webhooks of an OpenAPI 3.1 document. The document is made
// in pieces, since a catalog may be large: AddWebhook for each type, BeginSchemas, AddSchemas for each type, and End.
// Only the names of the components, and what has been added since the last Flush, are held in memory.
type OpenAPI struct {
	profile    *Profile
	apiVersion string
	components components
	// componentOf has the name of each type's schema.
	componentOf map[string]string

	unflushed bytes.Buffer
	// hasMembers says that the section being written needs a comma before its next member.
	hasMembers bool
}

// NewOpenAPI begins the document for some types.
func (p *Profile) NewOpenAPI(types []string, apiVersion string) *OpenAPI {
	document := &OpenAPI{
		profile: p, apiVersion: apiVersion, componentOf: make(map[string]string, len(types)),
		components: components{taken: map[string]bool{}},
	}
	for _, name := range types { // first, so that no part of a schema takes a type's name
		document.componentOf[name] = document.components.reserve(name)
	}
	version, _ := json.Marshal(apiVersion) // which is a string
	fmt.Fprintf(&document.unflushed, `{"openapi":"3.1.0","info":{"title":"Webhooks","version":%s},"webhooks":{`, version)
	return document
}

// AddWebhook describes the delivery of one type.
func (d *OpenAPI) AddWebhook(entry *hook.EventType) error {
	return d.addMember(entry.Name, d.profile.describe(entry, d.componentOf[entry.Name], d.apiVersion))
}

// BeginSchemas ends the webhooks.
func (d *OpenAPI) BeginSchemas() {
	d.unflushed.WriteString(`},"components":{"schemas":{`)
	d.hasMembers = false
}

// AddSchemas adds a type's schema, which may be nil, and whatever that refers to.
func (d *OpenAPI) AddSchemas(eventType string, schema []byte) error {
	schemas := d.components.embed(d.componentOf[eventType], schema)
	for _, name := range slices.Sorted(maps.Keys(schemas)) {
		if err := d.addMember(name, schemas[name]); err != nil {
			return err
		}
	}
	return nil
}

// End completes the document.
func (d *OpenAPI) End() { d.unflushed.WriteString("}}}\n") }

// Flush writes what has been added since the last call.
func (d *OpenAPI) Flush(w io.Writer) error {
	_, err := d.unflushed.WriteTo(w)
	return err
}

func (d *OpenAPI) addMember(name string, value any) error {
	object, err := json.Marshal(map[string]any{name: value})
	if err != nil {
		return fmt.Errorf("encode %s: %w", name, err)
	}
	if d.hasMembers {
		d.unflushed.WriteByte(',')
	}
	d.hasMembers = true
	d.unflushed.Write(object[1 : len(object)-1]) // without its braces
	return nil
}

func (p *Profile) describe(entry *hook.EventType, component, apiVersion string) (item webhookItem) {
	body := mediaType{Schema: p.body.shape(shape{Ref: componentPrefix + component})}
	if sample := Sample(""); entry.Example != nil {
		sample.Event.Type, sample.Event.Data, sample.Event.APIVersion = entry.Name, entry.Example, apiVersion
		body.Example = p.Body(sample).Bytes()
	}
	names := p.SignatureHeaders()
	for _, header := range p.headers[1:] { // after the User-Agent
		names = append(names, header.name)
	}
	post := &item.Post
	for _, name := range names {
		post.Parameters = append(post.Parameters, parameter{Name: name, In: "header", Schema: shape{Type: []string{"string"}}})
	}
	post.OperationID, post.Description, post.Responses = entry.Name, entry.Description, []byte(`{"2XX":{"description":"The delivery was taken."}}`)
	post.RequestBody.Required, post.RequestBody.Content = true, map[string]mediaType{p.ContentType(Sample("")): body}
	return item
}

func (f *field) shape(data shape) shape {
	switch {
	case f.source == "data":
		return data
	case f.write == nil:
		object := shape{Type: []string{"object"}, Properties: map[string]shape{}}
		for _, member := range f.members {
			object.Properties[member.name], object.Required = member.shape(data), append(object.Required, member.name)
		}
		return object
	}
	// A sample shows the type, since only an object may be missing.
	kind, known := map[byte]string{'"': "string", '{': "object", '[': "array", 't': "boolean", 'f': "boolean", 'n': "null"}[f.write(nil, Sample(""))[0]]
	if !known {
		kind = "number"
	}
	single := shape{Type: []string{kind}}
	if strings.HasPrefix(f.source, "object") || f.source == "org_external_id" {
		single.Type = append(single.Type, "null")
	}
	return single
}
