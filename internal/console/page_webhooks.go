package console

import (
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// webhooksPage lists an org's webhooks.
type webhooksPage struct {
	Webhooks []*hook.Webhook
	Chart    *chart
}

func (webhooksPage) templateName() string { return "webhooks" }

func showWebhooks(v *visit) error {
	webhooks, err := v.allWebhooks()
	if err != nil {
		return err
	}
	traffic, err := v.loadChart(nil)
	if err != nil {
		return err
	}
	return v.render(webhooksPage{Webhooks: webhooks, Chart: traffic})
}
