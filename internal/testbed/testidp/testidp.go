// Package testidp is a small OpenID Connect provider on loopback. It signs anyone in at once, without a page.
// A test can make it send wrong responses, which a real provider would not.
package testidp

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"

	"github.com/arauto-webhooks/arauto/internal/auth/sso"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// These are the credentials of the provider's only client.
const (
	ClientID     = "arauto"
	ClientSecret = "secret-for-tests"
)

// Fields are the members of a JSON object. Where fields override others, a nil value removes the member.
type Fields map[string]any

// Behavior says how the provider differs from its default, which signs in Ana of the group "support-team".
type Behavior struct {
	// Document, IDToken and Tokens override the discovery document, the ID token and the token response.
	Document, IDToken, Tokens Fields
	// UserInfo overrides the userinfo response, which by default has only the subject.
	UserInfo Fields
	// Handlers replace the handlers of some paths.
	Handlers map[string]http.HandlerFunc
	// SignsWithUnknownKey makes the provider sign with a key that it does not publish.
	SignsWithUnknownKey bool
	// TakesSecretInForm makes the provider accept the client secret only in the form, and not in a header.
	TakesSecretInForm bool
}

// Provider is a running provider.
type Provider struct {
	*httptest.Server
	t *testing.T

	mu       sync.Mutex
	behavior Behavior
	key      *ecdsa.PrivateKey
	keyID    string
	// grants has the authorization request of each code that has not been used.
	grants   map[string]url.Values
	requests map[string]int
}

// Start starts a provider, which stops when the test ends.
func Start(t *testing.T) *Provider {
	p := &Provider{t: t, grants: map[string]url.Values{}, requests: map[string]int{}}
	p.RotateKey()
	p.Server = httptest.NewServer(p)
	t.Cleanup(p.Close)
	return p
}

// Settings returns the settings with which Arauto uses this provider.
func (p *Provider) Settings() sso.Settings {
	return sso.Settings{Issuer: p.URL, ClientID: ClientID, ClientSecret: ClientSecret, GroupsClaim: "groups"}
}

// Set replaces the provider's behavior.
func (p *Provider) Set(behavior Behavior) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.behavior = behavior
}

// RotateKey replaces the signing key.
func (p *Provider) RotateKey() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.key = p.newKey()
	p.keyID = rand.Text()
}

func (p *Provider) newKey() *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expect.NoError(p.t, err)
	return key
}

// Requests returns how many requests a path has had.
func (p *Provider) Requests(path string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requests[path]
}

// DiscoveryPath is the path of the discovery document.
const DiscoveryPath = "/.well-known/openid-configuration"

func (p *Provider) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	p.mu.Lock()
	p.requests[request.URL.Path]++
	replacement := p.behavior.Handlers[request.URL.Path]
	p.mu.Unlock()
	if replacement != nil {
		replacement(w, request)
		return
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	switch request.URL.Path {
	case DiscoveryPath:
		p.serveDocument(w)
	case "/keys":
		published := oidctest.PublicKey{PublicKey: p.key.Public(), KeyID: p.keyID, Algorithm: oidc.ES256}
		(&oidctest.Server{PublicKeys: []oidctest.PublicKey{published}}).ServeHTTP(w, request)
	case "/authorize":
		p.authorize(w, request)
	case "/token":
		p.serveTokens(w, request)
	case "/userinfo":
		p.respond(w, http.StatusOK, Fields{"sub": "ana-1"}.with(p.behavior.UserInfo))
	default:
		http.NotFound(w, request)
	}
}

func (p *Provider) serveDocument(w http.ResponseWriter) {
	document := Fields{
		"issuer":                 p.URL,
		"authorization_endpoint": p.URL + "/authorize",
		"token_endpoint":         p.URL + "/token",
		"userinfo_endpoint":      p.URL + "/userinfo",
		"jwks_uri":               p.URL + "/keys",

		"id_token_signing_alg_values_supported":          []string{oidc.ES256},
		"code_challenge_methods_supported":               []string{"S256"},
		"authorization_response_iss_parameter_supported": true,
	}
	if p.behavior.TakesSecretInForm {
		document["token_endpoint_auth_methods_supported"] = []string{"client_secret_post"}
	}
	p.respond(w, http.StatusOK, document.with(p.behavior.Document))
}

func (p *Provider) authorize(w http.ResponseWriter, request *http.Request) {
	grant := request.URL.Query()
	code := rand.Text()
	p.grants[code] = grant

	response := url.Values{"code": {code}, "state": {grant.Get("state")}, "iss": {p.URL}}
	http.Redirect(w, request, grant.Get("redirect_uri")+"?"+response.Encode(), http.StatusSeeOther)
}

func (p *Provider) serveTokens(w http.ResponseWriter, request *http.Request) {
	id, secret, _ := request.BasicAuth()
	if p.behavior.TakesSecretInForm {
		id = request.FormValue("client_id")
		secret = request.FormValue("client_secret")
	}
	if id != ClientID || secret != ClientSecret {
		p.respond(w, http.StatusUnauthorized, Fields{"error": "invalid_client"})
		return
	}

	grant := p.grants[request.FormValue("code")]
	delete(p.grants, request.FormValue("code"))
	hasVerifier := oauth2.S256ChallengeFromVerifier(request.FormValue("code_verifier")) == grant.Get("code_challenge")
	if !hasVerifier || request.FormValue("redirect_uri") != grant.Get("redirect_uri") {
		p.respond(w, http.StatusBadRequest, Fields{"error": "invalid_grant"})
		return
	}

	tokens := Fields{"access_token": rand.Text(), "token_type": "Bearer", "id_token": p.newIDToken(grant.Get("nonce"))}
	p.respond(w, http.StatusOK, tokens.with(p.behavior.Tokens))
}

func (p *Provider) newIDToken(nonce string) string {
	claims := Fields{
		"iss":            p.URL,
		"aud":            ClientID,
		"exp":            time.Now().Add(time.Hour).Unix(),
		"nonce":          nonce,
		"sub":            "ana-1",
		"name":           "Ana",
		"email":          "ana@example.com",
		"email_verified": true,
		"groups":         []string{"support-team"},
	}
	key := p.key
	if p.behavior.SignsWithUnknownKey {
		key = p.newKey()
	}
	return oidctest.SignIDToken(key, p.keyID, oidc.ES256, string(p.encode(claims.with(p.behavior.IDToken))))
}

func (f Fields) with(overrides Fields) Fields {
	maps.Copy(f, overrides)
	maps.DeleteFunc(f, func(_ string, value any) bool { return value == nil })
	return f
}

func (p *Provider) encode(fields Fields) []byte {
	text, err := json.Marshal(fields)
	if err != nil {
		p.t.Errorf("encode %v: %v", fields, err)
	}
	return text
}

func (p *Provider) respond(w http.ResponseWriter, status int, body Fields) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(p.encode(body)) // This fails only if the client has gone.
}
