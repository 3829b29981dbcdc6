package sso

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

const (
	// discoveryLifetime is how long a discovery document and the signing keys are used. It is short, so that the
	// sign-in page soon notices an outage, and a key that the provider has withdrawn soon stops working.
	discoveryLifetime = 30 * time.Second
	// failureLifetime is how long a failed discovery is remembered, so that visitors cannot flood the provider.
	failureLifetime = 3 * time.Second
)

// Metadata is the part of a provider's discovery document that Arauto reads.
type Metadata struct {
	AuthorizationEndpoint string `json:"authorization_endpoint"`
	TokenEndpoint         string `json:"token_endpoint"`
	KeysEndpoint          string `json:"jwks_uri"`
	// UserInfoEndpoint is optional, as are all the fields below it.
	UserInfoEndpoint  string   `json:"userinfo_endpoint"`
	PKCEMethods       []string `json:"code_challenge_methods_supported"`
	ClientAuthMethods []string `json:"token_endpoint_auth_methods_supported"`
	// SendsIssuer says that each authorization response has the parameter iss (RFC 9207).
	SendsIssuer bool `json:"authorization_response_iss_parameter_supported"`
}

// discovery is a provider whose discovery document has been read and checked.
type discovery struct {
	*oidc.Provider
	Metadata
}

type discoveryResult struct {
	found     *discovery
	err       error
	expiresAt time.Time
}

// Discover returns the provider's metadata, or an [*Error] that says why nobody can sign in now.
func (p *Provider) Discover(ctx context.Context) (*Metadata, error) {
	found, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	return &found.Metadata, nil
}

// discover waits for the discovery document until ctx ends. Concurrent calls share one request. That request goes on
// after ctx ends, so that a later call can use its result.
func (p *Provider) discover(ctx context.Context) (*discovery, error) {
	p.mu.Lock()
	latest := p.latest
	p.mu.Unlock()
	if p.Now().Before(latest.expiresAt) {
		return latest.found, latest.err
	}

	results := p.discoveries.DoChan("", func() (any, error) { return p.refresh(context.WithoutCancel(ctx)) })
	select {
	case result := <-results:
		if result.Err != nil {
			return nil, result.Err
		}
		return result.Val.(*discovery), nil
	case <-ctx.Done():
		return nil, requestError("discovery endpoint", ctx.Err())
	}
}

// refresh reads the discovery document, and remembers the result.
func (p *Provider) refresh(ctx context.Context) (*discovery, error) {
	found, err := p.readDocument(ctx)
	lifetime := discoveryLifetime
	if err != nil {
		lifetime = failureLifetime
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest = discoveryResult{found: found, err: err, expiresAt: p.Now().Add(lifetime)}
	return found, err
}

func (p *Provider) readDocument(ctx context.Context) (*discovery, error) {
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.settings.Issuer)
	if mismatch, isMismatch := errors.AsType[*oidc.IssuerMismatchError](err); isMismatch {
		const format = "the provider says that its issuer is %q, and --oidc-issuer must be exactly the same"
		return nil, newError(Unavailable, format, printable(mismatch.Discovered))
	}
	if err != nil {
		return nil, requestError("discovery endpoint", err)
	}

	found := &discovery{Provider: provider}
	if err := provider.Claims(&found.Metadata); err != nil {
		return nil, requestError("discovery endpoint", err)
	}
	if err := found.checkEndpoints(); err != nil {
		return nil, err
	}
	return found, nil
}

func (m *Metadata) checkEndpoints() error {
	type endpoint struct{ name, address string }
	endpoints := []endpoint{
		{"authorization_endpoint", m.AuthorizationEndpoint},
		{"token_endpoint", m.TokenEndpoint},
		{"jwks_uri", m.KeysEndpoint},
	}
	if m.UserInfoEndpoint != "" {
		endpoints = append(endpoints, endpoint{"userinfo_endpoint", m.UserInfoEndpoint})
	}

	for _, endpoint := range endpoints {
		parsed, err := url.Parse(endpoint.address)
		if err != nil || !IsSecure(parsed) {
			return newError(Unavailable, "the provider's discovery document has no https URL for %s", endpoint.name)
		}
	}
	return nil
}

// authStyle says how to send the client secret. The oauth2 package could try both ways, but it would then send a
// rejected code twice, and report only the second error.
func (m *Metadata) authStyle() oauth2.AuthStyle {
	takesHeader := slices.Contains(m.ClientAuthMethods, "client_secret_basic")
	takesForm := slices.Contains(m.ClientAuthMethods, "client_secret_post")
	if takesForm && !takesHeader {
		return oauth2.AuthStyleInParams
	}
	return oauth2.AuthStyleInHeader
}
