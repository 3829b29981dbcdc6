package svix

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type endpointMessageOut struct {
	MessageOut
	Standing
	NextAttempt *time.Time `json:"nextAttempt"`
}

type messageEndpointOut struct {
	EndpointOut
	Standing
	NextAttempt *time.Time `json:"nextAttempt"`
}

type endpointMessageParams struct {
	EndpointPath
	MessageFilter
	StatusFilter
}

func (a api) listAttemptedMessages(ctx context.Context, caller *service.Caller, webhook *hook.Webhook, params *endpointMessageParams, _ *none) (*listResponse[endpointMessageOut], error) {
	past, pastErr := params.place(func(id string) (hook.Position, error) {
		found, err := a.Deliveries.List(ctx, caller, webhook.ID, hook.LogQuery{Events: hook.EventFilter{ID: id}, Limit: 1})
		if len(found.Items) == 0 {
			return hook.Position{}, cmp.Or(err, errIterator)
		}
		return hook.PositionOf(found.Items[0]), nil
	})
	filter, err := params.events()
	if err = cmp.Or(pastErr, err); err != nil {
		return nil, err
	}
	_, isBackwards := params.past()
	found, err := a.Deliveries.Entries(ctx, caller, webhook.ID, hook.LogQuery{Status: stored(params.Status), Events: filter, Past: past, OldestFirst: isBackwards, Limit: params.Limit})
	found.Items = slices.DeleteFunc(found.Items, func(e *service.Entry) bool { return !params.selects(statusOfDelivery(e.DeliveryLog, true)) })
	return listOf(&params.Paging, found, func(e *service.Entry) endpointMessageOut {
		return endpointMessageOut{viewMessage(e.Event, params.WithContent), statusOfDelivery(e.DeliveryLog, params.Expanded).standing(), rest.Time(e.DueAt())}
	}, func(e *service.Entry) string { return iteratorAt(hook.PositionOf(e.DeliveryLog)) }), err
}

type messageEndpointParams struct {
	MessagePath
	Paging
}

func (a api) listAttemptedDestinations(ctx context.Context, caller *service.Caller, params *messageEndpointParams, _ *none) (*listResponse[messageEndpointOut], error) {
	webhooks, listErr := a.Webhooks.List(ctx, caller, hook.WebhookFilter{}, 0, hook.MaxWebhooksPerOrg)
	var shown []*messageEndpointOut
	deliveryIDs := map[string]int64{} // by endpoint
	err := a.eachEntry(ctx, caller, params.Message, "", func(entry *service.Entry) bool {
		if at := slices.IndexFunc(webhooks.Items, func(w *hook.Webhook) bool { return w.Ref == entry.WebhookRef }); at >= 0 {
			deliveryIDs[webhooks.Items[at].ID] = entry.ID
			shown = append(shown, &messageEndpointOut{viewEndpoint(webhooks.Items[at]), statusOfDelivery(entry.DeliveryLog, false).standing(), rest.Time(entry.DueAt())})
		}
		return true
	})
	if err = cmp.Or(listErr, err); err != nil {
		return nil, err
	}
	view := func(e *messageEndpointOut) messageEndpointOut { return *e }
	return listAll(&params.Paging, shown, view, ordering[messageEndpointOut]{
		id:         func(e *messageEndpointOut) string { return e.ID },
		key:        func(e *messageEndpointOut) string { return numberKey(deliveryIDs[e.ID]) },
		descending: true,
	})
}

type resendPath struct {
	EndpointPath
	Message string `path:"msg_id"`
}

type emptyResponse struct{}

func (a api) registerDeliveries(tag string) {
	atEndpoint(a, rest.Route{Pattern: "GET" + endpointPath + "/msg", ID: "listAttemptedMessages", Tag: tag}, a.listAttemptedMessages)
	inApp(a, rest.Route{Pattern: "GET" + messagePath + "/endpoint", ID: "listAttemptedDestinations", Tag: tag}, a.listAttemptedDestinations)
	atEndpoint(a, rest.Route{Pattern: "POST" + messagePath + "/endpoint/{endpoint_id}/resend", ID: "resend", Tag: tag, Status: http.StatusAccepted},
		func(ctx context.Context, caller *service.Caller, webhook *hook.Webhook, path *resendPath, _ *none) (*emptyResponse, error) {
			event, err := a.Feed.Get(ctx, caller, path.Message)
			if err != nil {
				return nil, err
			}
			return &emptyResponse{}, a.resend(ctx, caller, event.ID, webhook.ID)
		})
}

// resend redelivers an event to one webhook, as Svix does.
// A delivery that is waiting for its turn will be sent in any case, so Svix's style does not report it as an error.
func (a api) resend(ctx context.Context, caller *service.Caller, eventID, webhookID string) error {
	_, err := a.Deliveries.RedeliverEvent(ctx, caller, eventID, &webhookID)
	failure, ok := errors.AsType[*hook.Error](err)
	if !ok || failure.Code != hook.CodeNothingQueued {
		return err
	}

	reason := failure.Parts[0]
	if reason.Code == hook.CodeBehindHead {
		return nil
	}
	return reason
}
