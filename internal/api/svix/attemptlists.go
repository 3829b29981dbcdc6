package svix

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

const (
	// maxDeliveryPages limits how many pages of deliveries are read to fill one page of attempts.
	maxDeliveryPages = 5
	// maxAttemptDelay is how long after a message was published its attempts are still found by the parameter "after".
	// Deliveries are searched by the time of their message, so the search must start earlier than the period.
	maxAttemptDelay = 14 * 24 * time.Hour
)

// AttemptFilter has the query parameters that select attempts, and that say how to show them.
// It is exported because huma only reads an embedded struct whose type is exported.
type AttemptFilter struct {
	MessageFilter
	StatusFilter
	CodeClass   string `query:"status_code_class" enum:"0,100,200,300,400,500"`
	WithMessage bool   `query:"with_msg"`
}

// selects reports whether an attempt passes the filter. events is the result of f.eventFilter.
func (f *AttemptFilter) selects(candidate *attempt, events *hook.EventFilter) bool {
	// The period applies to the start of the attempt, and not to the time of its message.
	event := *candidate.delivery.Event
	event.ClockAt = candidate.StartedAt
	// The query has selected by the tag already, and the event's own tags may be hidden.
	event.Tags = hook.Tags{events.Tag}
	if !events.Selects(&event) || !f.StatusFilter.selects(candidate.status()) {
		return false
	}

	codeClass := candidate.StatusCode / 100 * 100
	return f.CodeClass == "" || f.CodeClass == strconv.Itoa(codeClass)
}

func (f *AttemptFilter) view(selected *attempt) attemptOut {
	view := viewAttempt(selected, f.WithContent)
	if f.WithMessage {
		view.Message = new(viewMessage(selected.delivery.Event, f.WithContent))
	}
	return view
}

// attemptIterator says where a page of an endpoint's attempts begins. Its text is the id of the attempt that the
// previous page ended with. That may be followed by a dot and the position of the attempt's delivery.
type attemptIterator struct {
	attemptID string
	// deliveryID is 0 if the iterator does not name an attempt.
	deliveryID int64
	// cursor is empty if the client has sent only an attempt's id.
	cursor      string
	isBackwards bool
}

func iteratorOfAttempt(last *attempt) string {
	return last.id() + "." + cursorCodec.PositionCursor(hook.PositionOf(last.delivery.DeliveryLog))
}

func parseAttemptIterator(paging *Paging) attemptIterator {
	iterator := attemptIterator{isBackwards: paging.isBackwards()}
	iterator.attemptID, iterator.cursor, _ = strings.Cut(paging.start(), ".")

	// A malformed id leaves deliveryID at 0, which no delivery has.
	var number int
	_, _ = fmt.Sscanf(iterator.attemptID, attemptIDFormat, &iterator.deliveryID, &number)
	return iterator
}

// hasPassed reports whether the attempt belongs to the iterator's delivery and was already shown on an earlier page.
func (i *attemptIterator) hasPassed(candidate *attempt) bool {
	if candidate.delivery.ID != i.deliveryID {
		return false
	}
	if i.isBackwards {
		return candidate.id() <= i.attemptID
	}
	return candidate.id() >= i.attemptID
}

// positionBeforeDelivery returns the position from which a search finds the iterator's own delivery again.
// That delivery may have more attempts than the previous page showed.
func (a api) positionBeforeDelivery(
	ctx context.Context, caller *service.Caller, webhookID string, iterator *attemptIterator,
) (hook.Position, error) {
	var position hook.Position
	var err error
	if iterator.cursor != "" {
		position, err = cursorCodec.ParsePosition(iterator.cursor)
	} else {
		position, err = a.Deliveries.Position(ctx, caller, webhookID, iterator.deliveryID)
	}
	if err != nil {
		return hook.Position{}, err
	}

	if iterator.isBackwards {
		position.ID--
	} else {
		position.ID++
	}
	return position, nil
}

type endpointAttemptParams struct {
	EndpointPath
	AttemptFilter
}

// listAttemptsByEndpoint lists attempts by their message, newest first, and then by their number.
func (a api) listAttemptsByEndpoint(
	ctx context.Context, caller *service.Caller, webhook *hook.Webhook, params *endpointAttemptParams, _ *none,
) (*listResponse[attemptOut], error) {
	iterator := parseAttemptIterator(&params.Paging)
	past, err := params.position(func(string) (hook.Position, error) {
		return a.positionBeforeDelivery(ctx, caller, webhook.ID, &iterator)
	})
	if err != nil {
		return nil, err
	}
	filter, err := params.eventFilter()
	if err != nil {
		return nil, err
	}

	query := hook.LogQuery{Events: filter, Past: past, OldestFirst: iterator.isBackwards, Limit: params.Limit}
	if params.After != "" {
		query.Events.Period.Since = filter.Period.Since.Add(-maxAttemptDelay)
	}
	isWanted := func(candidate *attempt) bool {
		return !iterator.hasPassed(candidate) && params.selects(candidate, &filter)
	}
	found, err := a.searchAttempts(ctx, params.reader(caller), webhook.ID, query, isWanted)
	if err != nil {
		return nil, err
	}
	return newPage(&params.Paging, found, params.view, iteratorOfAttempt), nil
}

// searchAttempts reads a webhook's deliveries until it has query.Limit wanted attempts, or has read a few pages.
func (a api) searchAttempts(
	ctx context.Context, caller *service.Caller, webhookID string, query hook.LogQuery, isWanted func(*attempt) bool,
) (hook.PartialPage[attempt], error) {
	var found hook.PartialPage[attempt]
	for range maxDeliveryPages {
		deliveries, err := a.Deliveries.Entries(ctx, caller, webhookID, query)
		if err != nil {
			return hook.PartialPage[attempt]{}, err
		}

		for _, delivery := range deliveries.Items {
			attempts := attemptsOf(delivery)
			if !query.OldestFirst {
				slices.Reverse(attempts)
			}
			for _, candidate := range attempts {
				if isWanted(candidate) {
					found.Items = append(found.Items, candidate)
				}
			}
		}

		found.HasMore = deliveries.HasMore
		found.Next = deliveries.Next
		if !found.HasMore || len(found.Items) >= query.Limit {
			break
		}
		query.Past = deliveries.Next
	}
	return found, nil
}

type messageAttemptParams struct {
	MessagePath
	AttemptFilter
	Endpoint string `query:"endpoint_id"`
}

// listAttemptsByMessage lists attempts by their start, newest first. It reads them all, and sorts them in memory.
func (a api) listAttemptsByMessage(
	ctx context.Context, caller *service.Caller, params *messageAttemptParams, _ *none,
) (*listResponse[attemptOut], error) {
	filter, err := params.eventFilter()
	if err != nil {
		return nil, err
	}
	webhookID := anyWebhook
	if params.Endpoint != "" {
		webhook, err := a.Webhooks.Get(ctx, caller, params.Endpoint)
		if err != nil {
			return nil, err
		}
		webhookID = webhook.ID
	}

	var attempts []*attempt
	for delivery, err := range a.deliveriesOf(ctx, params.reader(caller), params.Message, webhookID, filter.Tag) {
		if err != nil {
			return nil, err
		}
		for _, candidate := range attemptsOf(delivery) {
			if params.selects(candidate, &filter) {
				attempts = append(attempts, candidate)
			}
		}
		if len(attempts) > hook.MaxPageAttempts {
			return nil, hook.Errorf(hook.CodeLimitExceeded,
				"the message has more than %d attempts; name an endpoint_id", hook.MaxPageAttempts)
		}
	}

	return newSortedPage(&params.Paging, attempts, params.view, ordering[attempt]{
		id:         (*attempt).id,
		key:        func(item *attempt) string { return numberKey(item.StartedAt.UnixMicro()) + item.id() },
		descending: true,
	})
}

type messageEndpointAttemptParams struct {
	MessagePath
	AttemptFilter
	Endpoint string `path:"endpoint_id" doc:"The endpoint's id or uid."`
}

// listAttemptsByMessageAndEndpoint is listAttemptsByMessage with the endpoint in the path.
func (a api) listAttemptsByMessageAndEndpoint(
	ctx context.Context, caller *service.Caller, params *messageEndpointAttemptParams, _ *none,
) (*listResponse[attemptOut], error) {
	asQuery := &messageAttemptParams{
		MessagePath:   params.MessagePath,
		AttemptFilter: params.AttemptFilter,
		Endpoint:      params.Endpoint,
	}
	return a.listAttemptsByMessage(ctx, caller, asQuery, nil)
}
