package httppost_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestACertificateAskedForByRenegotiationIsShown(t *testing.T) {
	ca := testbed.NewIdentity(t, "ca", nil)
	server := testbed.NewIdentity(t, "server", ca)
	ana := testbed.NewIdentity(t, "ana", ca)
	node := exec.CommandContext(t.Context(), expect.Program(t, "node"), "testdata/renegotiate.mjs")
	node.Env = append(os.Environ(), "CERTIFICATE="+server.Certificate, "KEY="+server.Key, "CA="+ca.Certificate)
	output, err := node.StdoutPipe()
	expect.NoError(t, err)
	expect.NoError(t, node.Start())
	t.Cleanup(func() { _ = node.Wait() })
	var url string
	_, err = fmt.Fscanln(output, &url)
	expect.NoError(t, err)

	cases := map[string]hook.TLS{
		"ana":    {CA: ca.Certificate, ClientCertificate: ana.Certificate, ClientKey: ana.Key},
		"nobody": {CA: ca.Certificate},
	}
	for want, own := range cases {
		send := sender(t, loopback.client(), &hook.Webhook{URL: url, Credentials: hook.Credentials{TLS: own}})
		for range 3 {
			attempt := send()
			expect.Equal(t, attempt.Error+string(attempt.ResponseBody), want)
		}
	}
}

func TestAServerThatRequiresHTTP11GetsIt(t *testing.T) {
	const code = http2.ErrCodeHTTP11Required
	cases := map[string]func(*http2.Framer, uint32) error{
		"RST_STREAM": func(framer *http2.Framer, stream uint32) error { return framer.WriteRSTStream(stream, code) },
		"GOAWAY":     func(framer *http2.Framer, _ uint32) error { return framer.WriteGoAway(0, code, nil) },
	}
	for name, reject := range cases {
		t.Run(name, func(t *testing.T) {
			receiver := testbed.NewUnstartedReceiver(t)
			rejections := new(atomic.Int32)
			receiver.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
			rejectHTTP2 := func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
				_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
				framer := http2.NewFramer(conn, conn)
				_ = framer.WriteSettings()
				for {
					frame, err := framer.ReadFrame()
					if err != nil {
						return
					}
					if frame.Header().Type == http2.FrameHeaders {
						rejections.Add(1)
						_ = reject(framer, frame.Header().StreamID)
					}
				}
			}
			receiver.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": rejectHTTP2}
			receiver.Handle(func(w http.ResponseWriter, _ *http.Request) { writeToken(w, "t", "") })
			client := startTLS(receiver).client()
			defer receiver.CloseClientConnections()
			send := sender(t, client, &hook.Webhook{URL: receiver.URL, Credentials: oauth2At(receiver.URL)})
			for range 3 {
				attempt := send()
				expect.Equal(t, attempt.Failure(), "")
			}
			expect.Contains(t, string(receiver.Next().Body), "grant_type=client_credentials")
			expect.Equal(t, string(receiver.Next().Body), "{}")
			expect.Equal(t, []int{receiver.Unread(), int(rejections.Load())}, []int{2, 2})
		})
	}
}

func TestARejectedHandshakeSaysWhatToChange(t *testing.T) {
	cases := map[string]*tls.Config{
		"must enable TLS 1.2 or 1.3": {MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11},
		"must enable a cipher suite": {
			MaxVersion:   tls.VersionTLS12,
			CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256},
		},
		"may want a client certificate": {MaxVersion: tls.VersionTLS12, ClientAuth: tls.RequireAnyClientCert},
	}
	for advice, config := range cases {
		t.Run(advice, func(t *testing.T) {
			receiver := testbed.NewUnstartedReceiver(t)
			receiver.TLS = config
			options := startTLS(receiver)
			expect.Contains(t, post(t, options, receiver.URL, time.Minute).Error, advice)
			expect.Equal(t, receiver.Unread(), 0)
		})
	}
}

func TestARedirectsErrorSaysWhereItLeadsAndNoSecret(t *testing.T) {
	receiver := testbed.NewReceiver(t)
	const lead = "HTTP 308 Permanent Redirect (redirects are not followed; "
	const advice = "give the final URL, or make this URL respond without redirecting)"
	to := func(location string) string { return lead + "it points to " + location + "; " + advice }
	cases := map[string]string{
		"next/":                                          to(receiver.URL + "/in/next/"),
		"https://u:hush@a.example/?k=hush#hush":          to("https://***@a.example/?…"),
		"//hush@a.example/":                              to("http://***@a.example/"),
		"https://a.example/\u202e\u009b\xff":             to("https://a.example/%E2%80%AE%C2%9B%FF"),
		"https://a.example/" + strings.Repeat("x", 9000): to("https://a.example/" + strings.Repeat("x", 182) + "…"),
		"u:hush@a.example/":                              lead + advice,
		"https://u:hush@a b/%zz":                         lead + advice,
		"":                                               lead + advice,
	}
	for location, want := range cases {
		receiver.Handle(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", location)
			w.WriteHeader(http.StatusPermanentRedirect)
		})
		attempt := post(t, loopback, strings.Replace(receiver.URL, "//", "//u:hush@", 1)+"/in/a%2Fb?k=hush", time.Minute)
		expect.Equal(t, attempt.Failure(), want)
		expect.Equal(t, hook.WithoutLocation(attempt.Failure()), lead+advice)
		expect.Equal(t, attempt.Outcome(), "http_error")
	}
}
