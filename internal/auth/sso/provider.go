package sso

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// requestTimeout limits each request to the provider.
	requestTimeout = 10 * time.Second
	// maxResponseBytes limits each response of the provider. The libraries would read a response of any size.
	maxResponseBytes = 1 << 20
	// maxConnections limits the requests to one host that are under way, because anyone can start a sign-in.
	maxConnections = 16
)

// Provider is the operator's OpenID Connect provider. It is safe for concurrent use.
type Provider struct {
	// Now is the clock. A test may replace it while no call is under way.
	Now func() time.Time

	settings Settings
	client   *http.Client

	discoveries singleflight.Group
	mu          sync.Mutex
	latest      discoveryResult
}

// New returns the provider that the settings name. It makes no request, so a server starts while its provider is down.
// If roots is nil, the system's roots are used.
func New(settings Settings, roots *x509.CertPool) *Provider {
	transport := &http.Transport{
		Proxy:           http.ProxyFromEnvironment,
		TLSClientConfig: &tls.Config{RootCAs: roots},
		MaxConnsPerHost: maxConnections,
		// Sign-ins are rare, and without idle connections there is nothing to close at shutdown.
		DisableKeepAlives: true,
	}
	client := &http.Client{
		Transport: limitedTransport{transport},
		Timeout:   requestTimeout,
		// A redirect could send the client secret or a token to an address that has not been checked.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Provider{settings: settings, client: client, Now: time.Now}
}

// limitedTransport fails the read of a response body that is larger than maxResponseBytes.
type limitedTransport struct{ next http.RoundTripper }

func (t limitedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	return response, nil
}
