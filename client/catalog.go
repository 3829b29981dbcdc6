package client

import (
	"context"
	"encoding/json"
	"iter"
	"math"
	"net/http"
	"net/url"
	"time"
)

// EventType is an entry of the catalog.
type EventType struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
	Example     json.RawMessage `json:"example"`
	Enforce     bool            `json:"enforce"`
	Archived    bool            `json:"archived,omitzero"`
	Deprecated  bool            `json:"deprecated,omitzero"`
	Group       string          `json:"group,omitzero"`
	// Versions are by API version.
	Versions  map[string]TypeVersion `json:"versions,omitzero"`
	UpdatedAt time.Time              `json:"updated_at"`
}

// EventTypeEntry is what the catalog says of a type.
type EventTypeEntry struct {
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema,omitzero"`
	Example     json.RawMessage `json:"example,omitzero"`
	// Enforce refuses to publish an event whose data breaks Schema.
	Enforce    bool   `json:"enforce,omitzero"`
	Archived   bool   `json:"archived,omitzero"`
	Deprecated bool   `json:"deprecated,omitzero"`
	Group      string `json:"group,omitzero"`
	// Versions are by API version.
	Versions map[string]TypeVersion `json:"versions,omitzero"`
}

// TypeVersion describes a type's data in one API version.
type TypeVersion struct {
	Schema  json.RawMessage `json:"schema,omitzero"`
	Example json.RawMessage `json:"example,omitzero"`
}

func eventTypePath(name string) string { return "/event-types/" + url.PathEscape(name) }

// EventTypeChange changes an entry. What is nil stays as it is, and the JSON null removes a schema, an example or versions.
type EventTypeChange struct {
	Description *string         `json:"description,omitzero"`
	Schema      json.RawMessage `json:"schema,omitzero"`
	Example     json.RawMessage `json:"example,omitzero"`
	Enforce     *bool           `json:"enforce,omitzero"`
	Archived    *bool           `json:"archived,omitzero"`
	Deprecated  *bool           `json:"deprecated,omitzero"`
	Group       *string         `json:"group,omitzero"`
	// Versions changes the versions that it names. A nil value removes that version, and a nil map all of them.
	Versions *map[string]*TypeVersion `json:"versions,omitzero"`
}

// UpdateEventType changes an entry that exists. It needs an operator key.
func (c *Client) UpdateEventType(ctx context.Context, name string, change EventTypeChange) (*EventType, error) {
	return call[EventType](ctx, c, http.MethodPatch, eventTypePath(name), &change)
}

// PutEventType adds an entry, or replaces the whole of one. It needs an operator key.
func (c *Client) PutEventType(ctx context.Context, name string, entry EventTypeEntry) (*EventType, error) {
	return call[EventType](ctx, c, http.MethodPut, eventTypePath(name), &entry)
}

// EventType returns an entry.
func (c *Client) EventType(ctx context.Context, name string) (*EventType, error) {
	return get[EventType](ctx, c, eventTypePath(name))
}

// EventTypes lists the catalog by name.
func (c *Client) EventTypes(ctx context.Context) iter.Seq2[*EventType, error] {
	return list[EventType](ctx, c, "/event-types", nil)
}

// AllEventTypes is [Client.EventTypes] with the archived ones too.
func (c *Client) AllEventTypes(ctx context.Context) iter.Seq2[*EventType, error] {
	return list[EventType](ctx, c, "/event-types", parameters{"include_archived": "true"})
}

// DeleteEventType removes an entry. It needs an operator key.
func (c *Client) DeleteEventType(ctx context.Context, name string) error {
	return c.delete(ctx, eventTypePath(name))
}

// ExportCatalog returns the catalog as the webhooks of an OpenAPI 3.1 document, in a profile's format. "" is the server's default.
func (c *Client) ExportCatalog(ctx context.Context, profile string) (json.RawMessage, error) {
	return c.ExportCatalogVersion(ctx, profile, "")
}

// ExportCatalogVersion is [Client.ExportCatalog] with the schemas and examples of an API version.
func (c *Client) ExportCatalogVersion(ctx context.Context, profile, apiVersion string) (json.RawMessage, error) {
	path := "/event-catalog" + parameters{"profile": profile, "api_version": apiVersion}.encode()
	// No page bounds this response, so it may be larger than any other.
	unbounded := *c
	unbounded.largestAnswer = math.MaxInt64
	document, err := get[json.RawMessage](ctx, &unbounded, path)
	if err != nil {
		return nil, err
	}
	return *document, nil
}
