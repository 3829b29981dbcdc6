package svix

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// registerDeliveries adds the routes about deliveries. Svix has no word for a delivery. It shows one as a message
// of an endpoint, or as an endpoint of a message.
func (a api) registerDeliveries() {
	const tag = "Message Attempt"

	atEndpoint(a, rest.Route{
		Pattern: "GET /app/{app_id}/endpoint/{endpoint_id}/msg",
		ID:      "listAttemptedMessages",
		Tag:     tag,
		Needs:   rest.ReadLogs,
	}, a.listAttemptedMessages)

	inApp(a, rest.Route{
		Pattern: "GET /app/{app_id}/msg/{msg_id}/endpoint",
		ID:      "listAttemptedDestinations",
		Tag:     tag,
		Needs:   rest.Read,
	}, a.listAttemptedDestinations)

	inApp(a, rest.Route{
		Pattern: "POST /app/{app_id}/msg/{msg_id}/endpoint/{endpoint_id}/resend",
		ID:      "resend",
		Tag:     tag,
		Needs:   rest.Retry,
		Status:  http.StatusAccepted,
	}, a.resend)
}

type endpointMessageParams struct {
	EndpointPath
	MessageFilter
	StatusFilter
}

type endpointMessageOut struct {
	MessageOut
	StatusFields
	NextAttempt *time.Time `json:"nextAttempt"`
}

// listAttemptedMessages lists the deliveries of one endpoint.
func (a api) listAttemptedMessages(
	ctx context.Context, caller *service.Caller, webhook *hook.Webhook, params *endpointMessageParams, _ *none,
) (*listResponse[endpointMessageOut], error) {
	past, err := params.position(func(eventID string) (hook.Position, error) {
		return a.deliveryPosition(ctx, caller, webhook.ID, eventID)
	})
	if err != nil {
		return nil, err
	}
	filter, err := params.eventFilter()
	if err != nil {
		return nil, err
	}

	query := hook.LogQuery{Events: filter, Past: past, OldestFirst: params.isBackwards(), Limit: params.Limit}
	if wanted, ok := params.wanted(); ok {
		query.Status = wanted.deliveryStatus()
	}
	found, err := a.Deliveries.Entries(ctx, params.reader(caller), webhook.ID, query)
	if err != nil {
		return nil, err
	}
	// The query cannot tell "pending" from "sending", because both are stored as pending.
	found.Items = slices.DeleteFunc(found.Items, func(delivery *service.Entry) bool {
		return !params.selects(statusOfDelivery(delivery.DeliveryLog, true))
	})

	view := func(delivery *service.Entry) endpointMessageOut {
		return endpointMessageOut{
			MessageOut:   viewMessage(delivery.Event, params.WithContent),
			StatusFields: statusOfDelivery(delivery.DeliveryLog, params.Expanded).fields(),
			NextAttempt:  rest.Time(delivery.DueAt()),
		}
	}
	iteratorOf := func(delivery *service.Entry) string { return iteratorAt(hook.PositionOf(delivery.DeliveryLog)) }
	return newPage(&params.Paging, found, view, iteratorOf), nil
}

// deliveryPosition returns the position of an event's delivery in a webhook's log.
func (a api) deliveryPosition(
	ctx context.Context, caller *service.Caller, webhookID, eventID string,
) (hook.Position, error) {
	query := hook.LogQuery{Events: hook.EventFilter{ID: eventID}, Limit: 1}
	found, err := a.Deliveries.List(ctx, caller.WithoutPayloads(), webhookID, query)
	if err != nil {
		return hook.Position{}, err
	}
	if len(found.Items) == 0 {
		return hook.Position{}, errIterator
	}
	return hook.PositionOf(found.Items[0]), nil
}

type messageEndpointParams struct {
	MessagePath
	Paging
}

type messageEndpointOut struct {
	EndpointOut
	StatusFields
	NextAttempt *time.Time `json:"nextAttempt"`
}

// listAttemptedDestinations lists the deliveries of one message.
func (a api) listAttemptedDestinations(
	ctx context.Context, caller *service.Caller, params *messageEndpointParams, _ *none,
) (*listResponse[messageEndpointOut], error) {
	webhooks, err := a.allWebhooks(ctx, caller)
	if err != nil {
		return nil, err
	}
	webhooksByRef := map[int64]*hook.Webhook{}
	for _, webhook := range webhooks {
		webhooksByRef[webhook.Ref] = webhook
	}

	var deliveries []*hook.DeliveryLog
	for delivery, err := range a.deliveriesOf(ctx, caller.WithoutPayloads(), params.Message, anyWebhook, "") {
		if err != nil {
			return nil, err
		}
		if webhooksByRef[delivery.WebhookRef] != nil {
			deliveries = append(deliveries, delivery.DeliveryLog)
		}
	}

	view := func(delivery *hook.DeliveryLog) messageEndpointOut {
		return messageEndpointOut{
			EndpointOut:  viewEndpoint(webhooksByRef[delivery.WebhookRef]),
			StatusFields: statusOfDelivery(delivery, false).fields(),
			NextAttempt:  rest.Time(delivery.DueAt()),
		}
	}
	return newSortedPage(&params.Paging, deliveries, view, ordering[hook.DeliveryLog]{
		id:         func(delivery *hook.DeliveryLog) string { return delivery.WebhookID },
		key:        func(delivery *hook.DeliveryLog) string { return numberKey(delivery.ID) },
		descending: true,
	})
}

// anyWebhook makes [api.deliveriesOf] yield the deliveries to every webhook.
const anyWebhook = ""

// deliveriesOf yields the deliveries of the message that has name as its id or its eventId. It stops after an error.
// If a tag is given, it yields nothing unless the message has that tag.
func (a api) deliveriesOf(
	ctx context.Context, caller *service.Caller, name, webhookID, tag string,
) iter.Seq2[*service.Entry, error] {
	return func(yield func(*service.Entry, error) bool) {
		event, err := a.Feed.Get(ctx, caller.WithoutPayloads(), name)
		if err != nil {
			yield(nil, err)
			return
		}

		query := hook.LogQuery{Events: hook.EventFilter{ID: event.ID, Tag: tag}, Limit: hook.MaxWebhooksPerOrg}
		for {
			page, err := a.Deliveries.Entries(ctx, caller, webhookID, query)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, delivery := range page.Items {
				if !yield(delivery, nil) {
					return
				}
			}
			if !page.HasMore {
				return
			}
			query.Past = page.Next
		}
	}
}

type resendPath struct {
	EndpointPath
	Message string `path:"msg_id"`
}

type emptyResponse struct{}

// resend redelivers a message to one endpoint.
func (a api) resend(
	ctx context.Context, caller *service.Caller, path *resendPath, _ *none,
) (*emptyResponse, error) {
	_, err := a.Deliveries.RedeliverEvent(ctx, caller, path.Message, &path.Endpoint)
	if notQueued, ok := errors.AsType[*hook.Error](err); ok && notQueued.Code == hook.CodeNothingQueued {
		err = notQueued.Parts[0] // This is the reason for the only webhook.
	}
	// A delivery that is waiting for its turn will be sent in any case, so this style does not report it as an error.
	if err != nil && hook.CodeOf(err) != hook.CodeBehindHead {
		return nil, err
	}
	return &emptyResponse{}, nil
}
