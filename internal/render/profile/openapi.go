package profile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// OpenAPI writes an OpenAPI 3.1 document whose "webhooks" describe a full delivery of each event type.
//
// A catalog may be large, so the document is made in pieces. Call AddWebhook for each type, then BeginSchemas, then
// AddSchemas for each type, and then End. Call Flush at any time, and once more after End. Only the names
// of the components, and what has been added since the last Flush, are kept in memory.
type OpenAPI struct {
	profile    *Profile
	apiVersion string
	names      componentNames
	// componentOf has the name of each event type's schema.
	componentOf map[string]string

	unflushed bytes.Buffer
	// needsComma is true if the section that is being written already has a member.
	needsComma bool
}

// NewOpenAPI begins the document for the given event types.
func (p *Profile) NewOpenAPI(types []string, apiVersion string) *OpenAPI {
	d := &OpenAPI{
		profile:     p,
		apiVersion:  apiVersion,
		names:       componentNames{},
		componentOf: make(map[string]string, len(types)),
	}

	// The types get their names first, so that no part of a schema takes the name of a type.
	for _, eventType := range types {
		d.componentOf[eventType] = d.names.reserve(eventType)
	}

	version, _ := json.Marshal(apiVersion) // A string always encodes.
	fmt.Fprintf(&d.unflushed, `{"openapi":"3.1.0","info":{"title":"Webhooks","version":%s},"webhooks":{`, version)
	return d
}

// AddWebhook describes the delivery of one event type.
func (d *OpenAPI) AddWebhook(entry *hook.EventType) error {
	post := d.profile.operationFor(entry, d.componentOf[entry.Name], d.apiVersion)
	return d.addMember(entry.Name, pathItem{Post: post})
}

// BeginSchemas ends the webhooks, and begins the schemas.
func (d *OpenAPI) BeginSchemas() {
	d.unflushed.WriteString(`},"components":{"schemas":{`)
	d.needsComma = false
}

// AddSchemas adds an event type's schema, which may be nil, and each part of it that is referred to.
func (d *OpenAPI) AddSchemas(eventType string, schema []byte) error {
	components, err := componentsOf(d.componentOf[eventType], schema, d.names)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(components)) {
		if err := d.addMember(name, components[name]); err != nil {
			return err
		}
	}
	return nil
}

// End completes the document.
func (d *OpenAPI) End() {
	d.unflushed.WriteString("}}}\n")
}

// Flush writes the buffered part of the document to w.
func (d *OpenAPI) Flush(w io.Writer) error {
	_, err := d.unflushed.WriteTo(w)
	return err
}

func (d *OpenAPI) addMember(name string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode %s: %w", name, err)
	}
	key, _ := json.Marshal(name) // A string always encodes.

	if d.needsComma {
		d.unflushed.WriteByte(',')
	}
	d.needsComma = true

	d.unflushed.Write(key)
	d.unflushed.WriteByte(':')
	d.unflushed.Write(encoded)
	return nil
}
