package httppost

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination/guard"
)

const maxResponseHeaderBytes = 64 << 10

// transport sends a POST over whichever version of HTTP the server will take.
type transport struct{ negotiated, http1 pool }

// pool is connections that are kept for the next request, and a way to make one that is not.
type pool struct{ kept, unkept *http.Transport }

func newTransport(dial guard.Dialer, config *tls.Config) *transport {
	return &transport{negotiated: newPool(dial, config, true), http1: newPool(dial, config, false)}
}

func newPool(dial guard.Dialer, config *tls.Config, http2 bool) pool {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(http2)
	build := func(keep bool) *http.Transport {
		// Proxy stays nil: given one, net/http would have the proxy resolve the name, past the guard.
		return &http.Transport{
			DialContext:            dial.KeepingEarlyResponses(),
			TLSClientConfig:        config.Clone(),
			TLSHandshakeTimeout:    guard.ConnectTimeout,
			Protocols:              protocols,
			HTTP2:                  &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 5 * time.Second},
			DisableCompression:     true,
			DisableKeepAlives:      !keep,
			MaxResponseHeaderBytes: maxResponseHeaderBytes,
			MaxIdleConns:           4096,
			MaxIdleConnsPerHost:    1024,
			IdleConnTimeout:        50 * time.Second, // under the minute after which load balancers drop theirs
		}
	}
	return pool{kept: build(true), unkept: build(false)}
}

func (t *transport) closeIdle() {
	t.negotiated.kept.CloseIdleConnections()
	t.http1.kept.CloseIdleConnections()
}

func (t *transport) post(ctx context.Context, request Request) (*http.Response, error) {
	if !request.Target.needsHTTP1.Load() {
		response, err := t.negotiated.post(ctx, request)
		// The code comes in a reset or in a GOAWAY, and net/http has only the text in common between them.
		if err == nil || !strings.Contains(err.Error(), "HTTP_1_1_REQUIRED") {
			return response, err
		}
		request.Target.needsHTTP1.Store(true)
	}
	return t.http1.post(ctx, request)
}

var errKeptConnectionFailed = errors.New("a kept connection failed")

// post sends once more, on a new connection, if a kept one fails before any answer: the receiver may have just
// closed it. net/http knows when that is so, but left to itself would resend on every other kept connection in turn.
func (p pool) post(ctx context.Context, request Request) (*http.Response, error) {
	// A nil entry is not sent, but marks the request as one that may be resent.
	if _, set := request.Header["Idempotency-Key"]; !set {
		request.Header["Idempotency-Key"] = nil
	}
	post := &http.Request{
		Method:        http.MethodPost,
		URL:           request.Target.url,
		Header:        request.Header,
		ContentLength: int64(request.Body.Len()),
		GetBody:       func() (io.ReadCloser, error) { return nil, errKeptConnectionFailed },
	}
	if userinfo := request.Target.userinfo; userinfo != nil {
		password, _ := userinfo.Password()
		post.SetBasicAuth(userinfo.Username(), password)
	}
	sendOn := func(transport *http.Transport) (*http.Response, error) {
		sent := post.WithContext(ctx)
		if len(request.Body) == 1 { // net/http sends the headers and this kind of reader in one write
			sent.Body = io.NopCloser(bytes.NewReader(request.Body[0]))
		} else {
			sent.Body = io.NopCloser(new(net.Buffers(slices.Clone(request.Body))))
		}
		return transport.RoundTrip(sent)
	}
	response, err := sendOn(p.kept)
	if errors.Is(err, errKeptConnectionFailed) {
		return sendOn(p.unkept)
	}
	return response, err
}
