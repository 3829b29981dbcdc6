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

// New returns a client, which trusts the system's roots if given none. Close it to drop its idle connections.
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
		if route.transport.closeIdle(); route.tokens != nil {
			route.tokens.transport.closeIdle()
		}
	}
}

// Request is one POST. Post takes over Header.
type Request struct {
	Target  *Target
	Header  http.Header
	Body    hook.Body
	Timeout time.Duration
	// Since is when Timeout began to run, if that was before now.
	Since time.Time
}

// Post makes one attempt. It cannot fail: a failure is part of the attempt.
func (c *Client) Post(ctx context.Context, request Request) (attempt hook.Attempt) {
	attempt.StartedAt = time.Now()
	defer func() {
		now := time.Now()
		// The start is counted back from the end, in case the clock has been set meanwhile.
		attempt.Duration = now.Sub(attempt.StartedAt)
		attempt.StartedAt = now.Add(-attempt.Duration)
	}()
	ctx, cancel := context.WithDeadline(ctx, cmp.Or(request.Since, attempt.StartedAt).Add(request.Timeout))
	defer cancel()

	response, err := c.send(ctx, request)
	if err != nil {
		attempt.Fault, attempt.Error = explain(ctx, err, request.Target, request.Timeout)
		return attempt
	}
	defer response.Body.Close()
	attempt.StatusCode, attempt.Error = response.StatusCode, explainRedirect(response)
	attempt.TooLarge = response.StatusCode == http.StatusRequestEntityTooLarge
	attempt.ResponseHeaders = answerHeaders(response, request.Target.ownHeaders)
	if attempt.Gone = response.StatusCode == http.StatusGone; response.StatusCode == http.StatusTooManyRequests || response.StatusCode == http.StatusServiceUnavailable {
		attempt.RetryAfter = parseRetryAfter(response.Header.Get("Retry-After"), time.Now())
	}
	// After a 101 the body is the bare connection, which the deadline no longer covers.
	if response.Body != http.NoBody && response.StatusCode != http.StatusSwitchingProtocols {
		// The status decides the outcome, so a body that breaks off is kept as far as it came.
		attempt.ResponseBody, _ = io.ReadAll(io.LimitReader(response.Body, hook.MaxResponseBodyBytes))
	}
	return attempt
}

// send gives a token that was refused one more try with a new one, which saves an ordered lane a whole pause.
func (c *Client) send(ctx context.Context, request Request) (*http.Response, error) {
	transport, tokens := request.Target.route.transport, request.Target.route.tokens
	if err := c.guard.CheckScheme(request.Target.url.Scheme); err != nil {
		return nil, err
	}
	if tokens == nil {
		return transport.post(ctx, request)
	}
	if err := c.guard.CheckScheme(tokens.target.url.Scheme); err != nil {
		return nil, &tokenError{err}
	}
	for again, header := false, request.Header; ; again = true {
		token, isNew, err := tokens.get(ctx)
		if err != nil {
			return nil, err
		}
		request.Header = header.Clone()
		request.Header.Set("Authorization", token.Type()+" "+token.AccessToken)
		response, err := transport.post(ctx, request)
		if err != nil || !tokens.dropIfRefused(token, response.StatusCode) || isNew || again {
			return response, err
		}
		_ = response.Body.Close()
	}
}
