// Package httppost is the destination that POSTs to a URL. It connects only
// where the address guard allows, follows no redirect, and turns whatever
// happens into an attempt that can be recorded.
package httppost

import (
	"cmp"
	"context"
	"crypto/x509"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Client sends requests to receivers.
type Client struct {
	guard *guard.Guard
	roots *x509.CertPool

	mu      sync.Mutex
	routes  map[routeKey]*route
	sweptAt time.Time
}

// New returns a client, which trusts the system's roots if roots is nil. Close it to drop its idle connections.
func New(addresses guard.Guard, roots *x509.CertPool) *Client {
	client := &Client{guard: &addresses, roots: roots, routes: map[routeKey]*route{}}
	addresses.Sockets.OnShortage(client.Close)
	return client
}

// Close drops the idle connections.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, route := range c.routes {
		route.transport.closeIdle()
		if route.tokens != nil {
			route.tokens.transport.closeIdle()
		}
	}
}

// Request is one POST. [Client.Post] changes its Header, so the caller must not use that again.
type Request struct {
	Target  *Target
	Header  http.Header
	Body    hook.Body
	Timeout time.Duration
	// Since is optional. It is the time from which Timeout counts, if that is before the call.
	Since time.Time
}

// Post makes one attempt. It returns no error, because a failure is recorded in the attempt.
func (c *Client) Post(ctx context.Context, request Request) hook.Attempt {
	startedAt := time.Now()
	ctx, cancel := context.WithDeadline(ctx, cmp.Or(request.Since, startedAt).Add(request.Timeout))
	defer cancel()

	var attempt hook.Attempt
	response, err := c.send(ctx, request)
	if err != nil {
		attempt.Fault, attempt.Error = explain(ctx, err, request.Target, request.Timeout)
	} else {
		attempt = readResponse(response, request.Target)
		_ = response.Body.Close()
	}

	// The start is counted back from the end, in case the clock has been set meanwhile.
	now := time.Now()
	attempt.Duration = now.Sub(startedAt)
	attempt.StartedAt = now.Add(-attempt.Duration)
	return attempt
}

// readResponse returns the attempt that a response amounts to, without its times.
func readResponse(response *http.Response, target *Target) hook.Attempt {
	status := response.StatusCode
	attempt := hook.Attempt{
		StatusCode:      status,
		Error:           explainRedirect(response),
		TooLarge:        status == http.StatusRequestEntityTooLarge,
		Gone:            status == http.StatusGone,
		ResponseHeaders: headersToKeep(response, target.ownHeaders),
	}
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		attempt.RetryAfter = parseRetryAfter(response.Header.Get("Retry-After"), time.Now())
	}

	// After a 101 the body is the bare connection, which the deadline does not cover.
	if response.Body != http.NoBody && status != http.StatusSwitchingProtocols {
		// The status decides the outcome, so a body that breaks off is kept as far as it came.
		attempt.ResponseBody, _ = io.ReadAll(io.LimitReader(response.Body, hook.MaxResponseBodyBytes))
	}
	return attempt
}

func (c *Client) send(ctx context.Context, request Request) (*http.Response, error) {
	route := request.Target.route
	if err := c.guard.CheckScheme(request.Target.url.Scheme); err != nil {
		return nil, err
	}
	if route.tokens == nil {
		return route.transport.post(ctx, request)
	}
	if err := c.guard.CheckScheme(route.tokens.target.url.Scheme); err != nil {
		return nil, &tokenError{cause: err}
	}
	return sendWithToken(ctx, route, request)
}

// sendWithToken sends a request with an OAuth2 token. If the receiver rejects a token that was cached,
// it tries once more with a new token, which saves an ordered lane a whole retry delay.
func sendWithToken(ctx context.Context, route *route, request Request) (*http.Response, error) {
	const maxTries = 2
	for try := 1; ; try++ {
		token, isNew, err := route.tokens.get(ctx)
		if err != nil {
			return nil, err
		}

		authorized := request
		authorized.Header = request.Header.Clone()
		authorized.Header.Set("Authorization", token.Type()+" "+token.AccessToken)
		response, err := route.transport.post(ctx, authorized)
		if err != nil {
			return nil, err
		}

		wasDropped := route.tokens.dropIfRejected(token, response.StatusCode)
		if !wasDropped || isNew || try == maxTries {
			return response, nil
		}
		_ = response.Body.Close()
	}
}
