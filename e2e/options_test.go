package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/jsonpath"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// connectProxy returns a proxy's URL, and the set of addresses that it was asked for.
func connectProxy(t *testing.T) (string, *sync.Map) {
	asked := new(sync.Map)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		asked.Store(request.Host, true)
		far, err := new(net.Dialer).DialContext(request.Context(), "tcp", request.Host)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		near, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
		go func() { _, _ = io.Copy(near, far); _ = near.Close() }()
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL, asked
}

func TestAGuardedReceiverIsReachedThroughAProxyWithEveryCredential(t *testing.T) {
	t.Parallel()
	ca, receiver := testbed.NewIdentity(t, "ca", nil), testbed.NewUnstartedReceiver(t)
	receiver.TLS = &tls.Config{Certificates: []tls.Certificate{testbed.NewIdentity(t, "server", ca).Pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	receiver.TLS.ClientCAs.AddCert(ca.Pair.Leaf)
	receiver.StartTLS()
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, secret, _ := request.BasicAuth()
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token":"for-`+secret+`"}`)
	}))
	t.Cleanup(issuer.Close)
	proxyURL, asked := connectProxy(t)
	do := operator(t, serveWith(t, "serve", "--listen=127.0.0.1:0", "--operator-key", testbed.OperatorKey, "--allow-http", "--egress-proxy", proxyURL))
	do(0, "org", "create", "Acme", "--external-id=acme")
	expect.Contains(t, do(1, "webhook", "create", receiver.URL), "loopback")
	do(0, "org", "update", "acme", "--allow-networks=127.0.0.1/32")

	ours := testbed.NewIdentity(t, "ours", ca)
	webhook := []byte(do(0, "ARAUTO_OAUTH2_CLIENT_SECRET=hush", "webhook", "create", receiver.URL, "--json", "--signing=ed25519", "--header=X-Tenant: a, b",
		"--oauth2-token-url", issuer.URL, "--oauth2-client-id=us", "--tls-certificate", writeFile(t, ours.Certificate), "--tls-key", writeFile(t, ours.Key),
		"--tls-ca", writeFile(t, "\ufeff"+strings.ReplaceAll(ca.Certificate, "\n", "\r\n"))))
	do(0, "event", "publish", "order.paid", "--data=1")
	sent := receiver.Next()
	expect.Equal(t, sent.Header.Get("Authorization")+"; "+sent.Header.Get("X-Tenant"), "Bearer for-hush; a, b")
	for _, server := range []net.Listener{receiver.Listener, issuer.Listener} {
		_, tunnelled := asked.Load(server.Addr().String())
		expect.Equal(t, tunnelled, true)
	}
	var headers strings.Builder
	expect.NoError(t, sent.Header.Write(&headers))
	for body, status := range map[string]int{string(sent.Body): 0, string(sent.Body) + "\n": 1} {
		run(t, status, "verify", "--secret", jsonpath.Field(webhook, "public_key"), "--headers", writeFile(t, headers.String()), "--body", writeFile(t, body))
	}

	id := jsonpath.Field(webhook, "id")
	do(0, "webhook", "update", id, "--remove=headers,oauth2", "--tls-ca", writeFile(t, ca.Certificate))
	do(0, "webhook", "test", id)
	sent = receiver.Next()
	expect.Equal(t, sent.Header.Get("Authorization")+sent.Header.Get("X-Tenant"), "")
	do(0, "webhook", "update", id, "--remove=tls")
	expect.Contains(t, do(1, "webhook", "test", id), "unknown authority")
}

func TestSchemasFiltersAndErasureFromTheCommandLine(t *testing.T) {
	t.Parallel()
	arauto, receiver := serve(t, testdb.SQLite(t)), testbed.NewReceiver(t)
	acme, do := arauto.NewOrg("acme"), operator(t, arauto)
	do(0, "catalog", "put", "order.paid", "--enforce", `--example={"total":5}`, "--schema=@"+writeFile(t, documented(t, "publishing/catalog.md", "Enforce a schema")))
	expect.Contains(t, do(0, "catalog", "list")+do(0, "catalog", "export"), "order.paid", `"webhooks"`)
	expect.Contains(t, do(1, "event", "publish", "order.paid", `--data={"total":"5"}`), "data.total")

	expect.Contains(t, do(1, "webhook", "create", receiver.URL, "--filter=data.total >"), "column")
	id := jsonpath.Field([]byte(do(0, "webhook", "create", receiver.URL, "--filter=data.total > 100", "--json")), "id")
	do(0, "event", "publish", "order.paid", "--id=small", `--data={"total":100}`)
	do(0, "event", "publish", "order.paid", "--id=large", `--data={"total":101}`)
	expect.Contains(t, string(receiver.Next().Body), `"id":"large"`, `"sequence":1,`)
	expect.Contains(t, do(0, "event", "preview-filter", "data.missing"), "small", "no such key")
	do(0, "webhook", "test", id, "--type=order.paid")
	expect.Contains(t, string(receiver.Next().Body), `"data":{"total":5}`)

	do(0, "event", "erase", "small", "--yes")
	acme.Get("/v1/webhook-events/small").Has("erased", "true")
	do(0, "catalog", "delete", "order.paid")
	do(1, "catalog", "get", "order.paid")
}

func TestTheSidecarTakesAPublicKey(t *testing.T) {
	t.Parallel()
	acme, address, application := serve(t, testdb.SQLite(t)).NewOrg("acme"), freeAddress(t), testbed.NewReceiver(t)
	key := acme.Get(acme.NewWebhook("http://"+address, `"signing":"ed25519"`).Path).Field("public_key")
	launch(t, command(t, "receive", "--listen", address, "--data-dir", t.TempDir(), "--forward-to", application.URL, "--secret", key)).await(`(listening)`)
	acme.Publish("order.paid")
	expect.Contains(t, string(application.Next().Body), "order.paid")
}
