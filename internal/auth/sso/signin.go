package sso

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// finishTimeout limits all the requests of [Provider.Finish] together.
const finishTimeout = 20 * time.Second

// Secrets tie the provider's response to the browser that started the sign-in.
// The browser keeps them in a cookie, so that any node can finish what another node has started.
type Secrets struct {
	State string
	Nonce string
	// Verifier is the code verifier of PKCE.
	Verifier string
}

// NewSecrets returns the secrets for one sign-in.
func NewSecrets() Secrets {
	return Secrets{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
}

// Start returns the address of the provider's sign-in page. The provider later sends the browser to redirectURI.
func (p *Provider) Start(ctx context.Context, secrets Secrets, redirectURI string) (string, error) {
	found, err := p.discover(ctx)
	if err != nil {
		return "", err
	}
	config := p.oauthConfig(found, redirectURI)
	return config.AuthCodeURL(secrets.State, oidc.Nonce(secrets.Nonce), oauth2.S256ChallengeOption(secrets.Verifier)), nil
}

func (p *Provider) oauthConfig(found *discovery, redirectURI string) *oauth2.Config {
	scopes := []string{oidc.ScopeOpenID, oidc.ScopeEmail, oidc.ScopeProfile}
	for _, extra := range p.settings.ExtraScopes {
		scope := strings.TrimSpace(extra)
		if !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}

	endpoint := found.Endpoint()
	endpoint.AuthStyle = found.authStyle()
	return &oauth2.Config{
		ClientID:     p.settings.ClientID,
		ClientSecret: p.settings.ClientSecret,
		Endpoint:     endpoint,
		RedirectURL:  redirectURI,
		Scopes:       scopes,
	}
}

// Finish checks the query with which the provider sent the browser back, and returns who has signed in.
// The secrets and redirectURI are those that were given to [Provider.Start]. Every error is an [*Error].
func (p *Provider) Finish(
	ctx context.Context, secrets Secrets, redirectURI string, response url.Values,
) (*hook.Identity, error) {
	// The state is checked first, so that a stranger's link can neither cause a request nor put text on the page.
	if !matches(response.Get("state"), secrets.State) {
		return nil, newError(NotStarted, "the state does not match the browser's cookie")
	}

	ctx, cancel := context.WithTimeout(oidc.ClientContext(ctx, p.client), finishTimeout)
	defer cancel()
	found, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	if err := p.checkResponse(found, response); err != nil {
		return nil, err
	}

	config := p.oauthConfig(found, redirectURI)
	tokens, err := config.Exchange(ctx, response.Get("code"), oauth2.VerifierOption(secrets.Verifier))
	if err != nil {
		return nil, exchangeError(err)
	}
	idToken, err := p.verifyIDToken(ctx, found, tokens, secrets.Nonce)
	if err != nil {
		return nil, err
	}
	return p.identify(ctx, found, tokens, idToken)
}

// matches reports whether a value equals a secret. An empty secret matches nothing.
func matches(value, secret string) bool {
	return secret != "" && subtle.ConstantTimeCompare([]byte(value), []byte(secret)) == 1
}

func (p *Provider) checkResponse(found *discovery, response url.Values) error {
	if response.Has("iss") && response.Get("iss") != p.settings.Issuer {
		return newError(Untrusted, "the parameter iss names another issuer, %q", printable(response.Get("iss")))
	}
	if found.SendsIssuer && !response.Has("iss") {
		return newError(Untrusted, "the response lacks the parameter iss, which this provider says it always sends")
	}
	if response.Has("error") {
		return providerError(response.Get("error"), response.Get("error_description"))
	}
	if response.Get("code") == "" {
		return newError(Untrusted, "the response has no code")
	}
	return nil
}

func exchangeError(err error) error {
	rejection, isRejection := errors.AsType[*oauth2.RetrieveError](err)
	if !isRejection || rejection.ErrorCode == "" {
		return requestError("token endpoint", err)
	}
	if rejection.ErrorCode == "invalid_client" || rejection.ErrorCode == "unauthorized_client" {
		return newError(Denied, "the provider rejected --oidc-client-id or --oidc-client-secret").withCause(err)
	}
	return providerError(rejection.ErrorCode, rejection.ErrorDescription)
}

func providerError(code, description string) error {
	if description == "" {
		return newError(Denied, "the provider responded with %s", printable(code))
	}
	return newError(Denied, "the provider responded with %s: %s", printable(code), printable(description))
}

// verifyIDToken makes the checks of OpenID Connect Core, section 3.1.3.7.
func (p *Provider) verifyIDToken(
	ctx context.Context, found *discovery, tokens *oauth2.Token, nonce string,
) (*oidc.IDToken, error) {
	text, _ := tokens.Extra("id_token").(string)
	if text == "" {
		return nil, newError(Untrusted, "the provider sent no ID token")
	}

	// The library checks the signature, the issuer, the audience and the expiry.
	// If it does not know the signing key, it fetches the provider's keys again.
	idToken, err := found.Verifier(&oidc.Config{ClientID: p.settings.ClientID, Now: p.Now}).Verify(ctx, text)
	if _, hasExpired := errors.AsType[*oidc.TokenExpiredError](err); hasExpired {
		return nil, newError(Untrusted, "the ID token has expired; check the server's clock").withCause(err)
	}
	if err != nil {
		return nil, newError(Untrusted, "the ID token's signature, issuer or audience cannot be verified").withCause(err)
	}

	if !matches(idToken.Nonce, nonce) {
		return nil, newError(Untrusted, "the ID token's nonce belongs to another sign-in")
	}
	if idToken.Subject == "" {
		return nil, newError(Untrusted, "the ID token has no sub")
	}
	if err := p.checkAuthorizedParty(idToken); err != nil {
		return nil, err
	}
	return idToken, nil
}

// checkAuthorizedParty rejects a token that was issued to another client, even if Arauto is in its audience.
func (p *Provider) checkAuthorizedParty(idToken *oidc.IDToken) error {
	var claims struct {
		AuthorizedParty string `json:"azp"`
	}
	if err := idToken.Claims(&claims); err != nil {
		return newError(Untrusted, "the ID token's azp is not a string").withCause(err)
	}

	if claims.AuthorizedParty == "" && len(idToken.Audience) > 1 {
		return newError(Untrusted, "the ID token has several audiences and no azp")
	}
	if claims.AuthorizedParty != "" && claims.AuthorizedParty != p.settings.ClientID {
		return newError(Untrusted, "the ID token's azp names another client")
	}
	return nil
}
