package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"cmp"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

type webhookCommand struct {
	remote `embed:""`

	Create               webhookCreate   `cmd:"" help:"Register a webhook, and print its secret this once."`
	List                 webhookList     `cmd:"" help:"List webhooks."`
	Get                  webhookGet      `cmd:"" help:"Show a webhook."`
	Update               webhookUpdate   `cmd:"" help:"Change a webhook."`
	Delete               webhookDelete   `cmd:"" help:"Delete a webhook and its deliveries."`
	Test                 webhookTest     `cmd:"" help:"Send a test event. The status is 1 if it fails."`
	Pause                webhookPause    `cmd:"" help:"Let deliveries pile up unsent."`
	Resume               webhookResume   `cmd:"" help:"Enable a paused or disabled webhook."`
	Recover              webhookRecover  `cmd:"" help:"Put exhausted and abandoned deliveries back."`
	RotateSecret         webhookRotate   `cmd:"" help:"Make a new secret."`
	RevokePreviousSecret webhookRevoke   `cmd:"" help:"End every overlap now."`
	Starters             webhookStarters `cmd:"" help:"List transformations to begin from."`
}

var webhookLayout = layout[client.Webhook]{
	{"id", true, func(w *client.Webhook) string { return w.ID }},
	{"secret", false, func(w *client.Webhook) string { return w.Secret }},
	{"public key", false, func(w *client.Webhook) string { return w.PublicKey }},
	{"org", true, func(w *client.Webhook) string { return number(w.OrgID) }},
	{"url", true, func(w *client.Webhook) string { return w.URL }},
	{"description", false, func(w *client.Webhook) string { return w.Description }},
	{"events", false, func(w *client.Webhook) string { return strings.Join(w.Events, ",") }},
	{"filter", false, func(w *client.Webhook) string { return w.Filter }},
	{"channels", false, func(w *client.Webhook) string { return strings.Join(w.Channels, ",") }},
	{"uid", false, func(w *client.Webhook) string { return w.UID }},
	{"api version", false, func(w *client.Webhook) string { return w.APIVersion }},
	{"transform", false, func(w *client.Webhook) string { return w.Transform.Body }},
	{"batch", false, func(w *client.Webhook) string { return describeBatch(w.Batch) }},
	{"timeout", false, func(w *client.Webhook) string { return w.Timeout }},
	{"retry schedule", false, func(w *client.Webhook) string {
		return onlyIf(w.RetrySchedule != nil, cmp.Or(strings.Join(w.RetrySchedule, ","), "none"))
	}},
	{"metadata", false, func(w *client.Webhook) string { return notes(w.Metadata) }},
	{"headers", false, func(w *client.Webhook) string { return strings.Join(hook.Headers(w.Headers).Names(), ", ") }},
	{"token url", false, func(w *client.Webhook) string { return w.OAuth2.TokenURL }},
	{"client key", false, func(w *client.Webhook) string { return w.TLS.ClientKey }},
	{"profile", false, func(w *client.Webhook) string { return w.Profile }},
	{"payload", false, func(w *client.Webhook) string { return w.Payload }},
	{"ordering", false, func(w *client.Webhook) string { return w.Ordering }},
	{"max in flight", false, func(w *client.Webhook) string { return number(w.MaxInFlight) }},
	{"max a second", false, func(w *client.Webhook) string { return nonZero(w.MaxRequestsPerSecond) }},
	{"status", true, func(w *client.Webhook) string { return w.Status }},
	{"reason", false, func(w *client.Webhook) string { return w.StatusReason }},
	{"pending", true, func(w *client.Webhook) string { return number(w.PendingCount) }},
	{"oldest pending", false, func(w *client.Webhook) string { return when(w.OldestPendingAt) }},
	{"last success", false, func(w *client.Webhook) string { return when(w.LastSuccessAt) }},
	{"last error", true, func(w *client.Webhook) string { return w.LastError }},
	{"health", true, func(w *client.Webhook) string { return w.Health + onlyIf(w.Held && w.Health != "held", ", held") }},
	{"etag", false, func(w *client.Webhook) string { return w.ETag }},
	{"overlap ends", false, func(w *client.Webhook) string { return when(w.PreviousSecretExpiresAt) }},
}

type webhookCreate struct {
	URL                  string            `arg:"" optional:"" help:"Where deliveries go, unless there is a --destination."`
	Events               []string          `default:"*" placeholder:"PATTERN" help:"Types, or patterns such as order.*, *.created or * (default: ${default})."`
	Description          string            `help:"What it is for."`
	Payload              string            `help:"full or thin."`
	Profile              string            `help:"The wire format."`
	Ordering             string            `help:"strict, per_object or none."`
	MaxInFlight          int               `help:"The most requests out at once."`
	MaxRequestsPerSecond *float64          `help:"The most requests a second; 0 is no cap."`
	Filter               string            `placeholder:"CEL" help:"Send only the events that match, such as: data.total > 100"`
	Channels             []string          `help:"Send only the events that have one of these."`
	UID                  string            `help:"A second name, unique in the org."`
	Metadata             map[string]string `mapsep:"none" placeholder:"NAME=VALUE" help:"A note of your own. Repeat it; together they replace any before."`
	Status               string            `help:"Make it paused or disabled."`
	credentialFlags      `embed:""`
	shapingFlags         `embed:""`
	Signing              string `help:"hmac or ed25519."`
	Secret               string `env:"ARAUTO_IMPORTED_SECRET" help:"A secret from an earlier sender."`
	NextSequence         int64  `help:"Carry a count on from an earlier sender."`
}

func (c *webhookCreate) Run(ctx context.Context, api *client.Client, out *output) error {
	own, err := c.change(out.Terminal)
	if err = cmp.Or(err, c.shape(ctx, api, out.Terminal, &own)); err != nil {
		return err
	}
	return webhookLayout.one(out)(api.CreateWebhook(ctx, client.NewWebhook{
		URL: c.URL, Events: c.Events, Description: c.Description, Payload: c.Payload, Profile: c.Profile, Ordering: c.Ordering,
		MaxInFlight: c.MaxInFlight, MaxRequestsPerSecond: c.MaxRequestsPerSecond, Filter: c.Filter,
		Headers: own.Headers, OAuth2: orZero(own.OAuth2), TLS: orZero(own.TLS),
		Destination: own.Destination, APIVersion: orZero(own.APIVersion), Transform: orZero(own.Transform), Batch: orZero(own.Batch), Timeout: orZero(own.Timeout), RetrySchedule: orZero(own.RetrySchedule),
		Signing: c.Signing, Secret: c.Secret, NextSequence: c.NextSequence, Channels: c.Channels, UID: c.UID, Metadata: c.Metadata, Status: c.Status,
	}))
}

func orZero[Value any](given *Value) Value { return *cmp.Or(given, new(Value)) }

// Validate implements kong's check of a whole command.
func (c *webhookCreate) Validate() error {
	if (c.URL == "") == (c.Destination == "") {
		return errors.New("give a <url> or --destination, and not both")
	}
	return nil
}

type webhookList struct {
	Status    string `help:"Only those that are enabled, paused or disabled."`
	Failing   *bool  `help:"Only those with a failure since their last success."`
	Unhealthy bool   `help:"Only those that are failing, or have a delivery that is exhausted or waits for a retry."`
}

func (c *webhookList) Run(ctx context.Context, api *client.Client, out *output) error {
	return webhookLayout.list(out, api.Webhooks(ctx, client.WebhookFilter(*c)), 0)
}

type webhookArg struct {
	Webhook string `arg:"" help:"The webhook's id."`
}

type webhookGet webhookArg

func (c *webhookGet) Run(ctx context.Context, api *client.Client, out *output) error {
	return webhookLayout.one(out)(api.Webhook(ctx, c.Webhook))
}

type webhookUpdate struct {
	webhookArg           `embed:""`
	URL                  *string           `help:"Where deliveries go."`
	Events               []string          `placeholder:"PATTERN" help:"Types, or patterns such as order.*, *.created or *."`
	Description          *string           `help:"What it is for."`
	Payload              *string           `help:"full or thin."`
	Profile              *string           `help:"The wire format."`
	Ordering             *string           `help:"strict, per_object or none."`
	MaxInFlight          *int              `help:"The most requests out at once."`
	MaxRequestsPerSecond *float64          `help:"The most requests a second; 0 is no cap."`
	Filter               *string           `placeholder:"CEL" help:"Send only the events that match; empty for all."`
	Channels             *string           `placeholder:"CHANNEL,..." help:"Send only the events that have one of these; empty for all."`
	UID                  *string           `help:"A second name, unique in the org."`
	Metadata             map[string]string `mapsep:"none" placeholder:"NAME=VALUE" help:"A note of your own. Repeat it; together they replace any before."`
	credentialFlags      `embed:""`
	shapingFlags         `embed:""`
	Remove               []string `enum:"headers,oauth2,tls" placeholder:"WHAT" help:"Take away headers, oauth2 or tls."`
	IfMatch              string   `placeholder:"ETAG" help:"Change nothing unless the webhook still has this etag."`
}

func (c *webhookUpdate) Run(ctx context.Context, api *client.Client, out *output) error {
	change, err := c.change(out.Terminal)
	if err = cmp.Or(err, c.shape(ctx, api, out.Terminal, &change)); err != nil {
		return err
	}
	if tls := change.TLS; tls != nil { // the API replaces it whole
		current, err := api.Webhook(ctx, c.Webhook)
		if err != nil {
			return err
		}
		kept := current.TLS
		tls.ClientCertificate, tls.ClientKey, tls.CA = cmp.Or(tls.ClientCertificate, kept.ClientCertificate), cmp.Or(tls.ClientKey, kept.ClientKey), cmp.Or(tls.CA, kept.CA)
	}
	if batch := change.Batch; batch != nil && batch.MaxEvents > 0 && c.BatchWait == nil { // the API replaces this whole too
		current, err := api.Webhook(ctx, c.Webhook)
		if err != nil {
			return err
		}
		batch.MaxWaitMS = current.Batch.MaxWaitMS
	}
	change.URL, change.Events, change.Description, change.Filter = c.URL, c.Events, c.Description, c.Filter
	change.Payload, change.Profile, change.Ordering = c.Payload, c.Profile, c.Ordering
	change.Channels, change.UID, change.Metadata = givenList(c.Channels), c.UID, c.Metadata
	change.MaxInFlight, change.MaxRequestsPerSecond = c.MaxInFlight, c.MaxRequestsPerSecond
	for _, what := range c.Remove {
		switch what {
		case "headers":
			change.Headers = map[string]string{}
		case "oauth2":
			change.OAuth2 = new(client.OAuth2)
		case "tls":
			change.TLS = new(client.TLS)
		}
	}
	return webhookLayout.one(out)(api.WithETag(c.IfMatch).UpdateWebhook(ctx, c.Webhook, change))
}

type webhookDelete struct {
	webhookArg `embed:""`
	Yes        bool `required:"" help:"Confirm it, since it cannot be undone."`
}

func (c *webhookDelete) Run(ctx context.Context, api *client.Client, out *output) error {
	return out.gone(c.Webhook, api.DeleteWebhook(ctx, c.Webhook))
}

type webhookTest struct {
	webhookArg `embed:""`
	Type       string `help:"Send the catalog's example of this type."`
}

func (c *webhookTest) Run(ctx context.Context, api *client.Client, out *output) error {
	result, err := api.TestWebhook(ctx, c.Webhook, client.TestOptions{Type: c.Type})
	err = layout[client.TestResult]{
		{"status", false, func(r *client.TestResult) string { return nonZero(r.StatusCode) }},
		{"took", false, func(r *client.TestResult) string { return number(r.DurationMS) + " ms" }},
		{"answer", false, func(r *client.TestResult) string { return r.ResponseBody }},
	}.one(out)(result, err)
	if err == nil && !result.Success {
		return fmt.Errorf("the test failed: %s", result.Error)
	}
	return err
}

type webhookPause webhookArg

func (c *webhookPause) Run(ctx context.Context, api *client.Client, out *output) error {
	return webhookLayout.one(out)(api.PauseWebhook(ctx, c.Webhook))
}

type webhookResume struct {
	webhookArg `embed:""`
	Recover    bool `help:"First put back what was exhausted since the last success."`
}

func (c *webhookResume) Run(ctx context.Context, api *client.Client, out *output) error {
	return webhookLayout.one(out)(api.ResumeWebhook(ctx, c.Webhook, client.ResumeOptions{Recover: c.Recover}))
}

type webhookRecover struct {
	webhookArg    `embed:""`
	Since         moment `required:"" placeholder:"TIME" help:"Events accepted from then on: RFC 3339, a date, or 2h for two hours ago."`
	Until         moment `placeholder:"TIME" help:"Events accepted before then."`
	IncludeMissed bool   `help:"Also queue matching events that never had a delivery."`
}

func (c *webhookRecover) Run(ctx context.Context, api *client.Client, out *output) error {
	return layout[client.Recovery]{
		{"put back", false, func(r *client.Recovery) string { return number(r.Recovered) }},
		{"missed", false, func(r *client.Recovery) string { return number(r.Missed) }},
		{"filter failed", false, func(r *client.Recovery) string { return onlyIf(r.FilterFailed > 0, number(r.FilterFailed)) }},
		{"more", false, func(r *client.Recovery) string {
			return map[bool]string{true: "a limit was reached; run it again"}[r.HasMore]
		}},
	}.one(out)(api.Recover(ctx, c.Webhook, client.RecoverOptions{Since: time.Time(c.Since), Until: time.Time(c.Until), IncludeMissed: c.IncludeMissed}))
}

type webhookRotate struct {
	webhookArg   `embed:""`
	OverlapHours float64 `default:"24" help:"How long the last secret signs too; 0 ends every earlier one."`
	Signing      string  `help:"Change to hmac or ed25519."`
}

func (c *webhookRotate) Run(ctx context.Context, api *client.Client, out *output) error {
	return layout[client.Rotation]{
		{"secret", false, func(r *client.Rotation) string { return r.Secret }},
		{"public key", false, func(r *client.Rotation) string { return r.PublicKey }},
		{"overlap ends", false, func(r *client.Rotation) string { return when(r.PreviousSecretExpiresAt) }},
	}.one(out)(api.RotateSecret(ctx, c.Webhook, client.RotateOptions{OverlapHours: &c.OverlapHours, Signing: c.Signing}))
}

type webhookRevoke webhookArg

func (c *webhookRevoke) Run(ctx context.Context, api *client.Client, out *output) error {
	return webhookLayout.one(out)(api.RevokePreviousSecret(ctx, c.Webhook))
}
