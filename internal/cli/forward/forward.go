// Package forward POSTs events to an application that a developer has named. That
// is the developer's own choice of address, so no guard applies.
package forward

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination/httppost"
	"github.com/arauto-webhooks/arauto/internal/format/hostname"
	"github.com/arauto-webhooks/arauto/internal/version"
	"github.com/arauto-webhooks/arauto/receiver"
	"github.com/arauto-webhooks/arauto/signature"
)

// Target is an application's URL.
type Target struct {
	url    string
	client *http.Client
}

// NewTarget checks a URL. One with no scheme is taken as http.
func NewTarget(address string, timeout time.Duration) (*Target, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	if _, err := httppost.ParseTarget(address); err != nil {
		return nil, fmt.Errorf("--forward-to: %w", err)
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	hostname.SetASCII(parsed)
	return &Target{url: parsed.String(), client: &http.Client{
		Timeout:       timeout,
		Transport:     &http.Transport{DialContext: dial, ForceAttemptHTTP2: true, DisableCompression: true, IdleConnTimeout: 30 * time.Second},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// dial takes a name under localhost to loopback, as browsers do and many resolvers do not.
func dial(ctx context.Context, network, address string) (net.Conn, error) {
	var dialer net.Dialer
	host, port, err := net.SplitHostPort(address)
	if err != nil || !hostname.IsLocal(host) {
		return dialer.DialContext(ctx, network, address)
	}
	conn, err := dialer.DialContext(ctx, network, "127.0.0.1:"+port)
	if err != nil {
		if conn, err := dialer.DialContext(ctx, network, "[::1]:"+port); err == nil {
			return conn, nil
		}
	}
	return conn, err
}

// Post returns the application's status, or why it gave none.
func (t *Target) Post(ctx context.Context, header http.Header, body []byte) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header = header
	request.Header["Idempotency-Key"] = nil // lets the transport resend when the application has closed an idle connection
	response, err := t.client.Do(request)
	if err != nil {
		return 0, errors.Unwrap(err) // without the URL
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection can be kept
	return response.StatusCode, nil
}

// Handler returns a [receiver.Options.Handle] that passes each event on as it came, signed afresh.
func (t *Target) Handler(secrets []string) func(context.Context, *receiver.Event) error {
	return func(ctx context.Context, event *receiver.Event) error {
		now := time.Now()
		header := http.Header{"Accept": {"*/*"}, "Content-Type": {"application/json"}, "User-Agent": {"Arauto/" + version.String()}}
		if signature.SignStandard(header, event.ID, event.Body, now, secrets...) != nil { // no secret is base64
			header.Set("Webhook-Id", event.ID)
		}
		if own := signature.SignTimestamped(event.Body, now, secrets...); strings.Contains(own, "v1=") { // a public key signs nothing
			header.Set("X-KB-Signature", own)
		}
		header.Set("X-KB-Event-Id", event.ID)
		header.Set("X-KB-Event", event.Type)
		header.Set("X-KB-Attempt", strconv.Itoa(event.Attempt))
		if event.Sequence != 0 {
			header.Set("X-KB-Sequence", strconv.FormatInt(event.Sequence, 10))
		}
		if event.Stale {
			header.Set("Arauto-Stale", "true")
		}

		// A stop lets the request finish, or the application would get it again.
		status, err := t.Post(context.WithoutCancel(ctx), header, event.Body)
		switch {
		case IsUnreachable(err):
			return fmt.Errorf("%w: %w", receiver.ErrNotNow, err)
		case err != nil:
			return err
		case status == http.StatusTooManyRequests, status == http.StatusBadGateway, status == http.StatusServiceUnavailable:
			return fmt.Errorf("%w: the application answered %d", receiver.ErrNotNow, status)
		case status > 299:
			return fmt.Errorf("the application answered %d", status)
		}
		return nil
	}
}

// IsUnreachable reports whether a request never got as far as the application.
func IsUnreachable(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}
