package svix

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// attemptIDFormat makes an id in the shape of Svix's from the delivery's id and the attempt's number.
const attemptIDFormat = "atmpt_%019d%08d"

// These are the values of an attempt's triggerType.
const (
	triggerScheduled = 0
	triggerManual    = 1
)

func (a api) registerAttempts() {
	const tag = "Message Attempt"

	atEndpoint(a, rest.Route{
		Pattern: "GET /app/{app_id}/attempt/endpoint/{endpoint_id}",
		ID:      "listAttemptsByEndpoint",
		Tag:     tag,
		Needs:   rest.ReadLogs,
	}, a.listAttemptsByEndpoint)

	inApp(a, rest.Route{
		Pattern: "GET /app/{app_id}/attempt/msg/{msg_id}",
		ID:      "listAttemptsByMessage",
		Tag:     tag,
		Needs:   rest.ReadLogs,
	}, a.listAttemptsByMessage)

	// Svix has deprecated the next two routes, but still serves them, and its older clients call them.
	inApp(a, rest.Route{
		Pattern: "GET /app/{app_id}/msg/{msg_id}/attempt",
		ID:      "listAttemptsDeprecated",
		Tag:     tag,
		Needs:   rest.ReadLogs,
	}, a.listAttemptsByMessage)

	inApp(a, rest.Route{
		Pattern: "GET /app/{app_id}/msg/{msg_id}/endpoint/{endpoint_id}/attempt",
		ID:      "listAttemptsForEndpoint",
		Tag:     tag,
		Needs:   rest.ReadLogs,
	}, a.listAttemptsByMessageAndEndpoint)

	inApp(a, rest.Route{
		Pattern: "GET /app/{app_id}/msg/{msg_id}/attempt/{attempt_id}",
		ID:      "getAttempt",
		Tag:     tag,
		Needs:   rest.ReadLogs,
	}, a.getAttempt)

	inApp(a, rest.Route{
		Pattern: "DELETE /app/{app_id}/msg/{msg_id}/attempt/{attempt_id}/content",
		ID:      "expungeAttemptContent",
		Tag:     tag,
		Needs:   "the scopes erase and read",
	}, a.expungeAttemptContent)
}

type attemptPath struct {
	MessagePath
	Attempt  string `path:"attempt_id"`
	Expanded bool   `query:"expanded_statuses"`
}

func (a api) getAttempt(ctx context.Context, caller *service.Caller, path *attemptPath, _ *none) (*attemptOut, error) {
	found, err := a.findAttempt(ctx, caller, path)
	if err != nil {
		return nil, err
	}
	return new(viewAttempt(found, true)), nil
}

func (a api) expungeAttemptContent(
	ctx context.Context, caller *service.Caller, path *attemptPath, _ *none,
) (*none, error) {
	found, err := a.findAttempt(ctx, caller.WithoutPayloads(), path)
	if err != nil {
		return nil, err
	}
	return nil, a.Deliveries.ExpungeResponse(ctx, caller, found.delivery.WebhookID, found.delivery.ID, found.Number)
}

func (a api) findAttempt(ctx context.Context, caller *service.Caller, path *attemptPath) (*attempt, error) {
	for delivery, err := range a.deliveriesOf(ctx, caller, path.Message, anyWebhook, "") {
		if err != nil {
			return nil, err
		}
		for _, candidate := range attemptsOf(delivery) {
			if candidate.id() == path.Attempt {
				return candidate, nil
			}
		}
	}
	return nil, hook.NotFound("attempt")
}

// attempt is an attempt together with its delivery.
type attempt struct {
	*hook.Attempt
	delivery *service.Entry
}

// attemptsOf returns a delivery's attempts, oldest first.
func attemptsOf(delivery *service.Entry) []*attempt {
	attempts := make([]*attempt, len(delivery.History))
	for i := range delivery.History {
		attempts[i] = &attempt{Attempt: &delivery.History[i], delivery: delivery}
	}
	return attempts
}

func (a *attempt) id() string {
	return fmt.Sprintf(attemptIDFormat, a.delivery.ID, a.Number)
}

func (a *attempt) status() status {
	if a.Succeeded() {
		return statusSuccess
	}
	return statusFail
}

type attemptOut struct {
	ID         string `json:"id"`
	MessageID  string `json:"msgId"`
	EndpointID string `json:"endpointId"`
	URL        string `json:"url" doc:"Empty if the URL was not recorded."`
	Response   string `json:"response" doc:"The response's body, or the reason why there was no response."`
	StatusCode int    `json:"responseStatusCode"`
	DurationMS int64  `json:"responseDurationMs"`
	StatusFields
	TriggerType int         `json:"triggerType" enum:"0,1"`
	Timestamp   time.Time   `json:"timestamp"`
	Message     *MessageOut `json:"msg,omitempty"`
}

func viewAttempt(a *attempt, withContent bool) attemptOut {
	view := attemptOut{
		ID:           a.id(),
		MessageID:    a.delivery.EventID,
		EndpointID:   a.delivery.WebhookID,
		URL:          a.delivery.URLs[a.Sent.SnapshotID],
		Response:     "{}",
		StatusCode:   a.HTTPStatus(),
		DurationMS:   a.Duration.Milliseconds(),
		StatusFields: a.status().fields(),
		TriggerType:  triggerScheduled,
		Timestamp:    a.StartedAt,
	}
	if a.Manual {
		view.TriggerType = triggerManual
	}
	if withContent {
		view.Response = a.responseText()
	}
	return view
}

// hiddenResponse takes the place of a response that the caller may not see.
const hiddenResponse = "(hidden by Arauto: this needs the scope payloads)"

func (a *attempt) responseText() string {
	if a.ResponseHidden {
		return hiddenResponse
	}
	return cmp.Or(string(a.ResponseBody), a.Error)
}
