// Package egress is the HTTP client that talks to receivers. It connects only
// where the address guard allows, follows no redirect, and turns whatever
// happens into an attempt that can be recorded.
package egress

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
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
	guard     guard
	dial      Dialer
	mayWrite  func() bool
	transport *http.Transport
}

// New returns a client. Close it to drop its idle connections.
func New(options Options) *Client {
	if options.Resolve == nil {
		options.Resolve = net.DefaultResolver.LookupNetIP
	}
	if options.Dial == nil {
		options.Dial = new(net.Dialer).DialContext
	}
	client := &Client{
		guard: guard{allowNetworks: options.AllowNetworks, allowHTTP: options.AllowHTTP, resolve: options.Resolve, onRefusal: options.OnRefusal},
		dial:  options.Dial, mayWrite: options.MayWrite,
	}
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	// Proxy stays nil: behind a proxy from the environment the guard would see only the proxy.
	client.transport = &http.Transport{
		DialContext:            client.connect,
		TLSClientConfig:        &tls.Config{RootCAs: options.RootCAs, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout:    connectTimeout,
		Protocols:              protocols,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 5 * time.Second},
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxResponseHeaderBytes,
		MaxIdleConns:           4096,
		MaxIdleConnsPerHost:    1024,
		IdleConnTimeout:        50 * time.Second, // under the minute after which load balancers drop theirs
	}
	return client
}

// Close drops the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Check says whether a URL may be registered, and if not, why.
func (c *Client) Check(ctx context.Context, rawURL string) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	return c.check(rawURL, func(host string) ([]netip.Addr, error) { return c.guard.addresses(ctx, host) })
}

// CheckText is as much of [Client.Check] as needs no DNS.
func (c *Client) CheckText(rawURL string) error {
	return c.check(rawURL, func(host string) ([]netip.Addr, error) {
		addresses, _ := c.guard.literal(host)
		return c.guard.vet(host, addresses)
	})
}

func (c *Client) check(rawURL string, vet func(host string) ([]netip.Addr, error)) error {
	target, err := ParseTarget(rawURL)
	if err != nil {
		return hook.Invalid("url", "%s", err)
	}
	if err = c.guard.checkScheme(target); err == nil {
		_, err = vet(target.url.Hostname())
	}
	if err != nil {
		return hook.Refuse(hook.CodeURLRefused, "%s", err).At("url")
	}
	return nil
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
func (c *Client) Post(ctx context.Context, request Request) hook.Attempt {
	attempt := hook.Attempt{StartedAt: time.Now()}
	ctx, cancel := context.WithDeadline(ctx, cmp.Or(request.Since, attempt.StartedAt).Add(request.Timeout))
	defer cancel()

	response, err := c.roundTrip(ctx, request)
	if err != nil {
		attempt.Fault, attempt.Error = explain(ctx, err, request.Timeout)
		attempt.Duration = time.Since(attempt.StartedAt)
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
	attempt.Duration = time.Since(attempt.StartedAt)
	return attempt
}

func (c *Client) roundTrip(ctx context.Context, request Request) (*http.Response, error) {
	if err := c.guard.checkScheme(request.Target); err != nil {
		return nil, err
	}
	openBody := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(request.Body)), nil }
	post := &http.Request{
		Method:        http.MethodPost,
		URL:           request.Target.url,
		Header:        request.Header,
		ContentLength: int64(len(request.Body)),
		GetBody:       openBody,
	}
	post.Body, _ = openBody()
	// A nil entry is not sent, but lets the transport resend at once on a fresh
	// connection when the receiver has closed an idle one.
	if _, set := post.Header["Idempotency-Key"]; !set {
		post.Header["Idempotency-Key"] = nil
	}
	if userinfo := request.Target.userinfo; userinfo != nil {
		password, _ := userinfo.Password()
		post.SetBasicAuth(userinfo.Username(), password)
	}
	return c.transport.RoundTrip(post.WithContext(ctx))
}

// explain words a failure for the receiver's owner.
func explain(ctx context.Context, err error, timeout time.Duration) (fault, text string) {
	fault, text = "connection", err.Error()
	network, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, errBlocked):
		fault = "blocked"
	case errors.Is(ctx.Err(), context.DeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		fault, text = "timeout", fmt.Sprintf("timeout: no answer within %s", timeout)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		text = "the connection was closed before an answer came"
	case isNetwork: // its own text names the operator's side of the connection
		text = network.Op + ": " + network.Err.Error()
	}
	return fault, hook.Printable(text, maxErrorBytes)
}
