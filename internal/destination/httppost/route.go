package httppost

import (
	"crypto/x509"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// routeLifetime is how long a route stays cached after its last use. The connections of an evicted route close when
// they reach their idle timeout.
const routeLifetime = time.Hour

// route is a connection pool, with the guard and the credentials that its connections use. All webhooks without allowed
// networks, TLS settings or an OAuth2 client share one route. Other routes are never shared between orgs, because a
// connection may use one org's client certificate or private network.
type route struct {
	transport *transport
	// tokens is nil without OAuth2.
	tokens *tokenSource
	usedAt time.Time
}

type routeKey struct {
	orgID    int64
	networks string
	tls      hook.TLS
	oauth2   hook.OAuth2
}

func routeKeyOf(webhook *hook.Webhook) routeKey {
	key := routeKey{
		networks: strings.Join(webhook.AllowNetworks, " "),
		tls:      webhook.Credentials.TLS,
		oauth2:   webhook.Credentials.OAuth2,
	}
	if key != (routeKey{}) {
		key.orgID = webhook.OrgID
	}
	return key
}

func (c *Client) routeFor(webhook *hook.Webhook) (*route, error) {
	key := routeKeyOf(webhook)
	now := time.Now()

	c.mu.Lock()
	defer c.mu.Unlock()
	found := c.routes[key]
	if found == nil {
		made, err := c.newRoute(key)
		if err != nil {
			return nil, err
		}
		c.routes[key] = made
		found = made
	}
	found.usedAt = now

	if now.Sub(c.sweptAt) > routeLifetime {
		c.sweptAt = now
		maps.DeleteFunc(c.routes, func(_ routeKey, r *route) bool { return now.Sub(r.usedAt) > routeLifetime })
	}
	return found, nil
}

func (c *Client) newRoute(key routeKey) (*route, error) {
	orgGuard, err := c.guard.Allowing(strings.Fields(key.networks))
	if err != nil {
		return nil, err
	}
	config, err := guard.TLSConfig(c.roots, key.tls)
	if err != nil {
		return nil, err
	}
	receiverTransport := newTransport(orgGuard.Connect, config)
	if key.oauth2 == (hook.OAuth2{}) {
		return &route{transport: receiverTransport}, nil
	}

	// The token server's certificate may come from a public CA or from the webhook's CA, so trust both.
	tokenConfig := config.Clone()
	if key.tls.CA != "" {
		tokenConfig.RootCAs, err = c.rootsWith(key.tls.CA)
		if err != nil {
			return nil, err
		}
	}
	tokens, err := newTokenSource(key.oauth2, newTransport(orgGuard.Connect, tokenConfig))
	if err != nil {
		return nil, err
	}
	return &route{transport: receiverTransport, tokens: tokens}, nil
}

// rootsWith returns the client's usual roots, together with one more CA in PEM form.
func (c *Client) rootsWith(ca string) (*x509.CertPool, error) {
	usual := c.roots
	if usual == nil {
		system, err := x509.SystemCertPool()
		if err != nil {
			return nil, fmt.Errorf("read the system's root certificates: %w", err)
		}
		usual = system
	}
	roots := usual.Clone()
	roots.AppendCertsFromPEM([]byte(ca))
	return roots, nil
}

// Target returns where a webhook's requests go.
func (c *Client) Target(webhook *hook.Webhook) (*Target, error) {
	target, err := ParseTarget(webhook.URL)
	if err != nil {
		return nil, err
	}
	target.route, err = c.routeFor(webhook)
	if err != nil {
		return nil, err
	}
	target.credentialHeaders = webhook.Credentials.Headers
	return target, nil
}
