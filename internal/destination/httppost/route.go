package httppost

import (
	"crypto/x509"
	"maps"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// route is a pool of connections, with the guard and the credentials that they were made under.
// Webhooks that bring nothing of their own share one. Another's connection is never
// used, since it may have shown a certificate, or reach a network, that is not theirs.
type route struct {
	transport *transport
	tokens    *tokens // nil without OAuth2
	usedAt    time.Time
}

type routeKey struct {
	orgID    int64
	networks string
	tls      hook.TLS
	oauth2   hook.OAuth2
}

func keyOf(webhook *hook.Webhook) routeKey {
	key := routeKey{networks: strings.Join(webhook.AllowNetworks, " "), tls: webhook.Credentials.TLS, oauth2: webhook.Credentials.OAuth2}
	if key != (routeKey{}) {
		key.orgID = webhook.OrgID
	}
	return key
}

func (c *Client) routeFor(webhook *hook.Webhook) (_ *route, err error) {
	// A route that is forgotten closes its connections as they go idle.
	const keepFor = time.Hour
	key, now := keyOf(webhook), time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	found := c.routes[key]
	if found == nil {
		if found, err = c.newRoute(key); err != nil {
			return nil, err
		}
		c.routes[key] = found
	}
	if found.usedAt = now; now.Sub(c.sweptAt) > keepFor {
		c.sweptAt = now
		maps.DeleteFunc(c.routes, func(_ routeKey, r *route) bool { return now.Sub(r.usedAt) > keepFor })
	}
	return found, nil
}

func (c *Client) newRoute(key routeKey) (*route, error) {
	addresses, err := c.guard.Allowing(strings.Fields(key.networks))
	if err != nil {
		return nil, err
	}
	config, err := guard.TLSConfig(c.roots, key.tls)
	if err != nil {
		return nil, err
	}
	r := &route{transport: newTransport(addresses.Connect, config)}
	if key.oauth2 == (hook.OAuth2{}) {
		return r, nil
	}
	// The token server may be a public one, or may be under the receiver's CA.
	if key.tls.CA != "" {
		if config.RootCAs = c.roots; c.roots == nil {
			config.RootCAs, err = x509.SystemCertPool()
		}
		if err != nil {
			return nil, err
		}
		config.RootCAs = config.RootCAs.Clone()
		config.RootCAs.AppendCertsFromPEM([]byte(key.tls.CA))
	}
	r.tokens, err = newTokens(key.oauth2, newTransport(addresses.Connect, config))
	return r, err
}

// Target returns where a webhook's requests go.
func (c *Client) Target(webhook *hook.Webhook) (*Target, error) {
	target, err := ParseTarget(webhook.URL)
	if err == nil {
		target.ownHeaders = webhook.Credentials.Headers
		target.route, err = c.routeFor(webhook)
	}
	return target, err
}
