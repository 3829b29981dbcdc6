package v1

import (
	"context"
	"net/http"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type webhook struct {
	ID                      string           `json:"id"`
	Secret                  string           `json:"secret,omitempty" doc:"Shown only when the webhook is made, and never for ed25519."`
	Signing                 hook.Signing     `json:"signing" enum:"hmac,ed25519"`
	PublicKey               string           `json:"public_key,omitempty" doc:"With ed25519: what verifies the deliveries."`
	OrgID                   int64            `json:"org_id"`
	URL                     string           `json:"url" doc:"With its credentials masked. For a destination, its address."`
	Description             string           `json:"description"`
	Events                  []string         `json:"events"`
	Filter                  *string          `json:"filter"`
	UID                     *string          `json:"uid"`
	Channels                []string         `json:"channels"`
	Metadata                hook.Metadata    `json:"metadata"`
	Destination             *destination     `json:"destination,omitempty"`
	APIVersion              *string          `json:"api_version"`
	Transform               *transform       `json:"transform,omitempty"`
	Batch                   *batching        `json:"batch,omitempty"`
	Timeout                 string           `json:"timeout,omitempty" doc:"Where the operator has set one over the profile's."`
	RetrySchedule           []string         `json:"retry_schedule,omitzero" doc:"Likewise."`
	Headers                 hook.Headers     `json:"headers" doc:"Each value is shown as ***."`
	OAuth2                  *oAuth2          `json:"oauth2,omitempty"`
	TLS                     *webhookTLS      `json:"tls,omitempty"`
	Payload                 hook.Payload     `json:"payload" enum:"full,thin"`
	Profile                 string           `json:"profile"`
	Ordering                hook.Ordering    `json:"ordering" enum:"strict,per_object,none"`
	MaxInFlight             int              `json:"max_in_flight"`
	MaxRequestsPerSecond    *float64         `json:"max_requests_per_second"`
	Status                  hook.Status      `json:"status" enum:"enabled,paused,disabled"`
	StatusReason            *hook.StopReason `json:"status_reason" doc:"manual, consecutive_failures, recurring_exhaustion, failing_too_long, gone or abandoned; null while enabled."`
	Health                  hook.Health      `json:"health" doc:"healthy; idle before a first success; degraded while a delivery is exhausted or a lane waits for a retry; failing; held; or its status if stopped."`
	Held                    bool             `json:"held" doc:"Nothing is sent, under a hold by the operator."`
	ETag                    string           `json:"etag" doc:"As in the ETag header, without the quotes."`
	NextSequence            int64            `json:"next_sequence"`
	PendingCount            int64            `json:"pending_count"`
	OldestPendingAt         *time.Time       `json:"oldest_pending_at"`
	LastSuccessAt           *time.Time       `json:"last_success_at"`
	FailingSince            *time.Time       `json:"failing_since" doc:"The first failure since the last success."`
	LastError               *string          `json:"last_error" doc:"Null once an attempt has succeeded."`
	PreviousSecretExpiresAt *time.Time       `json:"previous_secret_expires_at" doc:"When the last overlap ends."`
	CreatedAt               time.Time        `json:"created_at"`
	UpdatedAt               time.Time        `json:"updated_at"`
}

func (w *webhook) Version() string { return w.ETag }

func (w *webhook) Location() string { return "/v1/webhooks/" + w.ID }

var webhooks = listing[hook.Webhook, webhook]{
	List:     "webhook",
	position: func(w *hook.Webhook) string { return decimal(w.Ref) },
	view: func(w *hook.Webhook) webhook {
		masked := w.Credentials.Masked()
		timeout, retrySchedule := w.Overrides.Texts()
		return webhook{
			ID: w.ID, OrgID: w.OrgID, URL: hook.MaskURL(w.URL), Description: w.Description, Events: rest.Strings(w.Patterns),
			Signing: w.Secrets[0].Signing(), PublicKey: w.Secrets[0].PublicKey(), Filter: rest.OrNull(w.Filter),
			Headers: masked.Headers, OAuth2: rest.OrNull(oAuth2(masked.OAuth2)), TLS: rest.OrNull(webhookTLS(masked.TLS)),
			Payload: w.Payload, Profile: w.Profile, Ordering: w.Ordering,
			MaxInFlight: w.MaxInFlight, MaxRequestsPerSecond: rest.OrNull(w.MaxRequestsPerSecond),
			Status: w.Queue.Status, StatusReason: rest.OrNull(w.Queue.Reason),
			UID: rest.OrNull(w.UID), Channels: rest.Strings(w.Channels), Metadata: rest.Map(w.Metadata),
			APIVersion: rest.OrNull(w.APIVersion), Transform: rest.OrNull(transform(w.Transform)), Batch: rest.OrNull(batching(w.Batch)), Timeout: timeout, RetrySchedule: retrySchedule,
			Destination: (*destination)(w.Destination.Masked().OrNil()), Health: w.Health(), Held: w.Held, ETag: w.Version(),
			NextSequence: w.Queue.LastSequence + 1, PendingCount: w.Queue.Pending, OldestPendingAt: rest.Time(w.OldestPendingAt),
			LastSuccessAt: rest.Time(w.Queue.LastSuccessAt), FailingSince: rest.Time(w.Queue.FailingSince), LastError: rest.OrNull(w.Queue.LastError),
			PreviousSecretExpiresAt: rest.Time(w.Secrets.OverlapEnd(time.Now())), CreatedAt: w.CreatedAt, UpdatedAt: w.UpdatedAt,
		}
	},
}

// WebhookSettings is exported only because embedding needs it.
type WebhookSettings struct {
	Description          rest.Clearable[string]        `json:"description,omitzero"`
	Payload              *hook.Payload                 `json:"payload,omitempty" enum:"full,thin" doc:"A thin delivery has no data."`
	Profile              *string                       `json:"profile,omitempty" doc:"The wire format and delivery policy."`
	Ordering             *hook.Ordering                `json:"ordering,omitempty" enum:"strict,per_object,none" doc:"The profile's, if absent."`
	MaxInFlight          *int                          `json:"max_in_flight,omitempty" minimum:"1" maximum:"256"`
	MaxRequestsPerSecond rest.Clearable[float64]       `json:"max_requests_per_second,omitzero" doc:"The profile's, if absent. Null is no cap."`
	Filter               rest.Clearable[string]        `json:"filter,omitzero" doc:"A CEL expression over type, object and data, such as data.total > 100. Only the events that match are sent."`
	Channels             rest.Clearable[hook.Channels] `json:"channels,omitzero" doc:"With any, only the events that have one of them are sent."`
	UID                  rest.Clearable[string]        `json:"uid,omitzero" doc:"A second name, unique in the org, which Svix's style takes in place of the id."`
	Metadata             rest.Clearable[hook.Metadata] `json:"metadata,omitzero" doc:"Your own notes. It replaces them all."`
	Destination          rest.Clearable[destination]   `json:"destination,omitzero" doc:"A queue or a bucket, in place of a url. It is replaced whole; a credential of *** is kept."`
	APIVersion           rest.Clearable[string]        `json:"api_version,omitzero" doc:"It gets an event's data for this version, where the publisher gave any."`
	Transform            rest.Clearable[transform]     `json:"transform,omitzero" doc:"Makes the body, in place of the profile."`
	Batch                rest.Clearable[batching]      `json:"batch,omitzero" doc:"Sends events several to a request."`
	Timeout              rest.Clearable[string]        `json:"timeout,omitzero" doc:"With an operator key: such as 30s, over the profile's."`
	RetrySchedule        rest.Clearable[[]string]      `json:"retry_schedule,omitzero" doc:"With an operator key: the pauses between attempts, such as 5m, over the profile's."`
	Headers              rest.Clearable[hook.Headers]  `json:"headers,omitzero" doc:"Sent with each request. It replaces them all; a value of *** keeps that one."`
	OAuth2               rest.Clearable[oAuth2]        `json:"oauth2,omitzero" doc:"Client credentials, whose token is sent with each request."`
	TLS                  rest.Clearable[webhookTLS]    `json:"tls,omitzero" doc:"A client certificate, a private CA, or both."`
}

func (s *WebhookSettings) change(url *string, events *[]string) service.WebhookChange {
	return service.WebhookChange{
		URL: url, Events: events, Description: s.Description.Given, Payload: s.Payload, Profile: s.Profile,
		Ordering: s.Ordering, MaxInFlight: s.MaxInFlight, MaxRequestsPerSecond: s.MaxRequestsPerSecond.Given,
		APIVersion: s.APIVersion.Given, Transform: (*hook.Transform)(s.Transform.Given), Batch: (*hook.Batch)(s.Batch.Given), Timeout: s.Timeout.Given, RetrySchedule: s.RetrySchedule.Given,
		Destination: (*hook.Destination)(s.Destination.Given), UID: s.UID.Given, Channels: s.Channels.Given, Metadata: s.Metadata.Given,
		Filter: s.Filter.Given, Headers: s.Headers.Given, OAuth2: (*hook.OAuth2)(s.OAuth2.Given), TLS: (*hook.TLS)(s.TLS.Given),
	}
}

type newWebhook struct {
	URL    string   `json:"url,omitempty" example:"https://hooks.example.com/arauto" doc:"Required unless there is a destination."`
	Events []string `json:"events" doc:"Types, or patterns such as card.*, *.created or *."`
	WebhookSettings
	Signing      *hook.Signing `json:"signing,omitempty" enum:"hmac,ed25519" doc:"hmac if absent. To change it later, rotate the secret."`
	Secret       *string       `json:"secret,omitempty" doc:"A secret from an earlier sender. Generated if absent."`
	NextSequence *int64        `json:"next_sequence,omitempty" minimum:"1" doc:"Carries a count on from an earlier sender."`
	Status       hook.Status   `json:"status,omitempty" enum:"enabled,paused,disabled" doc:"enabled if absent."`
}

type webhookChange struct {
	URL    *string   `json:"url,omitempty"`
	Events *[]string `json:"events,omitempty"`
	WebhookSettings
}

// WebhookPath is exported only because embedding needs it.
type WebhookPath struct {
	WebhookID string `path:"webhook_id"`
}

type webhookListParams struct {
	rest.Paging
	Status    hook.Status `query:"status" enum:"enabled,paused,disabled"`
	Failing   string      `query:"failing" enum:"true,false" doc:"Whether an attempt has failed since the last success."`
	Unhealthy bool        `query:"unhealthy" doc:"Only those that are failing, or have a delivery that is exhausted or waits for a retry."`
}

const webhooksTag = "Webhooks"

func (a api) registerWebhooks(style *rest.Style) {
	const tag = webhooksTag
	rest.Handle(style, rest.Route{Pattern: "POST /webhooks", ID: "createWebhook", Tag: tag, Summary: "Register a webhook", Description: needsManage, Status: http.StatusCreated},
		func(ctx context.Context, caller *service.Caller, _ *none, body *newWebhook) (*webhook, error) {
			created, err := a.Webhooks.Create(ctx, caller, service.NewWebhook{
				WebhookChange: body.change(&body.URL, &body.Events), Signing: body.Signing, Secret: body.Secret, NextSequence: body.NextSequence, Status: body.Status,
			})
			if err != nil {
				return nil, err
			}
			shown := webhooks.view(created)
			shown.Secret = created.Secrets[0].Shared()
			return &shown, nil
		})
	rest.Handle(style, rest.Route{
		Pattern: "GET /webhooks", ID: "listWebhooks", Tag: tag, Summary: "List webhooks",
		Description: needsRead + spansOrgs,
	}, func(ctx context.Context, caller *service.Caller, params *webhookListParams, _ *none) (*pageOf[webhook], error) {
		after, err := webhooks.Number(params.Cursor)
		if err != nil {
			return nil, err
		}
		filter := hook.WebhookFilter{Status: params.Status, Unhealthy: params.Unhealthy}
		if params.Failing != "" {
			filter.Failing = new(params.Failing == "true")
		}
		return webhooks.page(a.Webhooks.List(ctx, caller, filter, after, params.Limit))
	})
	rest.Handle(style, rest.Route{Pattern: "GET /webhooks/{webhook_id}", ID: "getWebhook", Tag: tag, Summary: "Get a webhook", Description: needsRead},
		func(ctx context.Context, caller *service.Caller, path *WebhookPath, _ *none) (*webhook, error) {
			return webhooks.one(a.Webhooks.Get(ctx, caller, path.WebhookID))
		})
	rest.Handle(style, rest.Route{Pattern: "PATCH /webhooks/{webhook_id}", ID: "updateWebhook", Tag: tag, Summary: "Change a webhook", Conditional: true, Description: needsManage},
		func(ctx context.Context, caller *service.Caller, path *WebhookPath, body *webhookChange) (*webhook, error) {
			return webhooks.one(a.Webhooks.Update(ctx, caller, path.WebhookID, body.change(body.URL, body.Events), ""))
		})
	rest.Handle(style, rest.Route{Pattern: "DELETE /webhooks/{webhook_id}", ID: "deleteWebhook", Tag: tag, Summary: "Delete a webhook and its deliveries", Conditional: true, Description: needsManage},
		func(ctx context.Context, caller *service.Caller, path *WebhookPath, _ *none) (*none, error) {
			return nil, a.Webhooks.Delete(ctx, caller, path.WebhookID)
		})
}
