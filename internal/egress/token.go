package egress

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/semaphore"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// tokens keeps one OAuth2 client's access token.
type tokens struct {
	config clientcredentials.Config
	target *Target
	client *http.Client
	// turn lets one attempt fetch a token while the others wait for it.
	turn    *semaphore.Weighted
	current atomic.Pointer[oauth2.Token]
}

type tokenError struct{ cause error }

func (e *tokenError) Error() string { return e.cause.Error() }

func newTokens(given hook.OAuth2, transport *http.Transport) (*tokens, error) {
	target, err := ParseTarget(given.TokenURL)
	if err == nil && target.userinfo != nil {
		err = errors.New("holds credentials; give them as client_id and client_secret")
	}
	if err != nil {
		return nil, hook.Invalid("oauth2.token_url", "%s", err)
	}
	t := &tokens{
		config: clientcredentials.Config{TokenURL: given.TokenURL, ClientID: given.ClientID, ClientSecret: given.ClientSecret, Scopes: strings.Fields(given.Scope)},
		client: &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		target: target, turn: semaphore.NewWeighted(1),
	}
	if given.Audience != "" {
		t.config.EndpointParams = url.Values{"audience": {given.Audience}}
	}
	return t, nil
}

// get returns a token that has not expired, and whether this call fetched it.
func (t *tokens) get(ctx context.Context) (_ *oauth2.Token, isNew bool, _ error) {
	if err := t.turn.Acquire(ctx, 1); err != nil {
		return nil, false, &tokenError{err}
	}
	defer t.turn.Release(1)
	if token := t.current.Load(); token.Valid() {
		return token, false, nil
	}
	token, err := t.config.Token(context.WithValue(ctx, oauth2.HTTPClient, t.client))
	// The library's own texts quote the URL and the answer, and either may hold a secret.
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		err = errors.New(strings.TrimSpace(fmt.Sprintf("the token server answered HTTP %d %s", refusal.Response.StatusCode, refusal.ErrorCode)))
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if err != nil {
		return nil, false, &tokenError{err}
	}
	t.current.Store(token)
	return token, true, nil
}

// drop forgets a token that a receiver has refused, unless another attempt has replaced it already.
func (t *tokens) drop(token *oauth2.Token) { t.current.CompareAndSwap(token, nil) }
