package httppost_test

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// handshakes read a client's request for a tunnel, and return its address and credentials.
var handshakes = map[string]func(*bufio.Reader, io.Writer) (address, credentials string){
	"http": func(in *bufio.Reader, out io.Writer) (string, string) {
		request, _ := http.ReadRequest(in)
		request.Header.Set("Authorization", request.Header.Get("Proxy-Authorization"))
		user, password, _ := request.BasicAuth()
		_, _ = io.WriteString(out, "HTTP/1.1 200 OK\r\n\r\n")
		return request.Host, user + ":" + password
	},
	"socks5": func(in *bufio.Reader, out io.Writer) (string, string) { // RFC 1928 and RFC 1929
		read := func(count byte) []byte {
			data := make([]byte, count)
			_, _ = io.ReadFull(in, data)
			return data
		}
		read(read(2)[1])
		_, _ = out.Write([]byte{5, 2})
		user := read(read(2)[1])
		password := read(read(1)[0])
		_, _ = out.Write([]byte{1, 0})
		request := read(10)
		_, _ = out.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
		address := netip.AddrFrom4([4]byte(request[4:8]))
		port := binary.BigEndian.Uint16(request[8:])
		return netip.AddrPortFrom(address, port).String(), string(user) + ":" + string(password)
	},
}

func TestAProxyIsAskedForTheAddressThatTheGuardChecked(t *testing.T) {
	for scheme, handshake := range handshakes {
		t.Run(scheme, func(t *testing.T) {
			receiver := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
				_, _ = io.WriteString(w, request.TLS.ServerName)
			}))
			defer receiver.Close()
			proxy, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
			expect.NoError(t, err)
			asked := make(chan string, 1)
			go func() {
				near, _ := proxy.Accept()
				defer func() { _ = near.Close() }()
				in := bufio.NewReader(near)
				address, credentials := handshake(in, near)
				asked <- address + " " + credentials
				far, _ := new(net.Dialer).DialContext(t.Context(), "tcp", receiver.Listener.Addr().String())
				go func() { _, _ = io.Copy(near, far) }()
				_, _ = io.Copy(far, in)
				_ = far.Close()
			}()

			options := loopback
			resolved := "127.0.0.1"
			options.RootCAs = receiver.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
			options.Resolve = func(context.Context, string, string) ([]netip.Addr, error) {
				return []netip.Addr{netip.MustParseAddr(resolved)}, nil
			}
			// The proxy can be reached only if its host is converted to ASCII.
			fullWidth := strings.Replace(proxy.Addr().String(), "127", "１２７", 1)
			options.Dial, err = guard.Through(scheme + "://ana:p%40ss@" + fullWidth)
			expect.NoError(t, err)
			url := strings.Replace(receiver.URL, "127.0.0.1", "example.com", 1) // the name in httptest's certificate
			expect.Equal(t, string(post(t, options, url, time.Minute).ResponseBody), "example.com")
			expect.Equal(t, <-asked, receiver.Listener.Addr().String()+" ana:p@ss")

			expect.NoError(t, proxy.Close())
			down := post(t, options, url, time.Minute).Error
			expect.Contains(t, down, "egress proxy cannot be reached")
			expect.Lacks(t, down, proxy.Addr().String())
			resolved = "127.0.0.2"
			expect.Equal(t, post(t, options, url, time.Minute).Fault, "blocked")
		})
	}
}
