package httppost_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination/httppost"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/pipes"
)

func oauth2At(url string) hook.Credentials {
	return hook.Credentials{OAuth2: hook.OAuth2{TokenURL: url, ClientID: "us", ClientSecret: "hush"}}
}

func writeToken(w http.ResponseWriter, token, moreFields string) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{"access_token":%q%s}`, token, moreFields)
}

// sender returns a function that makes one attempt at a webhook.
func sender(t *testing.T, client *httppost.Client, webhook *hook.Webhook) func() hook.Attempt {
	target, err := client.Target(webhook)
	expect.NoError(t, err)
	return func() hook.Attempt {
		return client.Post(t.Context(), httppost.Request{
			Target:  target,
			Header:  http.Header{},
			Body:    hook.Body{[]byte("{}")},
			Timeout: 10 * time.Second,
		})
	}
}

func TestATokenServersRejectionIsReportedWhicheverStyleItTakes(t *testing.T) {
	const inForm = "; with the client's credentials in the form, the token server responded with HTTP "
	cases := []struct{ toBasic, toForm, want string }{
		{"400 invalid_scope", "401 invalid_client", "400 invalid_scope"},
		{"401 invalid_client", "400 invalid_request", "401 invalid_client"},
		{"401 invalid_client", "401 invalid_client", "401 invalid_client"},
		{"400", "401", "400" + inForm + "401"},
		{"503", "401 invalid_client", "503"},
		{"429", "401 invalid_client", "429"},
		{"401 invalid_client", "400 invalid_scope", "401 invalid_client" + inForm + "400 invalid_scope"},
		{"400 invalid_request", "401 invalid_client", "400 invalid_request" + inForm + "401 invalid_client"},
	}
	for _, c := range cases {
		t.Run(c.toBasic+" then "+c.toForm, func(t *testing.T) {
			issuer := testbed.NewReceiver(t)
			issuer.Handle(func(w http.ResponseWriter, request *http.Request) {
				response := c.toForm
				if _, _, basic := request.BasicAuth(); basic {
					response = c.toBasic
				}
				status, _ := strconv.Atoi(response[:3])
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(status)
				_, _ = fmt.Fprintf(w, `{"error":%q,"error_description":"hush"}`, strings.TrimSpace(response[3:]))
			})
			attempt := sender(t, loopback.client(), &hook.Webhook{URL: issuer.URL, Credentials: oauth2At(issuer.URL)})()
			expect.Equal(t, attempt.Error, "cannot get an OAuth2 token: the token server responded with HTTP "+c.want)
		})
	}
}

func TestTheStyleThatATokenServerTakesIsFoundOnce(t *testing.T) {
	cases := []struct {
		name       string
		takesBasic bool
		want       []string
	}{
		{"in the header", true, []string{"basic", "basic"}},
		{"in the form", false, []string{"basic", "form", "form"}},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			issuer := testbed.NewReceiver(t)
			receiver := testbed.NewReceiver(t)
			issuer.Handle(func(w http.ResponseWriter, request *http.Request) {
				if _, _, basic := request.BasicAuth(); basic != c.takesBasic || request.Header.Get("Accept") != "*/*" {
					w.WriteHeader(http.StatusInternalServerError)
					return
				}
				writeToken(w, "t", `,"expires_in":1`) // too short to be kept
			})
			send := sender(t, loopback.client(), &hook.Webhook{URL: receiver.URL, Credentials: oauth2At(issuer.URL)})
			expect.Equal(t, []int{send().StatusCode, send().StatusCode}, []int{204, 204})
			var styles []string
			for issuer.Unread() > 0 {
				style := "basic"
				if strings.Contains(string(issuer.Next().Body), "client_secret=hush") {
					style = "form"
				}
				styles = append(styles, style)
			}
			expect.Equal(t, styles, c.want)
		})
	}
}

// gatekeeper is a token server that numbers its tokens, and a receiver that rejects those before oldestGood.
type gatekeeper struct {
	issued, oldestGood atomic.Int64
	send               func() hook.Attempt
}

func newGatekeeper(t *testing.T, rejection int, tokenFields string) *gatekeeper {
	g := new(gatekeeper)
	network := pipes.Listen()
	options := loopback
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/token" {
			writeToken(w, fmt.Sprint(g.issued.Add(1)), tokenFields)
			return
		}
		token, _ := strconv.ParseInt(strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "), 10, 64)
		if token < g.oldestGood.Load() {
			w.WriteHeader(rejection)
		}
	})}
	go func() { _ = server.Serve(network) }()
	t.Cleanup(func() { _ = server.Close() })
	options.Dial = network.Dial
	g.send = sender(t, options.client(), &hook.Webhook{
		URL:         "http://127.0.0.1/",
		Credentials: oauth2At("http://127.0.0.1/token"),
	})
	return g
}

func TestARejectedTokenIsReplacedAtABoundedRate(t *testing.T) {
	for _, rejection := range []int{403, 401} {
		t.Run(strconv.Itoa(rejection), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := newGatekeeper(t, rejection, "")
				expect.Equal(t, g.send().StatusCode, 200)
				g.oldestGood.Store(2)
				var together sync.WaitGroup
				statuses := make([]int, 4)
				for i := range statuses {
					together.Go(func() { statuses[i] = g.send().StatusCode })
				}
				together.Wait()
				expect.Equal(t, statuses, []int{200, 200, 200, 200})
				expect.Equal(t, g.issued.Load(), 2)

				g.oldestGood.Store(1000)
				for range 600 {
					expect.Equal(t, g.send().StatusCode, rejection)
					time.Sleep(time.Second)
				}
				if more := g.issued.Load() - 2; more < 9 || more > 11 {
					t.Errorf("%d tokens in ten minutes of %d; want about one a minute", more, rejection)
				}
				g.oldestGood.Store(g.issued.Load() + 1)
				time.Sleep(time.Minute)
				expect.Equal(t, g.send().StatusCode, 200)
			})
		})
	}
}

func TestATokenThatServedIsReplacedAtOnceAfterA401(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGatekeeper(t, 401, "")
		for range 5 {
			g.oldestGood.Add(1)
			expect.Equal(t, g.send().StatusCode, 200)
		}
	})
}

func TestATokenWithALifetimeOutlivesA403(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGatekeeper(t, 403, `,"expires_in":3600`)
		g.oldestGood.Store(2)
		expect.Equal(t, []int{g.send().StatusCode, g.send().StatusCode}, []int{403, 403})
		expect.Equal(t, g.issued.Load(), 1)
	})
}

func TestATokenServersRedirectSaysWhereItLeads(t *testing.T) {
	issuer := testbed.NewReceiver(t)
	issuer.Handle(http.RedirectHandler("/v2/token", http.StatusTemporaryRedirect).ServeHTTP)
	attempt := sender(t, loopback.client(), &hook.Webhook{URL: issuer.URL, Credentials: oauth2At(issuer.URL + "/a|b")})()
	expect.Contains(t, attempt.Error, "HTTP 307", "it points to "+issuer.URL+"/v2/token;")
	expect.Equal(t, []string{issuer.Next().URI, issuer.Next().URI}, []string{"/a%7Cb", "/a%7Cb"})
}
