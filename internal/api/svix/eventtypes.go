package svix

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type eventTypeOut struct {
	Name        string    `json:"name"`
	Description string    `json:"description"`
	Archived    bool      `json:"archived"`
	Deprecated  bool      `json:"deprecated"`
	GroupName   *string   `json:"groupName"`
	Schemas     rest.JSON `json:"schemas"`
	CreatedAt   time.Time `json:"createdAt"`
	UpdatedAt   time.Time `json:"updatedAt"`
}

func viewEventType(t *hook.EventType) eventTypeOut {
	var schemas bytes.Buffer
	_ = rest.Encode(&schemas, t.Schemas()) // which are valid
	return eventTypeOut{
		Name: t.Name, Description: t.Description, Archived: t.Archived, Deprecated: t.Deprecated, GroupName: rest.OrNull(t.Group), Schemas: schemas.Bytes(),
		CreatedAt: t.CreatedAt, UpdatedAt: t.UpdatedAt,
	}
}

// EventTypePatch is exported only because embedding needs it.
type EventTypePatch struct {
	Description  *string                              `json:"description,omitempty"`
	Archived     *bool                                `json:"archived,omitempty"`
	Deprecated   *bool                                `json:"deprecated,omitempty"`
	GroupName    rest.Clearable[string]               `json:"groupName,omitzero"`
	Schemas      rest.Clearable[map[string]rest.JSON] `json:"schemas,omitzero" doc:"JSON Schemas by version."`
	FeatureFlag  *string                              `json:"featureFlag,omitempty" doc:"Not supported."`
	FeatureFlags []string                             `json:"featureFlags,omitempty" doc:"Not supported."`
}

func (p *EventTypePatch) apply(entry *hook.EventType) (*hook.EventType, error) {
	if entry == nil {
		return nil, hook.NotFound("event type")
	}
	entry.Description, entry.Group = *cmp.Or(p.Description, &entry.Description), *cmp.Or(p.GroupName.Given, &entry.Group)
	entry.Archived, entry.Deprecated = *cmp.Or(p.Archived, &entry.Archived), *cmp.Or(p.Deprecated, &entry.Deprecated)
	if p.Schemas.Given != nil {
		schemas := map[string]json.RawMessage{}
		for version, schema := range *p.Schemas.Given {
			schemas[version] = json.RawMessage(schema)
		}
		entry.SetSchemas(schemas)
	}
	return entry, cmp.Or(unsupported("featureFlag", p.FeatureFlag != nil), unsupported("featureFlags", len(p.FeatureFlags) > 0))
}

type eventTypeIn struct {
	Name string `json:"name"`
	EventTypePatch
}

// EventTypePath is exported only because embedding needs it.
type EventTypePath struct {
	Name string `path:"event_type_name"`
}

type eventTypeDeletion struct {
	EventTypePath
	Expunge bool `query:"expunge" doc:"Remove it, instead of archiving it."`
}

type eventTypeListParams struct {
	Sorting
	IncludeArchived bool `query:"include_archived"`
	WithContent     bool `query:"with_content"`
}

func (a api) registerEventTypes() {
	const tag, path = "Event Type", " /event-type/{event_type_name}"
	one := viewed(viewEventType)
	rest.Handle(a.style, rest.Route{Pattern: "GET /event-type", ID: "listEventTypes", Tag: tag},
		func(ctx context.Context, caller *service.Caller, params *eventTypeListParams, _ *none) (*listResponse[eventTypeOut], error) {
			past, _ := params.past()
			found, err := a.Catalog.List(ctx, caller, hook.CatalogQuery{PastName: past, Descending: params.descends("ascending"), IncludeArchived: params.IncludeArchived, Limit: params.Limit})
			for i := 0; i < len(found.Items) && !params.WithContent; i++ {
				found.Items[i].SetSchemas(nil)
			}
			return listOf(&params.Paging, hook.PartialPage[hook.EventType]{Page: found}, viewEventType, func(t *hook.EventType) string { return t.Name }), err
		})
	rest.Handle(a.style, rest.Route{Pattern: "POST /event-type", ID: "createEventType", Tag: tag, Status: http.StatusCreated},
		func(ctx context.Context, caller *service.Caller, _ *none, body *eventTypeIn) (*eventTypeOut, error) {
			return one(a.Catalog.Add(ctx, caller, body.Name, body.apply))
		})
	rest.Handle(a.style, rest.Route{Pattern: "GET" + path, ID: "getEventType", Tag: tag},
		func(ctx context.Context, caller *service.Caller, path *EventTypePath, _ *none) (*eventTypeOut, error) {
			return one(a.Catalog.Get(ctx, caller, path.Name))
		})
	rest.Handle(a.style, rest.Route{Pattern: "PUT" + path, ID: "updateEventType", Tag: tag, OtherStatus: http.StatusCreated},
		func(ctx context.Context, caller *service.Caller, path *EventTypePath, body *EventTypePatch) (*eventTypeOut, error) {
			entry, isNew, err := a.Catalog.Edit(ctx, caller, path.Name, func(stored *hook.EventType) (*hook.EventType, error) {
				kept := cmp.Or(stored, new(hook.EventType)) // what this style cannot say stays
				entry := &hook.EventType{Name: path.Name, Schema: kept.Schema, Versions: kept.Versions, Example: kept.Example, Enforce: kept.Enforce}
				if body.Schemas.Given == nil {
					entry.SetSchemas(nil)
				}
				return body.apply(entry)
			})
			if isNew {
				rest.SetStatus(ctx, http.StatusCreated)
			}
			return one(entry, err)
		})
	rest.Handle(a.style, rest.Route{Pattern: "PATCH" + path, ID: "patchEventType", Tag: tag},
		func(ctx context.Context, caller *service.Caller, path *EventTypePath, body *EventTypePatch) (*eventTypeOut, error) {
			entry, _, err := a.Catalog.Edit(ctx, caller, path.Name, body.apply)
			return one(entry, err)
		})
	rest.Handle(a.style, rest.Route{Pattern: "DELETE" + path, ID: "deleteEventType", Tag: tag},
		func(ctx context.Context, caller *service.Caller, params *eventTypeDeletion, _ *none) (*none, error) {
			if params.Expunge {
				return nil, a.Catalog.Delete(ctx, caller, params.Name)
			}
			_, _, err := a.Catalog.Edit(ctx, caller, params.Name, (&EventTypePatch{Archived: new(true)}).apply)
			return nil, err
		})
}
