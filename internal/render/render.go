// Package render turns deliveries into the message that is sent. A delivery, a batch, a test
// send, a preview, the log and the command line all come through here, so they cannot disagree.
package render

import (
	"cmp"
	"time"

	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
)

// Part is one delivery's body, as it is sent alone.
type Part struct {
	Delivery    *profile.Delivery
	Body        hook.Body
	ContentType string
}

// Shape gives a delivery its body: the event in its webhook's API version, in the profile's envelope or else transformed.
// It fails only as [expr.Transform] does. A webhook with a transformation needs no profile.
func Shape(format *profile.Profile, delivery profile.Delivery, effort expr.Effort) (Part, error) {
	delivery.Event = delivery.Event.In(delivery.Webhook.APIVersion)
	transform := delivery.Webhook.Transform
	if transform.Body == "" {
		return Part{&delivery, format.Body(&delivery), format.ContentType(&delivery)}, nil
	}
	body, err := expr.Transform(transform, delivery.Event, effort)
	return Part{&delivery, hook.Body{body}, cmp.Or(transform.ContentType, profile.JSON)}, err
}

// Assemble signs a part, or for a webhook with batches several, which have one SentAt.
func Assemble(format *profile.Profile, parts []Part) *hook.Message {
	whole := parts[0]
	if whole.Delivery.Webhook.Batch.IsOn() {
		whole = batchOf(parts)
	}
	first := whole.Delivery
	message := &hook.Message{Header: format.Headers(first, whole.Body, whole.ContentType), Body: whole.Body, ID: first.Event.ID, Sequence: first.Sequence, Attempt: first.Attempt}
	if first.Webhook.Destination.Type != "" { // these two are HTTP's
		delete(message.Header, "User-Agent")
		delete(message.Header, "Accept")
		message.Key = keyOf(first)
	}
	return message
}

// keyOf names a message's lane. A batch may hold any of its webhook's lanes, and its event has no object.
func keyOf(delivery *profile.Delivery) string {
	switch event := delivery.Event; {
	case delivery.Webhook.Ordering == hook.Unordered:
		return event.ID
	case delivery.Webhook.Ordering == hook.PerObject && !event.Object.IsZero():
		return event.Object.Type + ":" + event.Object.ID
	}
	return delivery.Webhook.ID
}

// Message is [Shape] and [Assemble] for a caller that has a processor to itself. It also returns the parts.
func Message(format *profile.Profile, deliveries ...profile.Delivery) (_ *hook.Message, _ []Part, err error) {
	parts := make([]Part, len(deliveries))
	for i, delivery := range deliveries {
		if parts[i], err = Shape(format, delivery, expr.Full); err != nil {
			return nil, nil, err
		}
	}
	return Assemble(format, parts), parts, nil
}

// Unsent is the attempt at a delivery that [Shape] has failed on.
func Unsent(failure error) hook.Attempt {
	return hook.Attempt{StartedAt: time.Now(), Fault: "transform", Error: failure.Error(), Permanent: true}
}
