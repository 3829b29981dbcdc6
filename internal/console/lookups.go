package console

import (
	"fmt"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// The functions in this file load supporting data that several pages need.

// noOrgID is the org id of a hold, a job or an audit entry that belongs to no single org.
const noOrgID = 0

// maxOfferedTypes limits the event types that a form lists. A visitor can type the name of any other type.
const maxOfferedTypes = 1000

// offeredTypes returns the event types that a form offers. It returns none if the visitor may not read the catalog.
func (v *visit) offeredTypes() ([]*hook.EventType, error) {
	if !v.can(auth.ReadCatalog) {
		return nil, nil
	}
	catalog, err := v.Catalog.List(v.ctx, v.caller, hook.CatalogQuery{Limit: maxOfferedTypes})
	if err != nil {
		return nil, fmt.Errorf("list event types: %w", err)
	}
	return catalog.Items, nil
}

// allWebhooks returns every webhook of the visit's org.
func (v *visit) allWebhooks() ([]*hook.Webhook, error) {
	webhooks, err := v.Webhooks.List(v.ctx, v.caller, hook.WebhookFilter{}, 0, hook.MaxWebhooksPerOrg)
	if err != nil {
		return nil, fmt.Errorf("list webhooks: %w", err)
	}
	return webhooks.Items, nil
}

// readWebhook returns the webhook that the path names. A visitor who may change the webhook may also read it.
func (v *visit) readWebhook() (*hook.Webhook, error) {
	if v.can(auth.ReadWebhooks) {
		return v.Webhooks.Get(v.ctx, v.caller, v.webhookID())
	}
	return v.Webhooks.GetToChange(v.ctx, v.caller, v.webhookID())
}

// urlsByWebhookID holds the URLs of webhooks, with any password masked.
type urlsByWebhookID map[string]string

// webhookURLs returns the URLs of the org's webhooks.
// It returns none if the visit is in no org, or if the visitor may not read webhooks.
func (v *visit) webhookURLs() (urlsByWebhookID, error) {
	urls := urlsByWebhookID{}
	if !v.inOrg() || !v.can(auth.ReadWebhooks) {
		return urls, nil
	}

	webhooks, err := v.allWebhooks()
	if err != nil {
		return nil, err
	}
	for _, webhook := range webhooks {
		urls[webhook.ID] = hook.MaskURL(webhook.URL)
	}
	return urls, nil
}
