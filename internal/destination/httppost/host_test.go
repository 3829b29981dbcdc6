package httppost_test

import (
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// startTLS starts a receiver, and returns options that trust it and resolve every name to it.
// Its certificate covers *.example.com.
func startTLS(receiver *testbed.Receiver) settings {
	receiver.Config.ErrorLog = log.New(io.Discard, "", 0)
	receiver.StartTLS()
	options := loopback
	options.RootCAs = x509.NewCertPool()
	options.RootCAs.AddCert(receiver.Certificate())
	options.Resolve = func(context.Context, string, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
	}
	return options
}

func TestAnAccentedHostGoesByItsASCIIFormOnOneConnection(t *testing.T) {
	for _, host := range []string{
		"Pão.example.com",
		"PÃO.Example.com",
		"pa\u0303o.example.com",
		"P%C3%A3o.example.com",
		"pão。example.com",
	} {
		for _, protocol := range []string{"HTTP/2.0", "HTTP/1.1"} {
			t.Run(host+" over "+protocol, func(t *testing.T) {
				receiver := testbed.NewUnstartedReceiver(t)
				connections := new(atomic.Int32)
				receiver.EnableHTTP2 = protocol == "HTTP/2.0"
				receiver.Config.ConnState = func(_ net.Conn, state http.ConnState) {
					if state == http.StateNew {
						connections.Add(1)
					}
				}
				receiver.Handle(func(w http.ResponseWriter, request *http.Request) {
					seen := request.Proto + " " + request.Host + " " + request.TLS.ServerName
					if request.URL.Path == "/token" {
						writeToken(w, seen, "")
					} else {
						_, _ = fmt.Fprint(w, seen, ", ", request.Header.Get("Authorization"))
					}
				})
				client := startTLS(receiver).client()
				url := strings.Replace(receiver.URL, "127.0.0.1", host, 1)
				attempt := sender(t, client, &hook.Webhook{URL: url, Credentials: oauth2At(url + "/token")})()
				client.CloseIdle()

				want := fmt.Sprintf("%s xn--po-sia.example.com:%d xn--po-sia.example.com", protocol,
					receiver.Listener.Addr().(*net.TCPAddr).Port)
				expect.Equal(t, attempt.Error+string(attempt.ResponseBody), want+", Bearer "+want)
				expect.Equal(t, connections.Load(), 2) // one for the token
			})
		}
	}
}
