package service

import (
	"net/url"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// applyStarter completes a webhook whose transformation is a starter for a chat service.
// Besides the body, such a service may need a lower rate and a parameter in the URL.
// The rate is only a default: it is set when the starter is first chosen, unless the change gives a rate.
func (c *WebhookChange) applyStarter(webhook *hook.Webhook, before hook.Transform) {
	starter, isStarter := expr.StarterOf(webhook.Transform.Body)
	if !isStarter || !webhook.Destination.IsZero() {
		return
	}

	previous, _ := expr.StarterOf(before.Body)
	isTooFast := webhook.MaxRequestsPerSecond == 0 || webhook.MaxRequestsPerSecond > starter.MaxRequestsPerSecond
	if previous.Name != starter.Name && c.MaxRequestsPerSecond == nil && isTooFast {
		webhook.MaxRequestsPerSecond = starter.MaxRequestsPerSecond
	}

	if starter.Query != "" && (c.URL != nil || c.Transform != nil) {
		webhook.URL = withParameter(webhook.URL, starter.Query)
	}
}

// withParameter adds "name=value" to a URL that has no parameter of that name. It does not re-encode the rest of the
// URL.
func withParameter(address, parameter string) string {
	name, _, _ := strings.Cut(parameter, "=")
	parsed, err := url.Parse(address)
	if err != nil || address == "" || parsed.Query().Has(name) {
		return address
	}

	extended, _, _ := strings.Cut(address, "#") // A fragment is never sent.
	if parsed.RawQuery == "" {
		extended = strings.TrimSuffix(extended, "?") + "?" + parameter
	} else {
		extended += "&" + parameter
	}
	if len(extended) > hook.MaxURLBytes {
		return address
	}
	return extended
}
