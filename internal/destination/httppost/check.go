package httppost

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Check validates a webhook's URL and credentials without a DNS lookup.
func (c *Client) Check(webhook *hook.Webhook) error {
	target, err := ParseTarget(webhook.URL)
	if err != nil {
		return hook.Invalid("url", "%s", err)
	}

	credentials := &webhook.Credentials
	hasTLS := credentials.TLS != hook.TLS{}
	hasOAuth2 := credentials.OAuth2 != hook.OAuth2{}
	hasUserinfo := target.userinfo != nil
	switch {
	case hasTLS && target.url.Scheme != "https":
		return hook.Invalid("tls", "needs a URL that starts with https://")
	case hasOAuth2 && hasUserinfo:
		return hook.Invalid("oauth2", "cannot be used with credentials in the URL, since each sets Authorization")
	case credentials.Headers.Get("Authorization") != "" && (hasUserinfo || hasOAuth2):
		return hook.Invalid("headers.Authorization", "cannot be used with oauth2 or credentials in the URL, which set it too")
	}

	_, err = c.newRoute(routeKeyOf(webhook))
	return err
}

// CheckAddress rejects a URL that the guard would block. The allowNetworks are the org's additional allowed networks.
func (c *Client) CheckAddress(ctx context.Context, field, rawURL string, allowNetworks []string) error {
	return c.checkAddress(field, rawURL, allowNetworks, func(g *guard.Guard, host string) error {
		return g.CheckHost(ctx, host)
	})
}

// CheckAddressText is the part of [Client.CheckAddress] that needs no DNS.
func (c *Client) CheckAddressText(field, rawURL string, allowNetworks []string) error {
	return c.checkAddress(field, rawURL, allowNetworks, (*guard.Guard).CheckHostText)
}

func (c *Client) checkAddress(
	field, rawURL string, allowNetworks []string, checkHost func(*guard.Guard, string) error,
) error {
	target, err := ParseTarget(rawURL)
	if err != nil {
		return hook.Invalid(field, "%s", err)
	}
	orgGuard, err := c.guard.Allowing(allowNetworks)
	if err != nil {
		return err
	}

	if err := orgGuard.CheckScheme(target.url.Scheme); err != nil {
		return guard.FieldError(field, err)
	}
	if err := checkHost(orgGuard, target.url.Hostname()); err != nil {
		return guard.FieldError(field, err)
	}
	return nil
}
