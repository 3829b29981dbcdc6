package v1

import (
	"cmp"
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type eventDelivery struct {
	WebhookID      string              `json:"webhook_id"`
	ID             int64               `json:"id"`
	Status         hook.DeliveryStatus `json:"status" enum:"pending,succeeded,exhausted,cancelled"`
	Attempts       int                 `json:"attempts"`
	LastStatusCode *int                `json:"last_status_code" doc:"Null where the last attempt got no answer, or none was made."`
}

// FoundEvent is exported only because embedding needs it.
type FoundEvent struct {
	Event
	AcceptedAt time.Time       `json:"accepted_at" doc:"When it was published, which is what since and until go by."`
	Deliveries []eventDelivery `json:"deliveries"`
}

var foundEvents = listing[service.TracedEvent, FoundEvent]{
	List: "search",
	position: func(e *service.TracedEvent) string {
		return rest.PlaceText(hook.Position{At: e.AcceptedAt, ID: e.Ref})
	},
	view: func(e *service.TracedEvent) FoundEvent {
		found := FoundEvent{Event: events.view(e.Event), AcceptedAt: e.AcceptanceTime(), Deliveries: make([]eventDelivery, len(e.Receivers))}
		for i, r := range e.Receivers {
			found.Deliveries[i] = eventDelivery{WebhookID: r.WebhookID, ID: r.DeliveryID, Status: r.Status, Attempts: r.Attempts, LastStatusCode: rest.OrNull(r.LastStatusCode)}
		}
		return found
	},
}

type skip struct {
	WebhookID    string          `json:"webhook_id"`
	Reason       hook.SkipReason `json:"reason" enum:"not_subscribed,filtered,filter_failed,disabled,created_later,unknown" doc:"As things stood at the publish."`
	MissingField string          `json:"missing_field,omitempty" doc:"With filtered: the field that the filter read and the event lacks."`
	Cause        string          `json:"cause,omitempty" doc:"With filter_failed: why the filter failed. Erasure removes this and missing_field."`
}

type eventStory struct {
	FoundEvent
	NotSent        []skip `json:"not_sent" doc:"The org's webhooks that have no delivery of it."`
	DeliveriesMade *int   `json:"deliveries_made" doc:"By its publish; null if that is not known. Those of a deleted webhook are gone."`
}

// EventParams is exported only because embedding needs it.
type EventParams struct {
	Types      []string `query:"type,explode" doc:"Types or patterns, such as card.*. Repeat it, or put commas between."`
	ObjectType string   `query:"object_type"`
	ObjectID   string   `query:"object_id"`
	Channel    string   `query:"channel"`
	Since      string   `query:"since" doc:"RFC 3339. Events accepted at this time or later."`
	Until      string   `query:"until" doc:"RFC 3339. Events accepted before this time."`
}

func (p *EventParams) filter(id string) (filter hook.EventFilter, err error) {
	filter = hook.EventFilter{ID: id, Channel: p.Channel, Object: hook.Object{Type: p.ObjectType, ID: p.ObjectID}}
	if filter.Patterns, err = service.ParseTypes("type", rest.SplitList(p.Types)); err == nil {
		filter.Period, err = rest.ParsePeriod(p.Since, p.Until)
	}
	return filter, err
}

type searchParams struct {
	rest.Paging
	EventParams
	ID   string `query:"id"`
	Text string `query:"q" doc:"Text inside data, in any letter case."`
}

const mayEndEarly = " A page may be short, or empty, and still have more."

func (a api) registerSearch(style *rest.Style) {
	const tag = "Events"
	rest.Handle(style, rest.Route{
		Pattern: "GET /events", ID: "searchEvents", Tag: tag, Summary: "Search events, newest first",
		Description: needsEvents + " With id or object_id, an operator key that names no org searches all." + mayEndEarly,
	}, func(ctx context.Context, caller *service.Caller, params *searchParams, _ *none) (*pageOf[FoundEvent], error) {
		before, cursorErr := foundEvents.Place(params.Cursor)
		filter, err := params.filter(params.ID)
		if err = cmp.Or(cursorErr, err); err != nil {
			return nil, err
		}
		return foundEvents.stretch(a.Feed.Search(ctx, caller, hook.EventSearch{EventFilter: filter, Text: params.Text, Past: before, Limit: params.Limit}))
	})
	rest.Handle(style, rest.Route{Pattern: "GET /events/{event_id}", ID: "traceEvent", Tag: tag, Summary: "Say which webhooks got an event, and why the others did not", Description: needsEvents},
		func(ctx context.Context, caller *service.Caller, path *eventPath, _ *none) (*eventStory, error) {
			story, err := a.Feed.Trace(ctx, caller, path.EventID)
			if err != nil {
				return nil, err
			}
			shown := &eventStory{FoundEvent: foundEvents.view(story.TracedEvent), NotSent: make([]skip, len(story.Skips))}
			for i, skipped := range story.Skips {
				shown.NotSent[i] = skip(skipped)
			}
			if story.Made >= 0 {
				shown.DeliveriesMade = &story.Made
			}
			return shown, nil
		})
}
