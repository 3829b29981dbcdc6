package httppost_test

import (
	"context"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/destination/httppost"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

type settings struct {
	guard.Guard
	RootCAs *x509.CertPool
}

func (s settings) client() *httppost.Client { return httppost.New(s.Guard, s.RootCAs) }

var loopback = settings{
	Guard: guard.Guard{AllowHTTP: true, AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}},
}

func post(t *testing.T, options settings, url string, timeout time.Duration) hook.Attempt {
	t.Helper()
	client := options.client()
	defer client.CloseIdle()
	return postWith(t, client, url, timeout)
}

func postWith(t *testing.T, client *httppost.Client, url string, timeout time.Duration) hook.Attempt {
	t.Helper()
	target, err := client.Target(&hook.Webhook{URL: url})
	expect.NoError(t, err)
	return client.Post(t.Context(), httppost.Request{
		Target:  target,
		Header:  http.Header{},
		Body:    hook.Body{[]byte("{}")},
		Timeout: timeout,
	})
}

// offline resolves every name to the addresses, and fails the test if anything is dialled.
func offline(t *testing.T, addresses *[]string) settings {
	return settings{Guard: guard.Guard{
		Resolve: func(context.Context, string, string) ([]netip.Addr, error) {
			var resolved []netip.Addr
			for _, address := range *addresses {
				resolved = append(resolved, netip.MustParseAddr(address))
			}
			return resolved, nil
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			t.Errorf("dialled %s", address)
			return nil, net.ErrClosed
		},
	}}
}

// Package guard tests which addresses are blocked. This test checks that the host of a URL reaches the guard intact.
func TestTheGuardJudgesAURLWhenItIsSavedAndWhenItIsUsed(t *testing.T) {
	cases := []struct {
		name      string
		url       string
		wantError []string
	}{
		{"IPv4 with a port", "https://127.9.9.9:8443/", []string{"loopback", "--allow-networks"}},
		{"IPv6", "https://[fd00::1]/", []string{"private", "--allow-networks"}},
		{"IPv6 with a zone", "https://[fe80::1%25eth0]/", []string{"link-local", "--allow-networks"}},
		{"a number", "https://2130706433/", []string{"loopback", "--allow-networks"}},
		{"a full-width letter", "https://ｌocalhost/", []string{"loopback", "--allow-networks"}},
		{"no TLS", "http://example.com/", []string{"--allow-http"}},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			client := offline(t, &[]string{"93.184.216.34"}).client()
			expect.NoError(t, client.CheckAddress(t.Context(), "url", "https://example.com:8443/", nil))
			expect.Error(t, client.CheckAddress(t.Context(), "url", c.url, nil), c.wantError...)
			expect.Contains(t, postWith(t, client, c.url, time.Minute).Error, "blocked")
		})
	}
}

func TestADialThatNeverEndsIsATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := offline(t, &[]string{"93.184.216.34"})
		options.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		expect.Equal(t, post(t, options, "https://example.com/", time.Minute).Fault, "timeout")
	})
}

func TestANameThatTurnsToLoopbackIsBlockedAtDelivery(t *testing.T) {
	resolved := []string{"93.184.216.34"}
	client := offline(t, &resolved).client()
	expect.NoError(t, client.CheckAddress(t.Context(), "url", "https://example.com/", nil))
	resolved = []string{"127.0.0.1"}
	expect.Contains(t, postWith(t, client, "https://example.com/", time.Minute).Error, "blocked", "loopback")
}

func TestARedirectIsAFailureAndIsNotFollowed(t *testing.T) {
	receiver := testbed.NewReceiver(t)
	for status, location := range map[int]string{301: "/next", 302: "/next", 307: "%%malformed"} {
		receiver.Handle(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", location)
			w.WriteHeader(status)
		})
		attempt := post(t, loopback, receiver.URL, time.Minute)
		expect.Contains(t, attempt.Failure(), strconv.Itoa(status), "not followed")
	}
	expect.Equal(t, receiver.Unread(), 3)
}

func TestABodyThatNeverEndsIsStillASuccess(t *testing.T) {
	receiver := testbed.NewReceiver(t)
	receiver.Handle(func(w http.ResponseWriter, _ *http.Request) {
		for {
			if _, err := w.Write(make([]byte, 1000)); err != nil {
				return
			}
		}
	})
	endless := post(t, loopback, receiver.URL, time.Minute)
	expect.Equal(t, []int{endless.StatusCode, len(endless.ResponseBody)}, []int{200, 4096})

	receiver.Handle(func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.WriteString(w, "drip")
		_ = http.NewResponseController(w).Flush()
		<-request.Context().Done()
	})
	dripping := post(t, loopback, receiver.URL, time.Second)
	expect.Equal(t, dripping.Failure()+string(dripping.ResponseBody), "drip")
}

func TestOversizedHeadersAreAFailure(t *testing.T) {
	receiver := testbed.NewReceiver(t)
	receiver.Handle(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Big", strings.Repeat("x", 70<<10))
	})
	expect.Contains(t, post(t, loopback, receiver.URL, time.Minute).Error, "headers exceeded 65536")
}

func TestAKeptConnectionThatTheReceiverDropsCostsNoAttempt(t *testing.T) {
	receiver := testbed.NewReceiver(t)
	client := loopback.client()
	defer client.CloseIdle()
	expect.Equal(t, postWith(t, client, receiver.URL, time.Minute).StatusCode, 204)
	receiver.Handle(func(http.ResponseWriter, *http.Request) {
		receiver.SetStatus(200)
		panic(http.ErrAbortHandler)
	})
	expect.Equal(t, postWith(t, client, receiver.URL, time.Minute).StatusCode, 200)
}

func TestAReceiverThatDropsEveryRequestGetsTwoAtMost(t *testing.T) {
	const kept = 8
	receiver := testbed.NewReceiver(t)
	client := loopback.client()
	defer client.CloseIdle()
	var together, posts sync.WaitGroup
	together.Add(kept)
	receiver.Handle(func(http.ResponseWriter, *http.Request) {
		together.Done()
		together.Wait()
	})
	for range kept {
		posts.Go(func() { postWith(t, client, receiver.URL, time.Minute) })
	}
	posts.Wait()
	receiver.Handle(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	expect.Contains(t, postWith(t, client, receiver.URL, time.Minute).Error, "closed")
	expect.Equal(t, receiver.Unread(), kept+2)
}

func TestTLSUsesHTTP2AndChecksTheCertificate(t *testing.T) {
	receiver := testbed.NewUnstartedReceiver(t)
	receiver.EnableHTTP2 = true
	receiver.Config.ErrorLog = log.New(io.Discard, "", 0)
	receiver.StartTLS()
	receiver.Handle(func(w http.ResponseWriter, request *http.Request) { _, _ = io.WriteString(w, request.Proto) })
	expect.Contains(t, post(t, loopback, receiver.URL, time.Minute).Error, "unknown authority")

	roots := x509.NewCertPool()
	roots.AddCert(receiver.Certificate())
	trusting := httppost.New(loopback.Guard, roots)
	defer trusting.CloseIdle()
	expect.Equal(t, string(postWith(t, trusting, receiver.URL+"/a|b%2F", time.Minute).ResponseBody), "HTTP/2.0")
	expect.Equal(t, receiver.Next().URI, "/a|b%2F")
}
