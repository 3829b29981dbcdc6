package v1

import (
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type typeVersion struct {
	Schema  rest.JSON `json:"schema,omitempty"`
	Example rest.JSON `json:"example,omitempty"`
}

type eventType struct {
	Name        string                 `json:"name"`
	Description string                 `json:"description"`
	Schema      rest.JSON              `json:"schema"`
	Example     rest.JSON              `json:"example"`
	Enforce     bool                   `json:"enforce"`
	UpdatedAt   time.Time              `json:"updated_at"`
	Archived    bool                   `json:"archived"`
	Deprecated  bool                   `json:"deprecated"`
	Group       string                 `json:"group,omitempty"`
	Versions    map[string]typeVersion `json:"versions,omitempty"`
}

var eventTypes = listing[hook.EventType, eventType]{
	List:     "type",
	position: func(t *hook.EventType) string { return t.Name },
	view: func(t *hook.EventType) eventType {
		shown := eventType{
			Name: t.Name, Description: t.Description, Schema: t.Schema, Example: t.Example, Enforce: t.Enforce, UpdatedAt: t.UpdatedAt,
			Archived: t.Archived, Deprecated: t.Deprecated, Group: t.Group, Versions: map[string]typeVersion{},
		}
		for name, version := range t.Versions {
			shown.Versions[name] = typeVersion{rest.JSON(version.Schema), rest.JSON(version.Example)}
		}
		return shown
	},
}

type eventTypeEntry struct {
	Description string                 `json:"description" required:"false"`
	Schema      rest.JSON              `json:"schema,omitempty" doc:"A JSON Schema of the event's data."`
	Example     rest.JSON              `json:"example,omitempty" doc:"An example of the event's data."`
	Enforce     bool                   `json:"enforce,omitempty" doc:"Refuse to publish an event whose data breaks the schema."`
	Archived    bool                   `json:"archived,omitempty" doc:"Leave it out of lists and of the export. Its events can still be published."`
	Deprecated  bool                   `json:"deprecated,omitempty"`
	Group       string                 `json:"group,omitempty"`
	Versions    map[string]typeVersion `json:"versions,omitempty" doc:"A schema and an example for each API version that has its own."`
}

type catalogParams struct {
	rest.Paging
	IncludeArchived bool `query:"include_archived"`
}

type exportParams struct {
	Pin
	Profile string `query:"profile" doc:"The wire format to describe; the server's default if absent."`
}

type eventTypePath struct {
	Name string `path:"name"`
}

func (a api) registerCatalog(style *rest.Style) {
	const tag, needsKey = "Event types", "Needs any org's key."
	rest.Handle(style, rest.Route{Pattern: "PUT /event-types/{name}", ID: "putEventType", Tag: tag, Summary: "Describe an event type", Description: needsOperator + " It replaces the whole entry."},
		func(ctx context.Context, caller *service.Caller, path *eventTypePath, body *eventTypeEntry) (*eventType, error) {
			entry := &hook.EventType{Name: path.Name, Description: body.Description, Schema: body.Schema, Example: body.Example, Enforce: body.Enforce}
			entry.Archived, entry.Deprecated, entry.Group, entry.Versions = body.Archived, body.Deprecated, body.Group, map[string]hook.TypeVersion{}
			for name, version := range body.Versions {
				entry.Versions[name] = hook.TypeVersion{Schema: []byte(version.Schema), Example: []byte(version.Example)}
			}
			return eventTypes.one(entry, a.Catalog.Put(ctx, caller, entry))
		})
	rest.Handle(style, rest.Route{
		Pattern: "PATCH /event-types/{name}", ID: "updateEventType", Tag: tag, Summary: "Change an event type",
		Description: needsOperator + " What the request leaves out stays as it is.",
	}, func(ctx context.Context, caller *service.Caller, path *eventTypePath, body *eventTypeChange) (*eventType, error) {
		entry, _, err := a.Catalog.Edit(ctx, caller, path.Name, body.apply)
		return eventTypes.one(entry, err)
	})
	rest.Handle(style, rest.Route{Pattern: "GET /event-types", ID: "listEventTypes", Tag: tag, Summary: "List event types", Description: needsKey},
		func(ctx context.Context, caller *service.Caller, params *catalogParams, _ *none) (*pageOf[eventType], error) {
			after, err := eventTypes.Position(params.Cursor)
			if err != nil {
				return nil, err
			}
			return eventTypes.page(a.Catalog.List(ctx, caller, hook.CatalogQuery{PastName: after, IncludeArchived: params.IncludeArchived, Limit: params.Limit}))
		})
	rest.Handle(style, rest.Route{Pattern: "GET /event-types/{name}", ID: "getEventType", Tag: tag, Summary: "Get an event type", Description: needsKey},
		func(ctx context.Context, caller *service.Caller, path *eventTypePath, _ *none) (*eventType, error) {
			return eventTypes.one(a.Catalog.Get(ctx, caller, path.Name))
		})
	rest.Handle(style, rest.Route{
		Pattern: "GET /event-catalog", ID: "exportCatalog", Tag: tag, Summary: "Export the catalog as OpenAPI",
		Description: needsKey + " The answer is an OpenAPI 3.1 document whose webhooks section has each type.",
	}, func(ctx context.Context, caller *service.Caller, params *exportParams, _ *none) (*rest.Stream, error) {
		export, err := a.Catalog.Export(ctx, caller, params.Profile, params.APIVersion)
		if err != nil {
			return nil, err
		}
		return rest.NewStream(ctx, export.Write), nil
	})
	rest.Handle(style, rest.Route{Pattern: "DELETE /event-types/{name}", ID: "deleteEventType", Tag: tag, Summary: "Remove an event type from the catalog", Description: needsOperator},
		func(ctx context.Context, caller *service.Caller, path *eventTypePath, _ *none) (*none, error) {
			return nil, a.Catalog.Delete(ctx, caller, path.Name)
		})
}
