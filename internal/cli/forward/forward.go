// Package forward POSTs events to a developer's own application. The developer chose the address, so the address
// guard does not apply.
package forward

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination/httppost"
	"github.com/arauto-webhooks/arauto/internal/format/hostname"
)

const (
	idleConnectionTimeout = 30 * time.Second
	// maxDrainedBytes is how much of a response is read, so that its connection can be reused.
	maxDrainedBytes = 64 << 10
)

// Target is an application's URL.
type Target struct {
	url    string
	client *http.Client
}

// NewTarget checks a URL and returns its target. A URL without a scheme gets http.
func NewTarget(address string, timeout time.Duration) (*Target, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	if _, err := httppost.ParseTarget(address); err != nil {
		return nil, err
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	hostname.SetASCII(parsed)

	httpClient := &http.Client{
		Timeout: timeout,
		Transport: &http.Transport{
			DialContext:        dial,
			ForceAttemptHTTP2:  true,
			DisableCompression: true,
			IdleConnTimeout:    idleConnectionTimeout,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Target{url: parsed.String(), client: httpClient}, nil
}

// dial connects to loopback for a name under localhost. Browsers do the same, but many resolvers do not.
func dial(ctx context.Context, network, address string) (net.Conn, error) {
	var dialer net.Dialer
	host, port, err := net.SplitHostPort(address)
	if err != nil || !hostname.IsLocal(host) {
		return dialer.DialContext(ctx, network, address)
	}

	conn, ipv4Err := dialer.DialContext(ctx, network, net.JoinHostPort("127.0.0.1", port))
	if ipv4Err == nil {
		return conn, nil
	}
	conn, err = dialer.DialContext(ctx, network, net.JoinHostPort("::1", port))
	if err != nil {
		return nil, ipv4Err // The first error says more, because the machine may have no IPv6.
	}
	return conn, nil
}

// Post sends one request and returns the response's status. It returns an error only if there was no response.
func (t *Target) Post(ctx context.Context, header http.Header, body []byte) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header = header
	// A nil value is not sent, but it lets the transport resend a POST if the application closed an idle connection.
	request.Header["Idempotency-Key"] = nil

	response, err := t.client.Do(request)
	if err != nil {
		return 0, errors.Unwrap(err) // This removes the URL from the message.
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxDrainedBytes)
	return response.StatusCode, nil
}

// IsUnreachable reports whether an error from [Target.Post] means that no connection could be made.
func IsUnreachable(err error) bool {
	networkErr, ok := errors.AsType[*net.OpError](err)
	return ok && networkErr.Op == "dial"
}
