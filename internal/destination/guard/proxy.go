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

// Through returns a dialer that tunnels through a proxy. It is given addresses that
// the guard has passed, so the proxy resolves nothing. Its errors, which customers read, never name the proxy.
func Through(proxyURL string) (Dialer, error) {
	parsed, err := url.Parse(proxyURL)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "socks5" || len(parsed.Path) > 1 {
		return nil, errors.New("must be like http://proxy:3128 or socks5://user:password@proxy:1080")
	}
	hostname.SetASCII(parsed)
	if parsed.Scheme == "http" {
		return func(ctx context.Context, _, address string) (net.Conn, error) {
			return connectThrough(ctx, parsed, address)
		}, nil
	}
	socks, err := proxy.FromURL(parsed, toProxy{})
	if err != nil {
		return nil, err
	}
	return socks.(proxy.ContextDialer).DialContext, nil
}

type toProxy struct{}

func (d toProxy) Dial(network, address string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, address)
}

func (toProxy) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, cmp.Or(ownFault(err, netip.Addr{}), errors.New("the sender's egress proxy cannot be reached"))
	}
	return conn, nil
}

func connectThrough(ctx context.Context, proxyURL *url.URL, address string) (_ net.Conn, err error) {
	conn, err := toProxy{}.DialContext(ctx, "tcp", net.JoinHostPort(proxyURL.Hostname(), cmp.Or(proxyURL.Port(), "80")))
	if err != nil {
		return nil, err
	}
	keep := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })
	if err = openTunnel(conn, proxyURL.User, address); !keep() || err != nil {
		_ = conn.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return conn, nil
}

func openTunnel(conn net.Conn, user *url.Userinfo, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	const maxAnswerBytes = 64 << 10
	// The buffer can be dropped, because neither TLS nor HTTP has the server speak first.
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxAnswerBytes)), request) //nolint:bodyclose // the body is the tunnel
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("the sender's egress proxy answered HTTP %d", response.StatusCode)
	}
	return err
}
