package service

import (
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
)

// checkDestinationHeaders rejects a webhook whose queue or bucket would reject every message for its headers.
// It renders an ordinary event, since the profile's own headers and the signatures count towards the limits too.
func (o *Options) checkDestinationHeaders(webhook *hook.Webhook, format *profile.Profile) error {
	if webhook.Destination.IsZero() {
		return nil
	}
	sample := *webhook
	if len(sample.Secrets) == 1 { // leave room for a rotation
		sample.Secrets = hook.Secrets{sample.Secrets[0], sample.Secrets[0]}
	}
	now, name := time.Now(), strings.Repeat("x", 64)
	delivery := &profile.Delivery{
		Webhook: &sample, DeliveryID: hook.MaxSafeInteger, Sequence: hook.MaxSafeInteger, Attempt: hook.MaxAttempts, SentAt: now,
		Event: &hook.Event{
			OrgID: webhook.OrgID, ID: name, Type: name, APIVersion: o.APIVersion, CreatedAt: now,
			Object: hook.Object{Type: name, ID: name},
		},
	}
	message := render.Assemble(format, []render.Part{{Delivery: delivery, Body: hook.Body{[]byte("{}")}, ContentType: profile.JSON}})
	return o.Destinations.Brokers.CheckHeaders(webhook, message.Header)
}
