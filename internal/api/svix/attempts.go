package svix

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type attemptOut struct {
	ID         string `json:"id"`
	MessageID  string `json:"msgId"`
	EndpointID string `json:"endpointId"`
	URL        string `json:"url" doc:"Empty where that is not on record."`
	Response   string `json:"response" doc:"The answer's body, or why none came."`
	StatusCode int    `json:"responseStatusCode"`
	DurationMS int64  `json:"responseDurationMs"`
	Standing
	TriggerType int         `json:"triggerType" enum:"0,1"`
	Timestamp   time.Time   `json:"timestamp"`
	Message     *MessageOut `json:"msg,omitempty"`
}

// attempt is one of a delivery's.
type attempt struct {
	*service.Entry
	made *hook.Attempt
}

// An attempt's id is its delivery's and its number, in the shape of Svix's.
const attemptID = "atmpt_%019d%08d"

func (t *attempt) id() string { return fmt.Sprintf(attemptID, t.ID, t.made.Number) }

// iterator is the attempt's id, a dot, and its delivery's position in the log.
func (t *attempt) iterator() string {
	return t.id() + "." + positions.PositionCursor(hook.PositionOf(t.DeliveryLog))
}

func (t *attempt) status() status {
	return map[bool]status{true: success, false: fail}[t.made.Succeeded()]
}

func (t *attempt) view(withContent bool) attemptOut {
	made := t.made
	shown := attemptOut{
		ID: t.id(), MessageID: t.EventID, EndpointID: t.WebhookID, URL: t.URLs[made.Sent.SnapshotID], Response: "{}", StatusCode: made.HTTPStatus(),
		DurationMS: made.Duration.Milliseconds(), Standing: t.status().standing(), TriggerType: map[bool]int{true: 1}[made.Manual], Timestamp: made.StartedAt,
	}
	if withContent {
		shown.Response = cmp.Or(string(made.ResponseBody), made.Error)
	}
	return shown
}

// attemptsOf returns those of some deliveries, each one's newest first, or oldest first.
func attemptsOf(entries []*service.Entry, isOldestFirst bool) (all []*attempt) {
	for _, entry := range entries {
		for i := range entry.History {
			if !isOldestFirst {
				i = len(entry.History) - 1 - i
			}
			all = append(all, &attempt{entry, &entry.History[i]})
		}
	}
	return all
}

// AttemptFilter is exported only because embedding needs it.
type AttemptFilter struct {
	MessageFilter
	StatusFilter
	CodeClass   string `query:"status_code_class" enum:"0,100,200,300,400,500"`
	WithMessage bool   `query:"with_msg"`
}

// keep returns the attempts that pass. The period is that of their own start.
func (f *AttemptFilter) keep(attempts []*attempt, filter hook.EventFilter) []*attempt {
	return slices.DeleteFunc(attempts, func(t *attempt) bool {
		timed := *t.Event
		timed.ClockAt = t.made.StartedAt
		return !filter.Selects(&timed) || !f.selects(t.status()) || f.CodeClass != "" && f.CodeClass != strconv.Itoa(t.made.StatusCode/100*100)
	})
}

func (f *AttemptFilter) view(t *attempt) attemptOut {
	shown := t.view(f.WithContent)
	if f.WithMessage {
		shown.Message = new(viewMessage(t.Event, f.WithContent))
	}
	return shown
}

type endpointAttemptParams struct {
	EndpointPath
	AttemptFilter
}

// listByEndpoint goes through the endpoint's messages, newest first, and reads a few pages of them to fill one of attempts.
func (a api) listByEndpoint(ctx context.Context, caller *service.Caller, webhook *hook.Webhook, params *endpointAttemptParams, _ *none) (*listResponse[attemptOut], error) {
	const mostPages, longestWait = 5, 14 * 24 * time.Hour
	iterator, isBackwards := params.past()
	pastID, cursor, _ := strings.Cut(iterator, ".")
	direction := map[bool]int{false: -1, true: 1}[isBackwards]
	var pastDelivery int64
	past, pastErr := params.place(func(string) (place hook.Position, err error) {
		_, _ = fmt.Sscanf(pastID, attemptID, &pastDelivery, new(int)) // else no delivery is found
		if cursor != "" {
			place, err = positions.ParsePosition(cursor)
		} else {
			place, err = a.Deliveries.Position(ctx, caller, webhook.ID, pastDelivery)
		}
		place.ID -= int64(direction) // that delivery may have more attempts
		return place, err
	})
	filter, err := params.events()
	query := hook.LogQuery{Events: filter, Past: past, OldestFirst: isBackwards, Limit: params.Limit}
	if params.After != "" {
		query.Events.Period.Since = filter.Period.Since.Add(-longestWait)
	}
	found := hook.PartialPage[attempt]{Page: hook.Page[attempt]{HasMore: true}}
	err = cmp.Or(pastErr, err)
	for pages := 0; err == nil && found.HasMore && len(found.Items) < params.Limit && pages < mostPages; pages++ {
		var entries hook.PartialPage[service.Entry]
		entries, err = a.Deliveries.Entries(ctx, caller, webhook.ID, query)
		unseen := slices.DeleteFunc(attemptsOf(entries.Items, isBackwards), func(t *attempt) bool { return t.ID == pastDelivery && cmp.Compare(t.id(), pastID) != direction })
		found.Items, found.HasMore, found.Next, query.Past = append(found.Items, params.keep(unseen, filter)...), entries.HasMore, entries.Next, entries.Next
	}
	return listOf(&params.Paging, found, params.view, (*attempt).iterator), err
}

// eachEntry visits the deliveries of a message, to one webhook or with "" to all, until visit returns false.
func (a api) eachEntry(ctx context.Context, caller *service.Caller, message, webhookID string, visit func(*service.Entry) bool) error {
	event, err := a.Feed.Get(ctx, caller, message)
	for found := (hook.PartialPage[service.Entry]{Page: hook.Page[service.Entry]{HasMore: true}}); err == nil && found.HasMore; {
		found, err = a.Deliveries.Entries(ctx, caller, webhookID, hook.LogQuery{Events: hook.EventFilter{ID: event.ID}, Past: found.Next, Limit: hook.MaxWebhooksPerOrg})
		for _, entry := range found.Items {
			if !visit(entry) {
				return err
			}
		}
	}
	return err
}

type messageAttemptParams struct {
	MessagePath
	AttemptFilter
	Endpoint string `query:"endpoint_id"`
}

func (a api) listByMessage(ctx context.Context, caller *service.Caller, params *messageAttemptParams, _ *none) (*listResponse[attemptOut], error) {
	filter, err := params.events()
	webhook := new(hook.Webhook)
	if err == nil && params.Endpoint != "" {
		webhook, err = a.Webhooks.Get(ctx, caller, params.Endpoint)
	}
	if err != nil {
		return nil, err
	}
	var attempts []*attempt
	err = a.eachEntry(ctx, caller, params.Message, webhook.ID, func(entry *service.Entry) bool {
		attempts = append(attempts, params.keep(attemptsOf([]*service.Entry{entry}, false), filter)...)
		return len(attempts) <= hook.MaxPageAttempts
	})
	if err != nil {
		return nil, err
	} else if len(attempts) > hook.MaxPageAttempts {
		return nil, hook.Errorf(hook.CodeLimitExceeded, "the message has more than %d attempts; name an endpoint_id", hook.MaxPageAttempts)
	}
	return listAll(&params.Paging, attempts, params.view, ordering[attempt]{
		id:         (*attempt).id,
		key:        func(t *attempt) string { return numberKey(t.made.StartedAt.UnixMicro()) + t.id() },
		descending: true,
	})
}

type messageEndpointAttemptParams struct {
	MessagePath
	AttemptFilter
	Endpoint string `path:"endpoint_id" doc:"The endpoint's id or uid."`
}

// listByMessageAndEndpoint is the older form of listByMessage with an endpoint_id.
func (a api) listByMessageAndEndpoint(
	ctx context.Context, caller *service.Caller, params *messageEndpointAttemptParams, _ *none,
) (*listResponse[attemptOut], error) {
	return a.listByMessage(ctx, caller, &messageAttemptParams{params.MessagePath, params.AttemptFilter, params.Endpoint}, nil)
}

type attemptPath struct {
	MessagePath
	Attempt  string `path:"attempt_id"`
	Expanded bool   `query:"expanded_statuses"`
}

func (a api) findAttempt(ctx context.Context, caller *service.Caller, path *attemptPath) (*attempt, error) {
	var found *attempt
	err := a.eachEntry(ctx, caller, path.Message, "", func(entry *service.Entry) bool {
		for _, made := range attemptsOf([]*service.Entry{entry}, false) {
			if made.id() == path.Attempt {
				found = made
			}
		}
		return found == nil
	})
	if found == nil {
		return nil, cmp.Or(err, hook.NotFound("attempt"))
	}
	return found, nil
}

func (a api) registerAttempts() {
	const tag, path = "Message Attempt", messagePath + "/attempt/{attempt_id}"
	atEndpoint(a, rest.Route{Pattern: "GET /app/{app_id}/attempt/endpoint/{endpoint_id}", ID: "listAttemptsByEndpoint", Tag: tag}, a.listByEndpoint)
	inApp(a, rest.Route{Pattern: "GET /app/{app_id}/attempt/msg/{msg_id}", ID: "listAttemptsByMessage", Tag: tag}, a.listByMessage)
	// Svix has deprecated the next two routes, but still serves them, and its older clients call them.
	inApp(a, rest.Route{Pattern: "GET" + messagePath + "/attempt", ID: "listAttemptsDeprecated", Tag: tag}, a.listByMessage)
	inApp(a, rest.Route{Pattern: "GET" + messagePath + "/endpoint/{endpoint_id}/attempt", ID: "listAttemptsForEndpoint", Tag: tag},
		a.listByMessageAndEndpoint)
	inApp(a, rest.Route{Pattern: "GET" + path, ID: "getAttempt", Tag: tag},
		func(ctx context.Context, caller *service.Caller, path *attemptPath, _ *none) (*attemptOut, error) {
			return viewed(func(t *attempt) attemptOut { return t.view(true) })(a.findAttempt(ctx, caller, path))
		})
	inApp(a, rest.Route{Pattern: "DELETE" + path + "/content", ID: "expungeAttemptContent", Tag: tag},
		func(ctx context.Context, caller *service.Caller, path *attemptPath, _ *none) (*none, error) {
			found, err := a.findAttempt(ctx, caller, path)
			if err != nil {
				return nil, err
			}
			return nil, a.Deliveries.ExpungeResponse(ctx, caller, found.WebhookID, found.ID, found.made.Number)
		})
	a.registerDeliveries(tag)
}
