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

// transport sends a POST over HTTP/2 or HTTP/1.1, depending on what the server accepts.
type transport struct {
	// negotiated uses HTTP/2 if the server offers it.
	negotiated pool
	http1      pool
}

// pool has the connections for one choice of HTTP versions.
type pool struct {
	// reusing keeps its connections for later requests.
	reusing *http.Transport
	// fresh makes a new connection for each request.
	fresh *http.Transport
}

func newTransport(dial guard.Dialer, config *tls.Config) *transport {
	return &transport{negotiated: newPool(dial, config, true), http1: newPool(dial, config, false)}
}

func newPool(dial guard.Dialer, config *tls.Config, allowHTTP2 bool) pool {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(allowHTTP2)

	build := func(keepAlive bool) *http.Transport {
		// Proxy must stay nil. With a proxy, net/http lets the proxy resolve the host name, which bypasses the guard.
		return &http.Transport{
			DialContext:            dial.KeepingEarlyResponses(),
			TLSClientConfig:        config.Clone(),
			TLSHandshakeTimeout:    guard.ConnectTimeout,
			Protocols:              protocols,
			HTTP2:                  &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 5 * time.Second},
			DisableCompression:     true,
			DisableKeepAlives:      !keepAlive,
			MaxResponseHeaderBytes: maxResponseHeaderBytes,
			MaxIdleConns:           4096,
			MaxIdleConnsPerHost:    1024,
			IdleConnTimeout:        50 * time.Second, // Load balancers drop idle connections after a minute.
		}
	}
	return pool{reusing: build(true), fresh: build(false)}
}

func (t *transport) closeIdle() {
	t.negotiated.reusing.CloseIdleConnections()
	t.http1.reusing.CloseIdleConnections()
}

func (t *transport) post(ctx context.Context, request Request) (*http.Response, error) {
	if !request.Target.needsHTTP1.Load() {
		response, err := t.negotiated.post(ctx, request)
		// HTTP_1_1_REQUIRED arrives in a stream reset or in a GOAWAY frame. net/http uses a different error type for
		// each, so match the text.
		if err == nil || !strings.Contains(err.Error(), "HTTP_1_1_REQUIRED") {
			return response, err
		}
		request.Target.needsHTTP1.Store(true)
	}
	return t.http1.post(ctx, request)
}

var errReusedConnectionFailed = errors.New("a reused connection failed")

// post sends a request. If a reused connection fails before any response arrives, post retries once on a new
// connection, because the receiver may have just closed the idle connection.
//
// net/http detects this case, but it would retry on every other idle connection in turn. To prevent that, the request's
// GetBody, which net/http calls before a retry, returns errReusedConnectionFailed.
func (p pool) post(ctx context.Context, request Request) (*http.Response, error) {
	// A nil entry is not sent, but it marks the request as one that may be resent.
	if _, isSet := request.Header["Idempotency-Key"]; !isSet {
		request.Header["Idempotency-Key"] = nil
	}

	response, err := p.reusing.RoundTrip(newHTTPRequest(ctx, request))
	if errors.Is(err, errReusedConnectionFailed) {
		return p.fresh.RoundTrip(newHTTPRequest(ctx, request))
	}
	return response, err
}

func newHTTPRequest(ctx context.Context, request Request) *http.Request {
	var body io.Reader
	if len(request.Body) == 1 {
		body = bytes.NewReader(request.Body[0]) // net/http sends the headers and this kind of reader in one write.
	} else {
		body = new(net.Buffers(slices.Clone(request.Body)))
	}

	post := &http.Request{
		Method:        http.MethodPost,
		URL:           request.Target.url,
		Header:        request.Header,
		Body:          io.NopCloser(body),
		ContentLength: int64(request.Body.Len()),
		GetBody:       func() (io.ReadCloser, error) { return nil, errReusedConnectionFailed },
	}
	if userinfo := request.Target.userinfo; userinfo != nil {
		password, _ := userinfo.Password()
		post.SetBasicAuth(userinfo.Username(), password)
	}
	return post.WithContext(ctx)
}
