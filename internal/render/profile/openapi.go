package profile

import (
	"encoding/json"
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

// OpenAPI describes a full delivery of each type, as the webhooks of an OpenAPI 3.1 document.
func (p *Profile) OpenAPI(catalog []*hook.EventType, apiVersion string) ([]byte, error) {
	document := struct {
		OpenAPI    string                 `json:"openapi"`
		Info       map[string]string      `json:"info"`
		Webhooks   map[string]webhookItem `json:"webhooks"`
		Components components             `json:"components"`
	}{"3.1.0", map[string]string{"title": "Webhooks", "version": apiVersion}, map[string]webhookItem{}, components{map[string]any{}}}
	names := make([]string, len(catalog))
	for i, entry := range catalog { // first, so that no part of a schema takes a type's name
		names[i] = document.Components.add(entry.Name, struct{}{})
	}
	for i, entry := range catalog {
		document.Webhooks[entry.Name] = p.describe(entry, names[i], apiVersion)
		document.Components.embed(names[i], entry.Schema)
	}
	return json.Marshal(document)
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
