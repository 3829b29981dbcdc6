package httppost

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/semaphore"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// minReplaceInterval is the minimum time between replacements of a rejected token. Without it, a receiver that rejects
// every token would cause a token request for each attempt.
const minReplaceInterval = time.Minute

// tokenSource fetches and caches the access token of one OAuth2 client.
type tokenSource struct {
	target    *Target
	transport *transport
	current   atomic.Pointer[accessToken]

	// fetching guards config. It lets one attempt fetch a token while the others wait for that token.
	fetching *semaphore.Weighted
	config   clientcredentials.Config

	mu        sync.Mutex
	droppedAt time.Time
}

type accessToken struct {
	*oauth2.Token
	// wasAccepted is set once a receiver has accepted the token.
	wasAccepted atomic.Bool
}

// tokenError marks a failure to get a token, so that it is not reported as a failure of the receiver.
type tokenError struct{ cause error }

func (e *tokenError) Error() string { return e.cause.Error() }

func newTokenSource(settings hook.OAuth2, transport *transport) (*tokenSource, error) {
	const field = "oauth2.token_url"
	target, err := ParseTarget(settings.TokenURL)
	if err != nil {
		return nil, hook.Invalid(field, "%s", err)
	}
	if target.userinfo != nil {
		return nil, hook.Invalid(field, "contains credentials; give them as client_id and client_secret")
	}
	target.url.Opaque = "" // The path is encoded in the way that other OAuth2 clients encode it.

	config := clientcredentials.Config{
		TokenURL:     settings.TokenURL,
		ClientID:     settings.ClientID,
		ClientSecret: settings.ClientSecret,
		Scopes:       strings.Fields(settings.Scope),
	}
	if settings.Audience != "" {
		config.EndpointParams = url.Values{"audience": {settings.Audience}}
	}
	return &tokenSource{
		target:    target,
		transport: transport,
		fetching:  semaphore.NewWeighted(1),
		config:    config,
	}, nil
}

// get returns a token that has not expired, and whether this call fetched it.
func (s *tokenSource) get(ctx context.Context) (*accessToken, bool, error) {
	if err := s.fetching.Acquire(ctx, 1); err != nil {
		return nil, false, &tokenError{cause: err}
	}
	defer s.fetching.Release(1)

	cached := s.current.Load()
	if cached != nil && cached.Valid() {
		return cached, false, nil
	}

	fetched, err := s.fetch(ctx)
	if err != nil {
		return nil, false, &tokenError{cause: err}
	}
	token := &accessToken{Token: fetched}
	s.current.Store(token)
	return token, true, nil
}

// fetch requests a new token. It first sends the client's credentials as Basic authentication, which RFC 6749 requires
// every server to accept. If that fails, it sends them in the form body. The oauth2 library has the same fallback, but
// reports only the second error, which usually hides the real cause.
func (s *tokenSource) fetch(ctx context.Context) (*oauth2.Token, error) {
	if s.config.AuthStyle != oauth2.AuthStyleAutoDetect {
		return s.request(ctx, s.config.AuthStyle)
	}

	token, basicErr := s.request(ctx, oauth2.AuthStyleInHeader)
	if basicErr == nil {
		return token, nil
	}
	token, formErr := s.request(ctx, oauth2.AuthStyleInParams)
	if formErr == nil {
		return token, nil
	}

	if stageOf(formErr) > stageOf(basicErr) {
		return nil, fmt.Errorf("%w; with the client's credentials in the form, %w", basicErr, formErr)
	}
	return nil, basicErr
}

// request makes one token request with the given authentication style. If it succeeds, later requests use that style.
func (s *tokenSource) request(ctx context.Context, style oauth2.AuthStyle) (*oauth2.Token, error) {
	config := s.config
	config.AuthStyle = style
	client := &http.Client{
		Transport:     s,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}

	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err != nil {
		return nil, withoutSecrets(err)
	}
	s.config.AuthStyle = style
	return token, nil
}

// withoutSecrets converts an error of the oauth2 library to an error that is safe to show. The library's errors quote
// the URL and the response, and either may contain a secret.
func withoutSecrets(err error) error {
	if retrieveErr, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return &tokenServerError{
			status:   retrieveErr.Response.StatusCode,
			code:     retrieveErr.ErrorCode,
			redirect: explainRedirect(retrieveErr.Response),
		}
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}

// RoundTrip implements [http.RoundTripper]. It sends the oauth2 library's request through the same transport code as a
// delivery.
func (s *tokenSource) RoundTrip(request *http.Request) (*http.Response, error) {
	defer request.Body.Close()
	form, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}

	header := request.Header.Clone()
	header.Set("Accept", "*/*")
	return s.transport.post(request.Context(), Request{Target: s.target, Header: header, Body: hook.Body{form}})
}

// dropIfRejected removes a token from the cache if the receiver's status shows that the token was rejected. It reports
// whether the token was rejected and the next call of get will return a different token.
func (s *tokenSource) dropIfRejected(token *accessToken, status int) bool {
	// Some gateways respond with 403 to an expired token, so treat a 403 as a rejection if the token's expiry is
	// unknown.
	isUnauthorized := status == http.StatusUnauthorized
	mayHaveExpired := status == http.StatusForbidden && token.Expiry.IsZero()
	if !isUnauthorized && !mayHaveExpired {
		token.wasAccepted.Store(true)
		return false
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	wasRevoked := isUnauthorized && token.wasAccepted.Load()
	mayReplace := wasRevoked || time.Since(s.droppedAt) >= minReplaceInterval
	if mayReplace && s.current.CompareAndSwap(token, nil) {
		s.droppedAt = time.Now()
	}
	return s.current.Load() != token
}

// tokenServerError is a response from the token server that has no token.
type tokenServerError struct {
	status int
	// code is OAuth2's error code, if the response has one.
	code string
	// redirect is the text from explainRedirect. It is empty unless the response is a redirect.
	redirect string
}

func (e *tokenServerError) Error() string {
	text := fmt.Sprintf("the token server responded with HTTP %d", e.status)
	if e.redirect != "" {
		return text + " (" + e.redirect + ")"
	}
	// Any other text in place of a code may repeat the URL or the client's secret.
	if !plainErrorCode.MatchString(e.code) {
		return text
	}
	return text + " " + e.code
}

var plainErrorCode = regexp.MustCompile(`^[\w.-]{1,64}$`)

// failureStage says how far a request for a token got before it failed. A later stage tells the user more.
type failureStage int

const (
	requestNotUnderstood failureStage = iota
	clientNotKnown
	clientKnown
)

func stageOf(err error) failureStage {
	response, ok := errors.AsType[*tokenServerError](err)
	if !ok {
		return requestNotUnderstood
	}
	switch {
	case response.code == "invalid_request", response.code == "" && response.status == http.StatusBadRequest:
		return requestNotUnderstood
	case response.code == "invalid_client", response.code == "" && response.status == http.StatusUnauthorized:
		return clientNotKnown
	default:
		return clientKnown
	}
}
