package v1

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type delivery struct {
	ID            int64               `json:"id"`
	WebhookID     string              `json:"webhook_id"`
	EventID       string              `json:"event_id"`
	EventType     string              `json:"event_type"`
	ObjectType    *string             `json:"object_type"`
	ObjectID      *string             `json:"object_id"`
	AcceptedAt    time.Time           `json:"accepted_at" doc:"When the event was published."`
	Sequence      int64               `json:"sequence"`
	Status        hook.DeliveryStatus `json:"status" enum:"pending,succeeded,exhausted,cancelled"`
	Dismissed     bool                `json:"dismissed,omitempty" doc:"Someone cancelled it, so a recover passes over it."`
	Unfiltered    bool                `json:"unfiltered,omitempty" doc:"Only on deliveries from earlier releases, in which a filter that cost too much let the event through."`
	NextAttemptAt *time.Time          `json:"next_attempt_at" doc:"While pending, the earliest that it may be tried. It also waits for its lane."`
	Attempts      []attempt           `json:"attempts"`
	Payload       rest.JSON           `json:"payload,omitempty" doc:"The body, or its part of a batch, when one delivery is read with a key that may read events."`
	PayloadSource string              `json:"payload_source,omitempty" enum:"sent,preview" doc:"Whether payload is what was last sent, or only what would be sent now."`
}

var deliveries = listing[hook.DeliveryLog, delivery]{
	List:     "delivery",
	position: func(d *hook.DeliveryLog) string { return rest.PlaceText(hook.PositionOf(d)) },
	view: func(d *hook.DeliveryLog) delivery {
		shown := delivery{
			ID: d.ID, WebhookID: d.WebhookID, EventID: d.EventID, EventType: d.EventType, ObjectType: rest.OrNull(d.Object.Type), ObjectID: rest.OrNull(d.Object.ID),
			AcceptedAt: d.AcceptedAt, Sequence: d.Sequence, Status: d.Status, Dismissed: d.Dismissed, Unfiltered: d.Unfiltered,
			NextAttemptAt: rest.Time(d.DueAt()), Attempts: make([]attempt, len(d.History)),
		}
		for i, made := range d.History {
			shown.Attempts[i] = attempt{Number: made.Number, StartedAt: made.StartedAt, Manual: made.Manual, Answer: viewAnswer(&made), BatchSize: cmp.Or(made.Sent.Batch, new(hook.SentBatch)).Size}
		}
		return shown
	},
}

// LogParams is exported only because embedding needs it.
type LogParams struct {
	rest.Paging
	EventParams
	Status  hook.DeliveryStatus `query:"status" enum:"pending,succeeded,exhausted,cancelled"`
	EventID string              `query:"event_id"`
}

type webhookLogParams struct {
	WebhookPath
	LogParams
}

type orgLogParams struct {
	LogParams
	WebhookID string `query:"webhook_id"`
}

func (a api) log(ctx context.Context, caller *service.Caller, webhookID string, params *LogParams) (*pageOf[delivery], error) {
	before, cursorErr := deliveries.Place(params.Cursor)
	filter, err := params.filter(params.EventID)
	if err = cmp.Or(cursorErr, err); err != nil {
		return nil, err
	}
	return deliveries.stretch(a.Deliveries.List(ctx, caller, webhookID, hook.LogQuery{Status: params.Status, Events: filter, Past: before, Limit: params.Limit}))
}

type deliveryParams struct {
	DeliveryPath
	Attempt int `query:"attempt" doc:"The one attempt whose request is wanted."`
}

// DeliveryPath is exported only because embedding needs it.
type DeliveryPath struct {
	WebhookPath
	DeliveryID int64 `path:"delivery_id"`
}

type recoveryRange struct {
	Since         time.Time `json:"since" doc:"Events accepted at this time or later."`
	Until         time.Time `json:"until,omitzero" doc:"Events accepted before this time."`
	IncludeMissed bool      `json:"include_missed,omitempty" doc:"Also queue, at the tail, matching events that never had a delivery."`
}

type recovery struct {
	Recovered    int  `json:"recovered" doc:"Exhausted and abandoned deliveries put back."`
	Missed       int  `json:"missed" doc:"New deliveries queued."`
	FilterFailed int  `json:"filter_failed" doc:"Missed events that were not queued because the filter fails on them."`
	HasMore      bool `json:"has_more" doc:"A limit was reached; call again for the rest."`
}

func (a api) registerDeliveries(style *rest.Style) {
	const tag = "Deliveries"
	rest.Handle(style, rest.Route{Pattern: "GET /deliveries", ID: "listOrgDeliveries", Tag: tag, Summary: "List the org's deliveries, newest first", Description: needsRead + mayEndEarly},
		func(ctx context.Context, caller *service.Caller, params *orgLogParams, _ *none) (*pageOf[delivery], error) {
			return a.log(ctx, caller, params.WebhookID, &params.LogParams)
		})
	rest.Handle(style, rest.Route{Pattern: "GET /webhooks/{webhook_id}/deliveries", ID: "listDeliveries", Tag: tag, Summary: "List deliveries, newest first", Description: needsRead + mayEndEarly},
		func(ctx context.Context, caller *service.Caller, params *webhookLogParams, _ *none) (*pageOf[delivery], error) {
			return a.log(ctx, caller, params.WebhookID, &params.LogParams)
		})
	rest.Handle(style, rest.Route{Pattern: "GET /webhooks/{webhook_id}/deliveries/{delivery_id}", ID: "getDelivery", Tag: tag, Summary: "Get a delivery, with what was sent", Description: needsRead},
		func(ctx context.Context, caller *service.Caller, params *deliveryParams, _ *none) (*delivery, error) {
			detail, err := a.Deliveries.Get(ctx, caller, params.WebhookID, params.DeliveryID, params.Attempt)
			if err != nil {
				return nil, err
			}
			shown := deliveries.view(detail.DeliveryLog)
			shown.addRequests(detail)
			return &shown, nil
		})
	rest.Handle(style, rest.Route{
		Pattern: "POST /webhooks/{webhook_id}/deliveries/{delivery_id}/cancel", ID: "cancelDelivery", Tag: tag, Summary: "Cancel a pending delivery",
		Description: needsManage + " Its lane moves on, and a request in flight finishes. It is 409 if the delivery has ended.",
	}, func(ctx context.Context, caller *service.Caller, path *DeliveryPath, _ *none) (*delivery, error) {
		return deliveries.one(a.Deliveries.Cancel(ctx, caller, path.WebhookID, path.DeliveryID))
	})
	rest.Handle(style, rest.Route{
		Pattern: "POST /webhooks/{webhook_id}/deliveries/{delivery_id}/redeliver", ID: "redeliver", Tag: tag, Summary: "Send a delivery again", Status: http.StatusAccepted,
		Description: needsManage + ` On a lane's pending head it means "try now". Behind the head, or on a stopped webhook, it is 409.`,
	}, func(ctx context.Context, caller *service.Caller, path *DeliveryPath, _ *none) (*delivery, error) {
		return deliveries.one(a.Deliveries.Redeliver(ctx, caller, path.WebhookID, path.DeliveryID))
	})
	rest.Handle(style, rest.Route{
		Pattern: "POST /webhooks/{webhook_id}/recover", ID: "recoverDeliveries", Tag: tag, Summary: "Put failed deliveries back", Status: http.StatusAccepted,
		Description: needsManage + " They get a fresh schedule and keep their sequence, so they go first. Those that someone cancelled stay so.",
	}, func(ctx context.Context, caller *service.Caller, path *WebhookPath, body *recoveryRange) (*recovery, error) {
		counts, err := a.Deliveries.Recover(ctx, caller, path.WebhookID, hook.Period{Since: body.Since, Until: body.Until}, body.IncludeMissed)
		if err != nil {
			return nil, err
		}
		return &recovery{counts.Recovered, counts.Missed, counts.FilterFailed, counts.HasMore}, nil
	})
}
