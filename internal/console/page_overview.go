package console

import (
	"fmt"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// overviewPage shows the operator how deliveries are going in all orgs.
type overviewPage struct {
	// PendingOfEnabled and PendingOfStopped count the pending deliveries of enabled and of stopped webhooks.
	PendingOfEnabled int64
	PendingOfStopped int64

	EnabledWebhooks int64
	StoppedWebhooks int64
	FailingWebhooks int64

	Chart     *chart
	Unhealthy []*hook.Webhook
}

func (overviewPage) templateName() string { return "overview" }

func showOverview(v *visit) error {
	health, err := v.Insight.Health(v.ctx, v.caller)
	if err != nil {
		return fmt.Errorf("read the system's health: %w", err)
	}
	unhealthy, err := v.Webhooks.List(v.ctx, v.caller, hook.WebhookFilter{Unhealthy: true}, parseID(v.cursor()), pageSize)
	if err != nil {
		return fmt.Errorf("list unhealthy webhooks: %w", err)
	}
	traffic, err := v.loadChart(nil)
	if err != nil {
		return err
	}

	setPager(v, unhealthy, func(webhook *hook.Webhook) int64 { return webhook.Ref })
	return v.render(overviewPage{
		PendingOfEnabled: health.Pending[hook.Enabled],
		PendingOfStopped: health.Pending[hook.Paused] + health.Pending[hook.Disabled],
		EnabledWebhooks:  health.Webhooks[hook.Enabled],
		StoppedWebhooks:  health.Webhooks[hook.Paused] + health.Webhooks[hook.Disabled],
		FailingWebhooks:  health.Failing,
		Chart:            traffic,
		Unhealthy:        unhealthy.Items,
	})
}
