package v1

import (
	"context"
	"net/http"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Answer is exported only because embedding needs it.
type Answer struct {
	StatusCode   *int    `json:"status_code" doc:"Null where no answer came."`
	DurationMS   int64   `json:"duration_ms"`
	Error        *string `json:"error" doc:"Why it failed; null for a success."`
	ResponseBody string  `json:"response_body" doc:"The first 4 KiB, with what is not UTF-8 replaced."`
}

func viewAnswer(a *hook.Attempt) Answer {
	return Answer{StatusCode: rest.OrNull(a.StatusCode), DurationMS: a.Duration.Milliseconds(), Error: rest.OrNull(a.Failure()), ResponseBody: string(a.ResponseBody)}
}

type attempt struct {
	Number    int       `json:"number"`
	StartedAt time.Time `json:"started_at"`
	Manual    bool      `json:"manual" doc:"Whether someone asked for it."`
	Answer
}

type delivery struct {
	ID            int64               `json:"id"`
	EventID       string              `json:"event_id"`
	EventType     string              `json:"event_type"`
	Sequence      int64               `json:"sequence"`
	Status        hook.DeliveryStatus `json:"status" enum:"pending,succeeded,exhausted,cancelled"`
	NextAttemptAt *time.Time          `json:"next_attempt_at" doc:"While pending, the earliest that it may be tried. It also waits for its lane."`
	Attempts      []attempt           `json:"attempts"`
	Payload       rest.JSON           `json:"payload,omitempty" doc:"The body, when one delivery is read with a key that may read events."`
}

var deliveries = listing[hook.DeliveryLog, delivery]{
	List:     "delivery",
	position: func(d *hook.DeliveryLog) string { return decimal(d.ID) },
	view: func(d *hook.DeliveryLog) delivery {
		shown := delivery{
			ID: d.ID, EventID: d.EventID, EventType: d.EventType, Sequence: d.Sequence, Status: d.Status,
			NextAttemptAt: rest.Time(d.DueAt()), Attempts: make([]attempt, len(d.History)),
		}
		for i, made := range d.History {
			shown.Attempts[i] = attempt{Number: made.Number, StartedAt: made.StartedAt, Manual: made.Manual, Answer: viewAnswer(&made)}
		}
		return shown
	},
}

type deliveryListParams struct {
	WebhookPath
	rest.Paging
	Status  hook.DeliveryStatus `query:"status" enum:"pending,succeeded,exhausted,cancelled"`
	EventID string              `query:"event_id"`
}

type deliveryPath struct {
	WebhookPath
	DeliveryID int64 `path:"delivery_id"`
}

type recoveryRange struct {
	Since         time.Time `json:"since" doc:"Events accepted at this time or later."`
	Until         time.Time `json:"until,omitzero" doc:"Events accepted before this time."`
	IncludeMissed bool      `json:"include_missed,omitempty" doc:"Also queue, at the tail, matching events that never had a delivery."`
}

type recovery struct {
	Recovered int  `json:"recovered" doc:"Exhausted and cancelled deliveries put back."`
	Missed    int  `json:"missed" doc:"New deliveries queued."`
	HasMore   bool `json:"has_more" doc:"A limit was reached; call again for the rest."`
}

func (a api) registerDeliveries(style *rest.Style) {
	const tag = "Deliveries"
	rest.Handle(style, rest.Route{Pattern: "GET /webhooks/{webhook_id}/deliveries", ID: "listDeliveries", Tag: tag, Summary: "List deliveries, newest first", Description: needsRead},
		func(ctx context.Context, caller *service.Caller, params *deliveryListParams, _ *none) (*pageOf[delivery], error) {
			before, err := deliveries.Number(params.Cursor)
			if err != nil {
				return nil, err
			}
			filter := store.DeliveryFilter{Status: params.Status, EventID: params.EventID}
			return deliveries.page(a.Deliveries.List(ctx, caller, params.WebhookID, filter, before, params.Limit))
		})
	rest.Handle(style, rest.Route{Pattern: "GET /webhooks/{webhook_id}/deliveries/{delivery_id}", ID: "getDelivery", Tag: tag, Summary: "Get a delivery", Description: needsRead},
		func(ctx context.Context, caller *service.Caller, path *deliveryPath, _ *none) (*delivery, error) {
			detail, err := a.Deliveries.Get(ctx, caller, path.WebhookID, path.DeliveryID)
			if err != nil {
				return nil, err
			}
			shown := deliveries.view(detail.DeliveryLog)
			shown.Payload = detail.Payload
			return &shown, nil
		})
	rest.Handle(style, rest.Route{
		Pattern: "POST /webhooks/{webhook_id}/deliveries/{delivery_id}/redeliver", ID: "redeliver", Tag: tag, Summary: "Send a delivery again", Status: http.StatusAccepted,
		Description: needsManage + ` On a lane's pending head it means "try now". Behind the head, or on a stopped webhook, it is 409.`,
	}, func(ctx context.Context, caller *service.Caller, path *deliveryPath, _ *none) (*delivery, error) {
		return deliveries.one(a.Deliveries.Redeliver(ctx, caller, path.WebhookID, path.DeliveryID))
	})
	rest.Handle(style, rest.Route{
		Pattern: "POST /webhooks/{webhook_id}/recover", ID: "recoverDeliveries", Tag: tag, Summary: "Put failed deliveries back", Status: http.StatusAccepted,
		Description: needsManage + " They get a fresh schedule and keep their sequence, so they go first.",
	}, func(ctx context.Context, caller *service.Caller, path *WebhookPath, body *recoveryRange) (*recovery, error) {
		counts, err := a.Deliveries.Recover(ctx, caller, path.WebhookID, hook.Period{Since: body.Since, Until: body.Until}, body.IncludeMissed)
		return (*recovery)(counts), err
	})
}
