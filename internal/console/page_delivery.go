package console

import (
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// deliveryPage shows a delivery with its payload and its attempts, newest first.
type deliveryPage struct {
	Delivery    *service.DeliveryDetail
	Path        string
	WebhookPath string
}

func (deliveryPage) templateName() string { return "delivery" }

// AwaitsRetry reports whether a pending delivery waits only for the time of its next retry.
// Too many attempts prevent a redelivery on request, but not a scheduled retry.
func (p deliveryPage) AwaitsRetry() bool {
	obstacle := p.Delivery.Obstacle
	return p.Delivery.Step > 0 && (obstacle == "" || obstacle == hook.CodeLimitExceeded)
}

func showDelivery(v *visit) error {
	delivery, err := v.Deliveries.Get(v.ctx, v.caller, v.webhookID(), v.deliveryID(), 0)
	if err != nil {
		return err
	}

	slices.Reverse(delivery.History)
	return v.render(deliveryPage{Delivery: delivery, Path: v.deliveryPath(), WebhookPath: v.webhookPath()})
}

func redeliver(v *visit) error {
	if _, err := v.Deliveries.Redeliver(v.ctx, v.caller, v.webhookID(), v.deliveryID()); err != nil {
		return err
	}
	webhook, err := v.Webhooks.Get(v.ctx, v.caller, v.webhookID())
	if err != nil {
		return err
	}
	return v.redirectWith(v.deliveryPath(), redeliveryOutcome(webhook, time.Now()))
}

// redeliveryOutcome says when a redelivery that was just queued will be sent.
func redeliveryOutcome(webhook *hook.Webhook, now time.Time) outcome {
	if webhook.Held {
		return outcome{Done: "redelivering_after_hold"}
	}
	notBefore := webhook.NotBefore(now)
	if notBefore.Sub(now) > time.Second {
		return outcome{Done: "redelivering_at", At: notBefore}
	}
	return outcome{Done: "redelivering"}
}

func cancelDelivery(v *visit) error {
	if _, err := v.Deliveries.Cancel(v.ctx, v.caller, v.webhookID(), v.deliveryID()); err != nil {
		return err
	}
	return v.redirectDone(v.deliveryPath(), "cancelled")
}
