package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestACertificateIsReadAgainWhenItChanges(t *testing.T) {
	t.Parallel()
	first, second := testbed.NewIdentity(t, "first", nil), testbed.NewIdentity(t, "second", nil)
	chain, key := writeFile(t, "\ufeff"+strings.ReplaceAll(first.Certificate, "\n", "\r\n")), writeFile(t, first.Key)
	arauto := serve(t, testdb.SQLite(t), "--tls-cert", chain, "--tls-key", key)
	expect.Contains(t, arauto.Trusting(first).NewOrg("acme").Call(201, "POST /v1/portal-links").Field("url"), "https://")
	_, err := arauto.Trusting(second).Try("GET /readyz", "")
	expect.Error(t, err, "certificate")

	expect.NoError(t, os.WriteFile(chain, []byte(second.Certificate), 0o600))
	arauto.await(`(serving the last good one)`)
	arauto.Trusting(first).Get("/readyz")
	expect.NoError(t, os.WriteFile(key, []byte(second.Key), 0o600))
	arauto.await(`(serving a new certificate)`)
	arauto.Trusting(second).Get("/readyz")
	expect.Lacks(t, arauto.stderr.String(), "handshake")

	_, refusal := run(t, 1, serveArgs(testdb.SQLite(t), "--tls-cert", chain, "--tls-key", writeFile(t, first.Key))...)
	expect.Contains(t, refusal, "--tls-key", "does not match")
}

func TestTheNginxExampleLetsEverythingThrough(t *testing.T) {
	t.Parallel()
	nginx, address, identity, directory := expect.Program(t, "nginx", "/usr/sbin/nginx"), freeAddress(t), testbed.NewIdentity(t, "proxy", nil), t.TempDir()
	arauto := serve(t, testdb.SQLite(t), "--trusted-proxies=127.0.0.1", "--public-url=https://"+address)
	site := strings.NewReplacer("127.0.0.1:8080", strings.TrimPrefix(arauto.URL, "http://"), "listen 443", "listen "+address,
		"/etc/ssl/arauto/fullchain.pem", writeFile(t, identity.Certificate), "/etc/ssl/arauto/key.pem", writeFile(t, identity.Key)).Replace(string(must(os.ReadFile("../packaging/nginx.conf"))))
	site += strings.ReplaceAll("client_body_temp_path @; proxy_temp_path @; fastcgi_temp_path @; uwsgi_temp_path @; scgi_temp_path @;", "@", directory)
	settings := fmt.Sprintf("daemon off; master_process off; pid %s/pid; events {} http { access_log off; %s }", directory, site)
	launch(t, exec.CommandContext(t.Context(), nginx, "-e", "stderr", "-c", writeFile(t, settings)))
	front := arauto.At("https://" + address).Trusting(identity)
	awaitStatus(t, front, 200, "GET /readyz", "")

	event := `{"type":"a","data":"` + strings.Repeat("x", 1<<20-100) + `"}`
	batch := `{"events":[` + event + strings.Repeat(","+event, 15) + "]}"
	batch += strings.Repeat(" ", 16<<20-len(batch))
	front.NewOrg("acme").Call(202, "POST /v1/events/batch", batch)
	front.With("Arauto-Org", "acme").Call(413, "POST /v1/events/batch", batch+" ").Has("code", string(hook.CodeTooLarge))

	// The test's own address is a trusted proxy's too, so it can stand for one further out.
	quiet := front.With("X-Forwarded-For", "192.0.2.8, 192.0.2.9").NewOrg("quiet")
	quiet.Get("/v1/audit").Has("data.0.ip", "192.0.2.9")
	quiet.Get("/v1/webhook-events?wait=30").Has("data.#", "0")
}
