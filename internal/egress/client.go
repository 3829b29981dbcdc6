// Package egress is the HTTP client that talks to receivers. It connects only
// where the address guard allows, follows no redirect, and turns whatever
// happens into an attempt that can be recorded.
package egress

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

const (
	maxResponseHeaderBytes = 64 << 10
	maxErrorBytes          = 300
)

// Resolver has the shape of [net.Resolver.LookupNetIP].
type Resolver func(ctx context.Context, network, host string) ([]netip.Addr, error)

// Dialer has the shape of [net.Dialer.DialContext].
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// Options configure a Client. The zero value reaches public HTTPS hosts only.
type Options struct {
	AllowNetworks []netip.Prefix
	AllowHTTP     bool
	RootCAs       *x509.CertPool // nil is the system's
	Resolve       Resolver       // nil is the system's
	Dial          Dialer         // nil is the system's
	// OnRefusal, unless nil, hears why the guard refused: "scheme", or the kind of address.
	OnRefusal func(reason string)
	// MayWrite, unless nil, is asked just before each write to a socket.
	MayWrite func() bool
}

// Client sends requests to receivers.
type Client struct {
	guard    guard
	dial     Dialer
	mayWrite func() bool
	roots    *x509.CertPool

	mu      sync.Mutex
	routes  map[routeKey]*route
	sweptAt time.Time
}

// New returns a client. Close it to drop its idle connections.
func New(options Options) *Client {
	if options.Resolve == nil {
		options.Resolve = net.DefaultResolver.LookupNetIP
	}
	if options.Dial == nil {
		options.Dial = new(net.Dialer).DialContext
	}
	return &Client{
		guard: guard{allowNetworks: options.AllowNetworks, allowHTTP: options.AllowHTTP, resolve: options.Resolve, onRefusal: options.OnRefusal},
		dial:  options.Dial, mayWrite: options.MayWrite, roots: options.RootCAs, routes: map[routeKey]*route{},
	}
}

// Close drops the idle connections.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, route := range c.routes {
		if route.transport.CloseIdleConnections(); route.tokens != nil {
			route.tokens.client.CloseIdleConnections()
		}
	}
}

// Request is one POST. Post takes over Header.
type Request struct {
	Target  *Target
	Header  http.Header
	Body    []byte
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
		attempt.Fault, attempt.Error = explain(ctx, err, request.Timeout)
		// Under TLS 1.3 a server refuses a client after the handshake, and its closing may overtake its reason.
		if attempt.Fault == "connection" && request.Target.url.Scheme == "https" && (errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)) {
			attempt.Error += "; a receiver may do that when it misses or refuses a client certificate"
		}
		return attempt
	}
	defer response.Body.Close()
	attempt.StatusCode = response.StatusCode
	if response.StatusCode == http.StatusTooManyRequests || response.StatusCode == http.StatusServiceUnavailable {
		attempt.RetryAfter = hook.ParseRetryAfter(response.Header.Get("Retry-After"), time.Now())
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
	tokens := request.Target.route.tokens
	if err := c.guard.checkScheme(request.Target); err != nil {
		return nil, err
	}
	if tokens == nil {
		return roundTrip(ctx, request)
	}
	if err := c.guard.checkScheme(tokens.target); err != nil {
		return nil, &tokenError{err}
	}
	for again, header := false, request.Header; ; again = true {
		token, isNew, err := tokens.get(ctx)
		if err != nil {
			return nil, err
		}
		request.Header = header.Clone()
		request.Header.Set("Authorization", token.Type()+" "+token.AccessToken)
		response, err := roundTrip(ctx, request)
		if err != nil || response.StatusCode != http.StatusUnauthorized {
			return response, err
		}
		if tokens.drop(token); isNew || again {
			return response, nil
		}
		_ = response.Body.Close()
	}
}

var errKeptConnectionFailed = errors.New("a kept connection failed")

// roundTrip sends once more, on a new connection, if a kept one fails before any answer: the receiver may have just
// closed it. net/http knows when that is so, but left to itself would resend on every other kept connection in turn.
func roundTrip(ctx context.Context, request Request) (*http.Response, error) {
	// A nil entry is not sent, but marks the request as one that may be resent.
	if _, set := request.Header["Idempotency-Key"]; !set {
		request.Header["Idempotency-Key"] = nil
	}
	post := &http.Request{
		Method:        http.MethodPost,
		URL:           request.Target.url,
		Header:        request.Header,
		ContentLength: int64(len(request.Body)),
		GetBody:       func() (io.ReadCloser, error) { return nil, errKeptConnectionFailed },
	}
	if userinfo := request.Target.userinfo; userinfo != nil {
		password, _ := userinfo.Password()
		post.SetBasicAuth(userinfo.Username(), password)
	}
	sendOn := func(transport *http.Transport) (*http.Response, error) {
		sent := post.WithContext(ctx)
		sent.Body = io.NopCloser(bytes.NewReader(request.Body))
		return transport.RoundTrip(sent)
	}
	response, err := sendOn(request.Target.route.transport)
	if errors.Is(err, errKeptConnectionFailed) {
		return sendOn(request.Target.route.unkept)
	}
	return response, err
}

// explain words a failure for the receiver's owner.
func explain(ctx context.Context, err error, timeout time.Duration) (fault, text string) {
	if failure, ok := errors.AsType[*tokenError](err); ok {
		_, text = explain(ctx, failure.cause, timeout)
		return "token", "cannot get an OAuth2 token: " + text
	}
	fault, text = "connection", err.Error()
	network, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, errBlocked):
		fault = "blocked"
	case errors.Is(ctx.Err(), context.DeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		fault, text = "timeout", fmt.Sprintf("timeout: no answer within %s", timeout)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		text = "the connection was closed before an answer came"
	case strings.Contains(text, "transport connection broken") && strings.Contains(text, `"`), strings.Contains(text, "malformed"):
		text = "the answer is not valid HTTP" // net/http quotes it, and it may echo the payload
	case isNetwork: // its own text names the operator's side of the connection
		for inner := network; isNetwork; inner, isNetwork = errors.AsType[*net.OpError](inner.Err) {
			text = inner.Op + ": " + inner.Err.Error()
		}
	}
	return fault, hook.Printable(text, maxErrorBytes)
}
