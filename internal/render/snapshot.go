package render

import (
	"encoding/json"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
)

// snapshot is all that rendering reads of a webhook and its profile. Its JSON is a stored format: fields may only be added.
type snapshot struct {
	Profile         string         `json:"profile"`
	ProfileText     string         `json:"profile_text"`
	WebhookID       string         `json:"webhook_id"`
	OrgExternalID   string         `json:"org_external_id,omitempty"`
	URL             string         `json:"url"`
	Payload         hook.Payload   `json:"payload"`
	Secrets         hook.Secrets   `json:"secrets"`
	APIVersion      string         `json:"api_version,omitempty"`
	Transform       hook.Transform `json:"transform,omitzero"`
	Batch           hook.Batch     `json:"batch,omitzero"`
	DestinationType string         `json:"destination_type,omitempty"`
	BatchesAsLines  bool           `json:"batches_as_lines,omitempty"`
	// Headers are the webhook's own, masked.
	Headers hook.Headers `json:"headers,omitempty"`
	// Authorized says that the destination added an Authorization header.
	Authorized bool `json:"authorized,omitempty"`
}

// Snapshot returns what [Restore] needs to render a webhook's deliveries as they are rendered now. It has the signing secrets, and no other credential.
func Snapshot(format *profile.Profile, webhook *hook.Webhook) []byte {
	url := hook.MaskURL(webhook.URL)
	text, _ := json.Marshal(snapshot{ // which is plain data
		Profile: format.Name, ProfileText: format.Frozen, WebhookID: webhook.ID, OrgExternalID: webhook.OrgExternalID, URL: url, Payload: webhook.Payload, Secrets: webhook.Secrets,
		APIVersion: webhook.APIVersion, Transform: webhook.Transform, Batch: webhook.Batch, DestinationType: webhook.Destination.Type, BatchesAsLines: webhook.BatchesAsLines,
		Headers: webhook.Credentials.Masked().Headers, Authorized: url != webhook.URL || webhook.Credentials.OAuth2 != hook.OAuth2{},
	})
	return text
}

// PastWebhook is a webhook and its profile as they once were.
type PastWebhook struct {
	format     *profile.Profile
	webhook    *hook.Webhook
	authorized bool
}

// Restore reads a snapshot.
func Restore(text []byte) (*PastWebhook, error) {
	var kept snapshot
	if err := json.Unmarshal(text, &kept); err != nil {
		return nil, err
	}
	format, err := profile.FromSnapshot(kept.Profile, kept.ProfileText)
	return &PastWebhook{
		format: format, authorized: kept.Authorized,
		webhook: &hook.Webhook{
			ID: kept.WebhookID, OrgExternalID: kept.OrgExternalID, URL: kept.URL, Profile: kept.Profile, Payload: kept.Payload, Secrets: kept.Secrets, Credentials: hook.Credentials{Headers: kept.Headers},
			APIVersion: kept.APIVersion, Transform: kept.Transform, Batch: kept.Batch, Destination: hook.Destination{Type: kept.DestinationType}, BatchesAsLines: kept.BatchesAsLines,
		},
	}, err
}

// IsTransformed reports whether its bodies were made by a transformation.
func (p *PastWebhook) IsTransformed() bool { return p.webhook.Transform.Body != "" }

// Request is what an attempt sent, with its credentials masked.
type Request struct {
	URL     string
	Headers hook.Headers
	Body    hook.Body
	// IsHTTP is false for a message to a queue or a bucket.
	IsHTTP bool
	// Parts has one unless it was a batch.
	Parts []Part
}

// Request makes a request again from its deliveries, which need no Webhook or SentAt. It returns nil unless the body is the one that was sent.
func (p *PastWebhook) Request(sent hook.SentRequest, deliveries []profile.Delivery) *Request {
	if len(deliveries) == 0 {
		return nil
	}
	for i := range deliveries {
		deliveries[i].Webhook, deliveries[i].SentAt = p.webhook, sent.SignedAt
	}
	message, parts, err := Message(p.format, deliveries...)
	if err != nil || message.Body.Checksum() != sent.Checksum {
		return nil
	}
	request := &Request{URL: p.webhook.URL, Headers: hook.Headers{}, Body: message.Body, Parts: parts, IsHTTP: p.webhook.Destination.IsZero()}
	for name, values := range message.Header {
		request.Headers[name] = values[0]
	}
	if p.authorized {
		request.Headers["Authorization"] = hook.Masked
	}
	return request
}

// URLIn returns where a snapshot's requests went, masked.
func URLIn(text []byte) (string, error) {
	var kept snapshot
	err := json.Unmarshal(text, &kept)
	return kept.URL, err
}
