package v1

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// Event is exported only because embedding needs it.
type Event struct {
	ID            string               `json:"id"`
	Type          string               `json:"type"`
	CreatedAt     time.Time            `json:"created_at"`
	OrgID         int64                `json:"org_id"`
	APIVersion    string               `json:"api_version"`
	Object        *object              `json:"object"`
	Data          rest.JSON            `json:"data"`
	Erased        bool                 `json:"erased,omitempty" doc:"Set once its data has been erased, which is then null."`
	Channels      hook.Channels        `json:"channels,omitempty"`
	ContentType   string               `json:"content_type,omitempty"`
	UID           string               `json:"uid,omitempty" doc:"The eventId that it was published with in Svix's style."`
	DataByVersion map[string]rest.JSON `json:"data_by_version,omitempty" doc:"Left out where an api_version is asked for."`
	Raw           *rawBody             `json:"raw,omitempty" doc:"For JSON that was published as text, where the text or its type is not simply data as application/json."`
}

// rawBody is what a profile sends that sends the data alone.
type rawBody struct {
	ContentType string `json:"content_type"`
	Body        string `json:"body"`
}

// rawBodyOf returns nil where the event, as it is shown, says all that there is to say.
func rawBodyOf(stored, shown *hook.Event) *rawBody {
	if stored.ContentType == shown.ContentType {
		return nil
	}
	text := stored.Text()
	if stored.ContentType == "application/json" && bytes.Equal(text, shown.Data) {
		return nil
	}
	return &rawBody{ContentType: stored.ContentType, Body: string(text)}
}

// TransformSchema says that an event may have no object.
func (*Event) TransformSchema(_ huma.Registry, schema *huma.Schema) *huma.Schema {
	schema.Properties["object"] = &huma.Schema{OneOf: []*huma.Schema{schema.Properties["object"], {Type: "null"}}}
	return schema
}

var events = listing[hook.Event, Event]{
	List: "feed",
	view: func(stored *hook.Event) Event {
		e := stored.AsJSON()
		byVersion := map[string]rest.JSON{}
		for version, data := range e.Variants.All() {
			byVersion[version] = data
		}
		return Event{
			DataByVersion: byVersion, ID: e.ID, Type: e.Type, CreatedAt: e.CreatedAt.Truncate(time.Second), OrgID: e.OrgID, APIVersion: e.APIVersion,
			Object: rest.OrNull(object(e.Object)), Data: e.Data, Erased: e.Erased, Channels: e.Channels, ContentType: e.ContentType, UID: e.UID,
			Raw: rawBodyOf(stored, e),
		}
	},
}

// Pin is exported only because embedding needs it.
type Pin struct {
	APIVersion string `query:"api_version" doc:"Show events as a webhook gets them that pins this version."`
}

type feedEventParams struct {
	EventID string `path:"event_id"`
	Pin
}

type feedParams struct {
	Pin
	rest.Paging
	Types        []string `query:"type,explode" doc:"Types or patterns, such as card.*. Repeat it, or put commas between."`
	CreatedSince string   `query:"created_since" doc:"RFC 3339. Events accepted at this time or later."`
	CreatedUntil string   `query:"created_until" doc:"RFC 3339. Events accepted before this time."`
	Wait         string   `query:"wait" doc:"Seconds, up to 30, to wait for an event if there is none."`
	WebhookID    string   `query:"webhook_id" doc:"Only the events that this webhook was owed, or missed while disabled, at its pinned version."`
	OnlyWebhook  bool     `query:"only_webhook" doc:"As webhook_id, for the org's only webhook. If it has several, the response is 409."`

	hasWebhookID bool
}

// Resolve notes whether webhook_id was given, since huma reads an empty parameter as an absent one.
func (p *feedParams) Resolve(ctx huma.Context) []error {
	address := ctx.URL()
	p.hasWebhookID = address.Query().Has("webhook_id")
	return nil
}

func (p *feedParams) request() (request service.FeedRequest, err error) {
	// A script's unset variable must not widen a request to every event.
	if p.hasWebhookID && p.WebhookID == "" {
		return request, hook.Invalid("webhook_id", "is empty; name a webhook, or leave the parameter out")
	}
	request = service.FeedRequest{
		Types: rest.SplitList(p.Types), Limit: p.Limit,
		APIVersion: p.APIVersion, WebhookID: p.WebhookID, OnlyWebhook: p.OnlyWebhook,
	}
	if request.Cursor, err = events.Moment(p.Cursor); err != nil {
		return request, err
	}
	if request.Period.Since, err = rest.ParseTime("created_since", p.CreatedSince); err != nil {
		return request, err
	}
	if request.Period.Until, err = rest.ParseTime("created_until", p.CreatedUntil); err != nil {
		return request, err
	}
	if p.Wait == "" {
		return request, nil
	}
	text := p.Wait
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	if request.Wait, err = time.ParseDuration(text); err != nil {
		return request, hook.Invalid("wait", "must be a number of seconds")
	}
	return request, nil
}

type eventPath struct {
	EventID string `path:"event_id"`
}

type previewParams struct {
	Pin
	Filter string   `query:"filter" required:"true" doc:"A CEL expression."`
	Types  []string `query:"type,explode" doc:"Types or patterns, as in the feed."`
}

type filterResult struct {
	EventID   string  `json:"event_id"`
	EventType string  `json:"event_type"`
	Matches   bool    `json:"matches"`
	Problem   *string `json:"problem" doc:"Why the filter gave neither true nor false, such as a missing field."`
	Failed    bool    `json:"failed" doc:"The problem is a failure, which raises an alert, and not a missing field."`
}

type filterPreview struct {
	Data []filterResult `json:"data"`
}

func (a api) registerFeed(style *rest.Style) {
	const tag = "Feed"
	rest.Handle(style, rest.Route{Pattern: "GET /filter-preview", ID: "previewFilter", Tag: tag, Summary: "Try a filter on the latest 20 events", Description: needsEvents},
		func(ctx context.Context, caller *service.Caller, params *previewParams, _ *none) (*filterPreview, error) {
			judged, err := a.Feed.Preview(ctx, caller, params.Filter, rest.SplitList(params.Types), params.APIVersion)
			preview := &filterPreview{Data: make([]filterResult, len(judged))}
			for i, event := range judged {
				preview.Data[i] = filterResult{
					EventID: event.ID, EventType: event.Type, Matches: event.Matches,
					Problem: rest.OrNull(event.Problem), Failed: event.Cause != "",
				}
			}
			return preview, err
		})
	rest.Handle(style, rest.Route{
		Pattern: "GET /webhook-events", ID: "readFeed", Tag: tag, Summary: "Read the feed",
		Description: needsEvents + " Every event, oldest first. The last page has a next_cursor too, to go on from later." +
			" A webhook's feed leaves out cancelled and erased events, and does not advance during a hold." +
			" Its pages may be short or empty, so go by has_more.",
	}, func(ctx context.Context, caller *service.Caller, params *feedParams, _ *none) (*pageOf[Event], error) {
		request, err := params.request()
		if err != nil {
			return nil, err
		}
		found, err := a.Feed.Read(ctx, caller, request)
		if err != nil {
			return nil, err
		}
		page := &pageOf[Event]{Data: make([]Event, len(found.Items)), NextCursor: new(events.MomentCursor(found.Next)), HasMore: found.HasMore}
		for i, item := range found.Items {
			page.Data[i] = events.view(item)
		}
		return page, nil
	})
	rest.Handle(style, rest.Route{Pattern: "GET /webhook-events/{event_id}", ID: "getEvent", Tag: tag, Summary: "Get an event", Description: needsEvents},
		func(ctx context.Context, caller *service.Caller, params *feedEventParams, _ *none) (*Event, error) {
			event, err := a.Feed.Get(ctx, caller, params.EventID)
			if err != nil {
				return nil, err
			}
			return new(events.view(event.In(params.APIVersion))), nil
		})
}
