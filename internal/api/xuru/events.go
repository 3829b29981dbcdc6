package xuru

import (
	"context"
	"net/http"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

const eventList rest.List = "history"

type compatEvent struct {
	ID         string           `json:"id"`
	Type       string           `json:"type"`
	CreatedAt  time.Time        `json:"createdAt"`
	Data       rest.JSON        `json:"data"`
	Deliveries []compatDelivery `json:"deliveries"`
}

type compatDelivery struct {
	WebhookID      string              `json:"webhookId"`
	Status         hook.DeliveryStatus `json:"status" enum:"pending,succeeded,exhausted,cancelled"`
	Attempts       int                 `json:"attempts"`
	LastStatusCode *int                `json:"lastStatusCode" doc:"Null where the last attempt got no answer, or none was made."`
}

func viewEvent(e *service.TracedEvent) compatEvent {
	shown := compatEvent{ID: e.ID, Type: e.Type, CreatedAt: e.CreatedAt.Truncate(time.Second), Data: e.AsJSON().Data, Deliveries: make([]compatDelivery, len(e.Receivers))}
	for i, r := range e.Receivers {
		shown.Deliveries[i] = compatDelivery{WebhookID: r.WebhookID, Status: r.Status, Attempts: r.Attempts, LastStatusCode: rest.OrNull(r.LastStatusCode)}
	}
	return shown
}

type eventListParams struct {
	rest.Paging
	Types []string `query:"type,explode" doc:"Types or patterns. Repeat it, or put commas between."`
}

type eventPath struct {
	EventID string `path:"event_id"`
}

type compatResendTarget struct {
	WebhookID *string `json:"webhookId,omitempty" doc:"Only this webhook. If it never had the event, it is queued at the tail."`
}

type compatResend struct {
	WebhookID string    `json:"webhookId"`
	Queued    bool      `json:"queued"`
	Code      hook.Code `json:"code,omitempty"`
	Reason    string    `json:"reason,omitempty" doc:"Why it was not queued."`
}

func viewResend(resend service.Resend) compatResend {
	if resend.Err == nil {
		return compatResend{WebhookID: resend.WebhookID, Queued: true}
	}
	return compatResend{WebhookID: resend.WebhookID, Code: resend.Err.Code, Reason: resend.Err.Message}
}

func (a api) registerEvents(style *rest.Style) {
	rest.Handle(style, rest.Route{Pattern: "GET /events", ID: "compatListEvents", Tag: tag, Summary: "List events with their deliveries, newest first"},
		func(ctx context.Context, caller *service.Caller, params *eventListParams, _ *none) (*list[compatEvent], error) {
			before, err := eventList.Moment(params.Cursor)
			if err != nil {
				return nil, err
			}
			found, err := a.Feed.History(ctx, caller, rest.SplitList(params.Types), before, params.Limit)
			if err != nil {
				return nil, err
			}
			return listOf(found, viewEvent, func(e *service.TracedEvent) string { return eventList.MomentCursor(e.AcceptedAt) }), nil
		})
	rest.Handle(style, rest.Route{Pattern: "GET /events/{event_id}", ID: "compatGetEvent", Tag: tag, Summary: "Get an event with its deliveries"},
		func(ctx context.Context, caller *service.Caller, path *eventPath, _ *none) (*answer[compatEvent], error) {
			traced, err := a.Feed.Trace(ctx, caller, path.EventID)
			if err != nil {
				return nil, err
			}
			return &answer[compatEvent]{Success: true, Data: viewEvent(traced.TracedEvent)}, nil
		})
	rest.Handle(style, rest.Route{
		Pattern: "POST /events/{event_id}/redeliver", ID: "compatRedeliverEvent", Tag: tag, Summary: "Send an event again", Status: http.StatusAccepted, OptionalBody: true,
		Description: "To each webhook that it was owed to. It is 409 if none could be queued.",
	}, func(ctx context.Context, caller *service.Caller, path *eventPath, body *compatResendTarget) (*answer[[]compatResend], error) {
		resends, err := a.Deliveries.RedeliverEvent(ctx, caller, path.EventID, body.WebhookID)
		if err != nil {
			return nil, err
		}
		shown := &answer[[]compatResend]{Success: true}
		for _, resend := range *resends {
			shown.Data = append(shown.Data, viewResend(resend))
		}
		return shown, nil
	})
}
