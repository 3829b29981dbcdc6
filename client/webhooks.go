package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Webhook is a registered URL. A time or a text that it does not have is zero.
type Webhook struct {
	ID string `json:"id"`
	// Secret signs the deliveries. Only [Client.CreateWebhook] returns it.
	Secret string `json:"secret,omitzero"`
	// Signing is "hmac", or "ed25519", which has a PublicKey and no Secret.
	Signing     string   `json:"signing"`
	PublicKey   string   `json:"public_key,omitzero"`
	OrgID       int64    `json:"org_id"`
	URL         string   `json:"url"`
	Description string   `json:"description"`
	Events      []string `json:"events"`
	Filter      string   `json:"filter,omitzero"`
	// With Channels, it gets only the events that have one of them.
	Channels []string          `json:"channels,omitzero"`
	Metadata map[string]string `json:"metadata,omitzero"`
	UID      string            `json:"uid,omitzero"`
	// Destination takes the place of the URL.
	Destination *Destination `json:"destination,omitzero"`
	// APIVersion pins the version of the data that it gets.
	APIVersion string    `json:"api_version,omitzero"`
	Transform  Transform `json:"transform,omitzero"`
	Batch      Batch     `json:"batch,omitzero"`
	// Timeout and RetrySchedule, such as "30s", are the operator's, over the profile's.
	Timeout       string   `json:"timeout,omitzero"`
	RetrySchedule []string `json:"retry_schedule,omitzero"`
	// The values of Headers, and the secrets in OAuth2 and TLS, are "***".
	Headers              map[string]string `json:"headers"`
	OAuth2               OAuth2            `json:"oauth2,omitzero"`
	TLS                  TLS               `json:"tls,omitzero"`
	Payload              string            `json:"payload"`
	Profile              string            `json:"profile"`
	Ordering             string            `json:"ordering"`
	MaxInFlight          int               `json:"max_in_flight"`
	MaxRequestsPerSecond float64           `json:"max_requests_per_second,omitzero"`
	Status               string            `json:"status"`
	StatusReason         string            `json:"status_reason,omitzero"`
	// Health is "healthy", "idle", "degraded", "failing", "held", or the status of one that is stopped.
	Health string `json:"health"`
	Held   bool   `json:"held"`
	// ETag is for [Client.WithETag].
	ETag                    string    `json:"etag"`
	NextSequence            int64     `json:"next_sequence"`
	PendingCount            int64     `json:"pending_count"`
	OldestPendingAt         time.Time `json:"oldest_pending_at,omitzero"`
	LastSuccessAt           time.Time `json:"last_success_at,omitzero"`
	FailingSince            time.Time `json:"failing_since,omitzero"`
	LastError               string    `json:"last_error,omitzero"`
	PreviousSecretExpiresAt time.Time `json:"previous_secret_expires_at,omitzero"`
	CreatedAt               time.Time `json:"created_at"`
	UpdatedAt               time.Time `json:"updated_at"`
}

// OAuth2 is a client of the client credentials grant, whose token is sent with each delivery.
type OAuth2 struct {
	TokenURL     string `json:"token_url"`
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret"`
	// Scope has spaces between its scopes.
	Scope    string `json:"scope,omitzero"`
	Audience string `json:"audience,omitzero"`
}

// TLS is a client certificate with its key, the CA of the receiver's certificate, or both, in PEM form.
type TLS struct {
	ClientCertificate string `json:"client_certificate,omitzero"`
	ClientKey         string `json:"client_key,omitzero"`
	CA                string `json:"ca,omitzero"`
}

// NewWebhook is a webhook to register. Events are required, and a URL or a Destination.
type NewWebhook struct {
	URL string `json:"url"`
	// Events are types, prefixes such as "card.*", or "*".
	Events      []string `json:"events"`
	Description string   `json:"description,omitzero"`
	// Payload is "full" or "thin".
	Payload string `json:"payload,omitzero"`
	Profile string `json:"profile,omitzero"`
	// Ordering is "strict", "per_object" or "none".
	Ordering    string `json:"ordering,omitzero"`
	MaxInFlight int    `json:"max_in_flight,omitzero"`
	// MaxRequestsPerSecond is the profile's if nil, and no cap if 0.
	MaxRequestsPerSecond *float64 `json:"max_requests_per_second,omitzero"`
	// Filter is a CEL expression over type, object and data, such as "data.total > 100".
	Filter string `json:"filter,omitzero"`
	// With Channels, it gets only the events that have one of them.
	Channels []string          `json:"channels,omitzero"`
	Metadata map[string]string `json:"metadata,omitzero"`
	UID      string            `json:"uid,omitzero"`
	// Destination takes the place of the URL.
	Destination *Destination `json:"destination,omitzero"`
	// APIVersion pins the version of the data that it gets.
	APIVersion string    `json:"api_version,omitzero"`
	Transform  Transform `json:"transform,omitzero"`
	Batch      Batch     `json:"batch,omitzero"`
	// Timeout and RetrySchedule, such as "30s", are the operator's, over the profile's.
	Timeout       string            `json:"timeout,omitzero"`
	RetrySchedule []string          `json:"retry_schedule,omitzero"`
	Headers       map[string]string `json:"headers,omitzero"`
	OAuth2        OAuth2            `json:"oauth2,omitzero"`
	TLS           TLS               `json:"tls,omitzero"`
	// Signing is "hmac" or "ed25519".
	Signing string `json:"signing,omitzero"`
	// Secret and NextSequence carry on from an earlier sender.
	Secret       string `json:"secret,omitzero"`
	NextSequence int64  `json:"next_sequence,omitzero"`
	// Status is "enabled", the default, "paused" or "disabled".
	Status string `json:"status,omitzero"`
}

// WebhookChange leaves each nil field as it is.
type WebhookChange struct {
	URL         *string  `json:"url,omitzero"`
	Events      []string `json:"events,omitzero"`
	Description *string  `json:"description,omitzero"`
	Payload     *string  `json:"payload,omitzero"`
	Profile     *string  `json:"profile,omitzero"`
	Ordering    *string  `json:"ordering,omitzero"`
	MaxInFlight *int     `json:"max_in_flight,omitzero"`
	// MaxRequestsPerSecond of 0 removes the cap.
	MaxRequestsPerSecond *float64 `json:"max_requests_per_second,omitzero"`
	// Each of these is replaced whole, and removed by an empty one. A secret of "***" is kept.
	Filter   *string           `json:"filter,omitzero"`
	Channels []string          `json:"channels,omitzero"`
	Metadata map[string]string `json:"metadata,omitzero"`
	UID      *string           `json:"uid,omitzero"`
	// Destination takes the place of the URL.
	Destination *Destination `json:"destination,omitzero"`
	APIVersion  *string      `json:"api_version,omitzero"`
	Transform   *Transform   `json:"transform,omitzero"`
	Batch       *Batch       `json:"batch,omitzero"`
	// Timeout and RetrySchedule need an operator key. "" and a nil list go back to the profile's, and an empty list is no retries.
	Timeout       *string           `json:"timeout,omitzero"`
	RetrySchedule *[]string         `json:"retry_schedule,omitzero"`
	Headers       map[string]string `json:"headers,omitzero"`
	OAuth2        *OAuth2           `json:"oauth2,omitzero"`
	TLS           *TLS              `json:"tls,omitzero"`
}

// WebhookFilter narrows a list. Its zero value selects all.
type WebhookFilter struct {
	// Status is "enabled", "paused" or "disabled".
	Status  string
	Failing *bool
	// Unhealthy selects those that are failing, or have a delivery that is exhausted or waits for a retry.
	Unhealthy bool
}

func webhookPath(id string) string { return "/webhooks/" + url.PathEscape(id) }

// CreateWebhook registers a webhook.
func (c *Client) CreateWebhook(ctx context.Context, webhook NewWebhook) (*Webhook, error) {
	return call[Webhook](ctx, c, http.MethodPost, "/webhooks", &webhook)
}

// Webhook returns a webhook.
func (c *Client) Webhook(ctx context.Context, id string) (*Webhook, error) {
	return get[Webhook](ctx, c, webhookPath(id))
}

// Webhooks lists webhooks, oldest first: all orgs' for an operator key with no org.
func (c *Client) Webhooks(ctx context.Context, filter WebhookFilter) iter.Seq2[*Webhook, error] {
	query := parameters{"status": filter.Status}
	if filter.Failing != nil {
		query["failing"] = strconv.FormatBool(*filter.Failing)
	}
	if filter.Unhealthy {
		query["unhealthy"] = "true"
	}
	return list[Webhook](ctx, c, "/webhooks", query)
}

// UpdateWebhook changes a webhook.
func (c *Client) UpdateWebhook(ctx context.Context, id string, change WebhookChange) (*Webhook, error) {
	return call[Webhook](ctx, c, http.MethodPatch, webhookPath(id), &change)
}

// DeleteWebhook deletes a webhook and its deliveries.
func (c *Client) DeleteWebhook(ctx context.Context, id string) error {
	return c.delete(ctx, webhookPath(id))
}

// TestResult is what a receiver made of a test event.
type TestResult struct {
	Success bool `json:"success"`
	// StatusCode is 0 where no answer came.
	StatusCode   int    `json:"status_code,omitzero"`
	DurationMS   int64  `json:"duration_ms"`
	ResponseBody string `json:"response_body"`
	Error        string `json:"error,omitzero"`
	// ResponseHeaders is nil where no answer came.
	ResponseHeaders *Headers `json:"response_headers,omitzero"`
	// ResponseHidden says that the body and the headers were left out, because the key may not read events.
	ResponseHidden bool `json:"response_hidden,omitzero"`
}

// TestOptions are for [Client.TestWebhook].
type TestOptions struct {
	// Type, unless empty, is one whose example in the catalog is sent.
	Type string `json:"type,omitzero"`
}

// TestWebhook sends a test event now. It is never tried again, since each try would send another.
func (c *Client) TestWebhook(ctx context.Context, id string, options TestOptions) (*TestResult, error) {
	return call[TestResult](ctx, c.WithRetries(0), http.MethodPost, webhookPath(id)+"/test", &options)
}

// PauseWebhook lets deliveries pile up unsent.
func (c *Client) PauseWebhook(ctx context.Context, id string) (*Webhook, error) {
	return call[Webhook, none](ctx, c, http.MethodPost, webhookPath(id)+"/pause", nil)
}

// ResumeOptions are for [Client.ResumeWebhook].
type ResumeOptions struct {
	// Recover first puts back what was exhausted since the last success.
	Recover bool `json:"recover,omitzero"`
}

// ResumeWebhook enables a paused or disabled webhook.
func (c *Client) ResumeWebhook(ctx context.Context, id string, options ResumeOptions) (*Webhook, error) {
	return call[Webhook](ctx, c, http.MethodPost, webhookPath(id)+"/resume", &options)
}

// RotateOptions are for [Client.RotateSecret].
type RotateOptions struct {
	// OverlapHours is how long the last secret signs too: 24 if nil, at most 168.
	OverlapHours *float64 `json:"overlap_hours,omitzero"`
	// Signing, unless empty, changes the kind of secret.
	Signing string `json:"signing,omitzero"`
}

// Rotation is a webhook's new secret, or its new public key.
type Rotation struct {
	Secret                  string    `json:"secret,omitzero"`
	PublicKey               string    `json:"public_key,omitzero"`
	PreviousSecretExpiresAt time.Time `json:"previous_secret_expires_at,omitzero"`
}

// RotateSecret gives a webhook a new secret.
func (c *Client) RotateSecret(ctx context.Context, id string, options RotateOptions) (*Rotation, error) {
	return call[Rotation](ctx, c, http.MethodPost, webhookPath(id)+"/rotate-secret", &options)
}

// RevokePreviousSecret ends every overlap now.
func (c *Client) RevokePreviousSecret(ctx context.Context, id string) (*Webhook, error) {
	return call[Webhook, none](ctx, c, http.MethodPost, webhookPath(id)+"/revoke-previous-secret", nil)
}
