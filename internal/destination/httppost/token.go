package httppost

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/semaphore"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// replacePause keeps a receiver that refuses every token from costing a new one at each attempt.
const replacePause = time.Minute

// tokens keeps one OAuth2 client's access token.
type tokens struct {
	target    *Target
	transport *transport
	// turn lets one attempt use config to fetch a token while the others wait for it.
	turn    *semaphore.Weighted
	config  clientcredentials.Config
	current atomic.Pointer[accessToken]

	mu        sync.Mutex
	droppedAt time.Time
}

type accessToken struct {
	*oauth2.Token
	// served is set once a receiver has let it in.
	served atomic.Bool
}

type tokenError struct{ cause error }

func (e *tokenError) Error() string { return e.cause.Error() }

func newTokens(given hook.OAuth2, transport *transport) (*tokens, error) {
	target, err := ParseTarget(given.TokenURL)
	if err == nil && target.userinfo != nil {
		err = errors.New("holds credentials; give them as client_id and client_secret")
	}
	if err != nil {
		return nil, hook.Invalid("oauth2.token_url", "%s", err)
	}
	target.url.Opaque = "" // the path goes as other OAuth2 clients encode it
	t := &tokens{
		config: clientcredentials.Config{TokenURL: given.TokenURL, ClientID: given.ClientID, ClientSecret: given.ClientSecret, Scopes: strings.Fields(given.Scope)},
		target: target, transport: transport, turn: semaphore.NewWeighted(1),
	}
	if given.Audience != "" {
		t.config.EndpointParams = url.Values{"audience": {given.Audience}}
	}
	return t, nil
}

// get returns a token that has not expired, and whether this call fetched it.
func (t *tokens) get(ctx context.Context) (_ *accessToken, isNew bool, _ error) {
	if err := t.turn.Acquire(ctx, 1); err != nil {
		return nil, false, &tokenError{err}
	}
	defer t.turn.Release(1)
	if kept := t.current.Load(); kept != nil && kept.Valid() {
		return kept, false, nil
	}
	fetched, err := t.fetch(ctx)
	if err != nil {
		return nil, false, &tokenError{err}
	}
	token := &accessToken{Token: fetched}
	t.current.Store(token)
	return token, true, nil
}

// fetch sends the client's credentials as Basic, which RFC 6749 has every server take, and failing that in the form.
// The library would do the same, but report only the second answer, which is mostly about the guess.
func (t *tokens) fetch(ctx context.Context) (*oauth2.Token, error) {
	if t.config.AuthStyle != oauth2.AuthStyleAutoDetect {
		return t.ask(ctx, t.config.AuthStyle)
	}
	token, basicErr := t.ask(ctx, oauth2.AuthStyleInHeader)
	if basicErr == nil {
		return token, nil
	}
	token, formErr := t.ask(ctx, oauth2.AuthStyleInParams)
	switch {
	case formErr == nil:
		return token, nil
	case progress(formErr) > progress(basicErr):
		return nil, fmt.Errorf("%w; with the client's credentials in the form, %w", basicErr, formErr)
	}
	return nil, basicErr
}

// ask makes one request for a token, and remembers a style that works.
func (t *tokens) ask(ctx context.Context, style oauth2.AuthStyle) (*oauth2.Token, error) {
	config := t.config
	config.AuthStyle = style
	client := &http.Client{Transport: t, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	// The library's own texts quote the URL and the answer, and either may hold a secret.
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return nil, &refusalError{status: refused.Response.StatusCode, code: refused.ErrorCode, redirect: explainRedirect(refused.Response)}
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err
	} else if err == nil {
		t.config.AuthStyle = style
	}
	return token, err
}

// RoundTrip sends the library's request in the way that a delivery is sent.
func (t *tokens) RoundTrip(request *http.Request) (*http.Response, error) {
	form, err := io.ReadAll(request.Body)
	if err = errors.Join(err, request.Body.Close()); err != nil {
		return nil, err
	}
	header := request.Header.Clone()
	header.Set("Accept", "*/*")
	return t.transport.post(request.Context(), Request{Target: t.target, Header: header, Body: hook.Body{form}})
}

// dropIfRefused takes a receiver's answer to a token, and reports whether the next get will return another.
// A 403 counts only against a token of unknown lifetime, since some gateways answer so to one that has expired.
func (t *tokens) dropIfRefused(token *accessToken, status int) bool {
	if status != http.StatusUnauthorized && (status != http.StatusForbidden || !token.Expiry.IsZero()) {
		token.served.Store(true)
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	revoked := status == http.StatusUnauthorized && token.served.Load()
	if (revoked || time.Since(t.droppedAt) >= replacePause) && t.current.CompareAndSwap(token, nil) {
		t.droppedAt = time.Now()
	}
	return t.current.Load() != token
}

// refusalError is a token server's answer that holds no token.
type refusalError struct {
	status         int
	code, redirect string
}

func (r *refusalError) Error() string {
	if r.redirect != "" {
		return fmt.Sprintf("the token server answered HTTP %d (%s)", r.status, r.redirect)
	}
	return strings.TrimSpace(fmt.Sprintf("the token server answered HTTP %d %s", r.status, r.code))
}

// progress ranks a failure by how far the request got: it was not understood, its client was not known, or neither.
func progress(err error) int {
	switch r, answered := errors.AsType[*refusalError](err); {
	case !answered, r.code == "invalid_request", r.code == "" && r.status == http.StatusBadRequest:
		return 0
	case r.code == "invalid_client", r.code == "" && r.status == http.StatusUnauthorized:
		return 1
	}
	return 2
}
