package guard

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"golang.org/x/net/proxy"

	"github.com/arauto-webhooks/arauto/internal/format/hostname"
)

// maxProxyResponseBytes limits an HTTP proxy's response to CONNECT.
const maxProxyResponseBytes = 64 << 10

var (
	errProxyURL         = errors.New("must be like http://proxy:3128 or socks5://user:password@proxy:1080")
	errProxyUnreachable = errors.New("the sender's egress proxy cannot be reached")
)

// Through returns a dialer that tunnels through a proxy. The dialer is given addresses that the guard has checked,
// so the proxy resolves nothing. Its errors never name the proxy, because customers read them.
func Through(proxyURL string) (Dialer, error) {
	parsed, err := url.Parse(proxyURL)
	if err != nil || parsed.Hostname() == "" || len(parsed.Path) > 1 {
		return nil, errProxyURL
	}
	hostname.SetASCII(parsed)

	switch parsed.Scheme {
	case "http":
		return func(ctx context.Context, _, address string) (net.Conn, error) {
			return connectThrough(ctx, parsed, address)
		}, nil
	case "socks5":
		socks, err := proxy.FromURL(parsed, proxyDialer{})
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext, nil
	default:
		return nil, errProxyURL
	}
}

// proxyDialer connects to the proxy itself, and keeps its address out of errors.
type proxyDialer struct{}

func (d proxyDialer) Dial(network, address string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, address)
}

func (proxyDialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if fault := asLocalFailure(err, netip.Addr{}); fault != nil {
		return nil, fault
	}
	if err != nil {
		return nil, errProxyUnreachable
	}
	return conn, nil
}

// connectThrough returns a tunnel to an address through an HTTP proxy.
func connectThrough(ctx context.Context, proxyURL *url.URL, address string) (net.Conn, error) {
	proxyAddress := net.JoinHostPort(proxyURL.Hostname(), cmp.Or(proxyURL.Port(), "80"))
	conn, err := proxyDialer{}.DialContext(ctx, "tcp", proxyAddress)
	if err != nil {
		return nil, err
	}

	// Reads and writes take no context, so interrupt them by setting a deadline in the past.
	stopWatching := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })
	err = openTunnel(conn, proxyURL.User, address)
	wasInterrupted := !stopWatching()
	if wasInterrupted {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func openTunnel(conn net.Conn, user *url.Userinfo, address string) error {
	request := &http.Request{
		Method: http.MethodConnect,
		URL:    &url.URL{Opaque: address},
		Host:   address,
		Header: http.Header{},
	}
	if user != nil {
		password, _ := user.Password()
		credentials := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+credentials)
	}
	if err := request.Write(conn); err != nil {
		return err
	}

	// The buffered reader can be discarded afterwards. In both TLS and HTTP the client sends first, so no tunnel data
	// can be in the buffer.
	reader := bufio.NewReader(io.LimitReader(conn, maxProxyResponseBytes))
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // The body is the tunnel.
	if err != nil {
		return err
	}
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the sender's egress proxy responded with HTTP %d", response.StatusCode)
	}
	return nil
}
