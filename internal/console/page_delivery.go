package console

import (
	"fmt"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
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

// IsWaiting reports whether the delivery is pending, or has a redelivery queued.
func (p deliveryPage) IsWaiting() bool {
	return p.Delivery.Status == hook.Pending || p.Delivery.Redeliveries > 0
}

// PathOfJob returns the path of a job's page. The operator's path also works for a job on all orgs.
func (p *view) PathOfJob(id int64) string {
	if p.IsOperator {
		return fmt.Sprintf("%s/jobs/%d", p.Root, id)
	}
	return p.visit.jobPath(id)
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
	if _, err := v.Deliveries.Redeliver(v.ctx, v.caller.WithoutPayloads(), v.webhookID(), v.deliveryID()); err != nil {
		return err
	}
	if !v.can(auth.ReadWebhooks) {
		return v.redirectDone(v.deliveryPath(), "redelivering")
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
	if _, err := v.Deliveries.Cancel(v.ctx, v.caller.WithoutPayloads(), v.webhookID(), v.deliveryID()); err != nil {
		return err
	}
	return v.redirectDone(v.deliveryPath(), "cancelled")
}
