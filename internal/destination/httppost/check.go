package httppost

import (
	"context"
	"errors"

	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Check refuses a webhook whose URL and credentials could not work, as far as that needs no DNS.
func (c *Client) Check(webhook *hook.Webhook) error {
	target, err := ParseTarget(webhook.URL)
	if err != nil {
		return hook.Invalid("url", "%s", err)
	}
	switch own := &webhook.Credentials; {
	case own.TLS != hook.TLS{} && target.url.Scheme != "https":
		return hook.Invalid("tls", "needs a URL that starts with https://")
	case own.OAuth2 != hook.OAuth2{} && target.userinfo != nil:
		return hook.Invalid("oauth2", "cannot go with credentials in the URL, since each sets Authorization")
	case own.Headers.Get("Authorization") != "" && (target.userinfo != nil || own.OAuth2 != hook.OAuth2{}):
		return hook.Invalid("headers.Authorization", "cannot go with oauth2 or credentials in the URL, which set it too")
	}
	_, err = c.newRoute(keyOf(webhook))
	return err
}

// CheckAddress says whether a webhook of an org with these networks may have a URL, and if not, why.
func (c *Client) CheckAddress(ctx context.Context, field, rawURL string, allowNetworks []string) error {
	return c.checkAddress(field, rawURL, allowNetworks, func(g *guard.Guard, host string) error { return g.CheckHost(ctx, host) })
}

// CheckAddressText is as much of [Client.CheckAddress] as needs no DNS.
func (c *Client) CheckAddressText(field, rawURL string, allowNetworks []string) error {
	return c.checkAddress(field, rawURL, allowNetworks, (*guard.Guard).CheckHostText)
}

func (c *Client) checkAddress(field, rawURL string, allowNetworks []string, checkHost func(*guard.Guard, string) error) error {
	target, err := ParseTarget(rawURL)
	if err != nil {
		return hook.Invalid(field, "%s", err)
	}
	addresses, err := c.guard.Allowing(allowNetworks)
	if err != nil {
		return err
	}
	if err = addresses.CheckScheme(target.url.Scheme); err == nil {
		err = checkHost(addresses, target.url.Hostname())
	}
	if errors.Is(err, guard.ErrOwnFault) {
		return limit.Overloaded(err)
	} else if err != nil {
		return hook.Errorf(hook.CodeURLRefused, "%s", err).WithField(field)
	}
	return nil
}
