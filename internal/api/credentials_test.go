package api_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/signature"
)

func testSend(caller *testbed.Caller, webhook testbed.Webhook) *testbed.Response {
	return caller.Call(200, "POST "+webhook.Path+"/test")
}

func TestHeadersAreSentAndNeverShownAgain(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database)
		receiver := testbed.NewReceiver(t)
		acme := arauto.NewOrg("acme")
		webhook := acme.NewWebhook(receiver.URL, `"headers":{"X-Api-Key":"hush","authorization":"Token t"}`)
		acme.Get(webhook.Path).Has("headers", `{"X-Api-Key":"***","authorization":"***"}`)
		acme.Call(200, "PATCH "+webhook.Path, `{"headers":{"X-API-KEY":"***","X-New":"1"}}`)
		acme.Publish("a")
		header := receiver.Next().Header
		expect.Equal(t, []string{header.Get("X-Api-Key"), header.Get("X-New"), header.Get("Authorization")},
			[]string{"hush", "1", ""})
		for _, bad := range []string{
			`"x-kb-signature":"1"`, `"WEBHOOK-ID":"1"`, `"Host":"a"`, `"content-length":"1"`, `"User-Agent":"a"`,
			`"Proxy-Authorization":"a"`,
			`"a b":"1"`, `"":"1"`, `"A":"1\r\nB: 2"`, `"A":"\u0000"`, `"A":"1","a":"2"`, `"Unknown":"***"`,
			`"A":"` + strings.Repeat("a", 9000) + `"`,
		} {
			expect.Contains(t, acme.Call(422, "PATCH "+webhook.Path, `{"headers":{`, bad, "}}").Field("field"), "headers")
		}
		arauto.Call(200, "PATCH /v1/orgs/acme", `{"allow_networks":["127.0.0.2"]}`)
		expect.Contains(t, acme.Call(422, "PATCH "+webhook.Path, `{"url":"http://127.0.0.2/"}`).Body,
			"headers: must be given again")
		acme.Call(200, "PATCH "+webhook.Path, `{"headers":null}`).Has("headers", "{}")
		expect.Lacks(t, arauto.Logs.String(), "hush")
	})
}

func TestAnOAuth2TokenIsKeptUntilItIsRejected(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database)
		receiver := testbed.NewReceiver(t)
		var issued, oldestGood atomic.Int64
		issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			id, secret, _ := request.BasicAuth()
			form := request.FormValue("grant_type") + request.FormValue("scope") + request.FormValue("audience")
			switch {
			case request.URL.Path == "/moved":
				http.Redirect(w, request, "/", http.StatusTemporaryRedirect)
			case id+secret+form != "ushushclient_credentialsa berp":
				w.WriteHeader(http.StatusUnauthorized)
				_, _ = io.WriteString(w, `{"error":"invalid_client"}`)
			default:
				_, _ = fmt.Fprintf(w, `{"access_token":"%d","token_type":"bearer","expires_in":3600}`, issued.Add(1))
			}
		}))
		defer issuer.Close()
		receiver.Handle(func(w http.ResponseWriter, request *http.Request) {
			token, _ := strconv.ParseInt(strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "), 10, 64)
			if token < max(1, oldestGood.Load()) {
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		oauth2 := func(url, secret string) string {
			return fmt.Sprintf(`"oauth2":{"token_url":%q,"client_id":"us","client_secret":%q,"scope":"a b","audience":"erp"}`,
				url, secret)
		}
		acme := arauto.NewOrg("acme")
		webhook := acme.NewWebhook(receiver.URL, `"ordering":"none"`, oauth2(issuer.URL, "hush"))
		acme.Call(202, "POST /v1/events/batch",
			`{"events":[{"type":"a","data":1},{"type":"a","data":1},{"type":"a","data":1}]}`)
		acme.Await(webhook.Path, "pending_count", "0").Has("oauth2.client_secret", "***")
		expect.Equal(t, issued.Load(), 1)

		oldestGood.Store(2)
		acme.Call(200, "PATCH "+webhook.Path, "{", oauth2(issuer.URL, "***"), "}")
		acme.Publish("a")
		acme.Await(webhook.Path+"/deliveries", "data.0.status", "succeeded").Has("data.0.attempts.#", "1")
		oldestGood.Store(100)
		testSend(acme, webhook).Has("status_code", "401")
		expect.Equal(t, issued.Load(), 3)

		acme.Call(200, "PATCH "+webhook.Path, "{", oauth2(issuer.URL+"/moved", "***"), "}")
		expect.Contains(t, testSend(acme, webhook).Field("error"),
			"cannot get an OAuth2 token: the token server responded with HTTP 307")
		acme.Call(200, "PATCH "+webhook.Path, "{", oauth2(issuer.URL, "wrong"), "}")
		acme.Publish("a")
		acme.Await(webhook.Path, "last_error",
			"cannot get an OAuth2 token: the token server responded with HTTP 401 invalid_client")
		acme.Call(422, "PATCH "+webhook.Path, "{", oauth2("http://127.0.0.2/", "***"), "}").
			Has("code", "url_refused", "field", "oauth2.token_url")
		arauto.Call(200, "PATCH /v1/orgs/acme", `{"allow_networks":["127.0.0.2"]}`)
		acme.Call(422, "PATCH "+webhook.Path, "{", oauth2("http://127.0.0.2/", "***"), "}").
			Has("field", "oauth2.client_secret")
		acme.Call(422, "PATCH "+webhook.Path, `{"headers":{"Authorization":"x"}}`)
		acme.Call(200, "PATCH "+webhook.Path, `{"oauth2":null}`).Has("oauth2", "")
	})
}

func TestEachClientCertificateHasItsOwnConnections(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		ca := testbed.NewIdentity(t, "ca", nil)
		receiver := testbed.NewUnstartedReceiver(t)
		receiver.TLS = &tls.Config{
			Certificates: []tls.Certificate{testbed.NewIdentity(t, "server", ca).Pair},
			ClientAuth:   tls.RequireAndVerifyClientCert,
			ClientCAs:    x509.NewCertPool(),
		}
		receiver.TLS.ClientCAs.AddCert(ca.Pair.Leaf)
		receiver.EnableHTTP2 = true
		receiver.Config.ErrorLog = log.New(io.Discard, "", 0)
		receiver.Handle(func(w http.ResponseWriter, request *http.Request) {
			_, _ = io.WriteString(w, request.TLS.PeerCertificates[0].Subject.CommonName)
		})
		receiver.StartTLS()
		acme := startServer(t, database).NewOrg("acme")
		settings := func(certificate, key string) string {
			return fmt.Sprintf(`"tls":{"client_certificate":%q,"client_key":%q,"ca":%q}`, certificate, key,
				"\ufeff"+strings.ReplaceAll(ca.Certificate, "\n", "\r\n"))
		}
		ana := testbed.NewIdentity(t, "ana", ca)
		bob := testbed.NewIdentity(t, "bob", ca)
		anas := acme.NewWebhook(receiver.URL, settings(ana.Certificate, ana.Key))
		bobs := acme.NewWebhook(receiver.URL, settings(bob.Certificate, bob.Key))
		anonymous := acme.NewWebhook(receiver.URL, settings("", ""))
		untrusting := acme.NewWebhook(receiver.URL)
		for range 2 {
			testSend(acme, anas).Has("response_body", "ana")
			testSend(acme, bobs).Has("response_body", "bob")
			testSend(acme, anonymous).Has("success", "false")
			expect.Contains(t, testSend(acme, untrusting).Field("error"), "unknown authority")
		}
		acme.Publish("a")
		acme.Await(anas.Path+"/deliveries", "data.0.attempts.0.response_body", "ana")
		acme.Await(anonymous.Path+"/deliveries", "data.0.attempts.#", "1").Has("data.0.status", "pending")
		expect.Lacks(t, acme.Get("/v1/webhooks").Body, "PRIVATE KEY")

		acme.Call(200, "PATCH "+anas.Path, "{", settings(ana.Certificate, "***"), "}")
		expect.Contains(t, acme.Call(422, "PATCH "+anas.Path, "{", settings(bob.Certificate, "***"), "}").Body,
			"not a pair")
		expect.Contains(t, acme.Call(422, "PATCH "+anas.Path, "{", settings(ana.Certificate+ana.Key, "***"), "}").Body,
			"holds a private key")
		acme.Call(422, "PATCH "+anas.Path, `{"url":"http://127.0.0.1:1/"}`).Has("field", "tls")
	})
}

func TestANetworkOpenedToOneOrgIsClosedToTheOthers(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database, func(s *server.Settings) { s.AllowNetworks = nil })
		receiver := testbed.NewReceiver(t)
		inside := arauto.NewOrg("inside")
		outside := arauto.NewOrg("outside")
		inside.Call(422, "POST /v1/webhooks", `{"events":["*"],"url":"`+receiver.URL+`"}`).Has("code", "url_refused")
		arauto.Call(422, "PATCH /v1/orgs/inside", `{"allow_networks":["10/8"]}`).Has("field", "allow_networks")
		var webhooks []testbed.Webhook
		for i, org := range []*testbed.Caller{inside, outside} {
			arauto.Call(200, fmt.Sprint("PATCH /v1/orgs/", i+1), `{"allow_networks":[" 127.0.0.1"]}`).
				Has("allow_networks.*", "127.0.0.1/32")
			webhooks = append(webhooks, org.NewWebhook(receiver.URL))
			org.Publish("a")
			org.Await(webhooks[i].Path, "pending_count", "0")
		}
		// Both have a connection open now, and neither may serve the org that has lost the network.
		arauto.Call(200, "PATCH /v1/orgs/outside", `{"allow_networks":null}`)
		outside.Publish("a")
		expect.Contains(t,
			outside.Await(webhooks[1].Path+"/deliveries", "data.0.attempts.#", "1").Field("data.0.attempts.0.error"),
			"blocked")
		testSend(inside, webhooks[0]).Has("success", "true")
		expect.Equal(t, receiver.Unread(), 3)
	})
}

func TestEd25519SignsAndRotatesToAndFromHMAC(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database)
		receiver := testbed.NewReceiver(t)
		acme := arauto.NewOrg("acme")
		webhook := acme.NewWebhook(receiver.URL, `"signing":"ed25519"`)
		first := acme.Get(webhook.Path).Has("signing", "ed25519").Field("public_key")
		expect.Equal(t, webhook.Secret, "")
		verifiedBy := func(secrets ...string) []bool {
			var results []bool
			acme.Publish("a")
			sent := receiver.Next()
			for _, secret := range secrets {
				results = append(results, signature.VerifyStandard(sent.Header, sent.Body, time.Now(), secret) == nil)
				expect.Error(t, signature.VerifyStandard(sent.Header, append(sent.Body, ' '), time.Now(), secret),
					"no signature matches")
			}
			return append(results, sent.Header.Get("X-KB-Signature") != "")
		}
		rotate := func(body string) *testbed.Response {
			return acme.Call(200, "POST "+webhook.Path+"/rotate-secret", body)
		}
		second := rotate("").Has("secret", "").Field("public_key")
		expect.Equal(t, verifiedBy(first, second), []bool{true, true, false})
		shared := rotate(`{"signing":"hmac"}`).Field("secret")
		expect.Equal(t, verifiedBy(second, shared), []bool{true, true, true})
		third := rotate(`{"signing":"ed25519","overlap_hours":0}`).Field("public_key")
		expect.Equal(t, verifiedBy(first, shared, third), []bool{false, false, true, false})

		for _, bad := range []string{`"signing":"rsa"`, `"secret":"whsk_not_a_key_at_all"`, `"secret":"` + first + `"`, `"signing":"ed25519","secret":"` + shared + `"`} {
			acme.Call(422, "POST /v1/webhooks", `{"url":"http://127.0.0.1:1/","events":["*"],`, bad, "}")
		}
	})
}
