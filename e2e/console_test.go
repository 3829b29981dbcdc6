package e2e

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// productPage frames a portal link. Its listener does what that of svix-react's <AppPortal fullSize> does.
const productPage = `<!doctype html><link rel="icon" href="data:,">
<textarea></textarea><iframe width="1000" height="700" src="%s"></iframe>
<script>
addEventListener("message", ({ source, data }) => {
  const frame = document.querySelector("iframe");
  if (source === frame.contentWindow && data.type === "svix.iframe-resizer-height") {
    frame.style.height = data.payload.height + "px";
  }
});
</script>`

// site is an installation as its users reach it: under a path, behind a proxy with TLS that takes its nodes in turn.
type site struct {
	*node
	// variables tell a script in testdata/node about it.
	variables []string
	// otherNode is the second node on PostgreSQL, and the only node on SQLite.
	otherNode *node
}

func newSite(t *testing.T, database testdb.Database, flags ...string) *site {
	requireNodePackages(t)
	var nodes []*node
	var turn atomic.Int64
	var isDown atomic.Bool
	quiet := log.New(io.Discard, "", 0)
	proxy := http.StripPrefix("/hooks", &httputil.ReverseProxy{ErrorLog: quiet, Transport: &http.Transport{DisableKeepAlives: true}, Rewrite: func(request *httputil.ProxyRequest) {
		request.SetURL(must(url.Parse(nodes[turn.Add(1)%int64(len(nodes))].URL)))
		request.Out.Host = request.In.Host
	}})
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch {
		case request.URL.Path == "/switch":
			isDown.Store(!isDown.Load())
		case request.URL.Path == "/product":
			_, _ = fmt.Fprintf(w, productPage, html.EscapeString(request.FormValue("link")))
		case isDown.Load():
			panic(http.ErrAbortHandler)
		default:
			proxy.ServeHTTP(w, request)
		}
	}))
	front.Config.ErrorLog = quiet
	t.Cleanup(front.Close)
	public := "https://" + front.Listener.Addr().String()
	product := strings.Replace(public, "127.0.0.1", "localhost", 1) // which to a browser is another site
	flags = append(flags, "--public-url", public+"/hooks", "--frame-origins", product)
	if nodes = append(nodes, serve(t, database, flags...)); database.URL != "" {
		nodes = append(nodes, serve(t, database, flags...))
	}
	front.StartTLS()
	return &site{nodes[0], []string{"API=" + nodes[0].URL, "SERVER=" + public + "/hooks", "PRODUCT=" + product, "KEY=" + nodes[0].Key}, nodes[len(nodes)-1]}
}

// walk runs a script in a browser. ARAUTO_TEST_SCREENSHOTS names a directory to keep a picture of each page in.
// A browser is slow, so each script runs on one kind of database. The tests in internal/console cover both.
func walk(t *testing.T, script string, variables ...string) {
	t.Helper()
	browser := exec.CommandContext(t.Context(), "node", "testdata/node/"+script)
	browser.Env = slices.Concat(os.Environ(), variables, []string{"CHROMIUM=" + expect.Program(t, "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")})
	if output, err := browser.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestACustomerInChromium(t *testing.T) {
	t.Parallel()
	site := newSite(t, testdb.SQLite(t), "--offered-profiles", "github", "--destinations", "kafka")
	site.NewOrg("acme")
	site.NewOrg("other")
	walk(t, "customer.js", site.variables...)
}

func TestAnOperatorInChromium(t *testing.T) {
	t.Parallel()
	database := testdb.Postgres(t)
	ca, receiver, mailbox := testbed.NewIdentity(t, "ca", nil), testbed.NewUnstartedReceiver(t), testbed.NewMailbox(t, "plain")
	receiver.TLS = &tls.Config{Certificates: []tls.Certificate{testbed.NewIdentity(t, "server", ca).Pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	receiver.TLS.ClientCAs.AddCert(ca.Pair.Leaf)
	receiver.Handle(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("X-KB-Event") == "last" {
			w.WriteHeader(http.StatusGone)
		}
	})
	receiver.StartTLS()
	kafka := newKafka(t)
	kafka.create("events")
	kafka.write("events", brokerMessage{body: `{"org":"joao","type":"from.queue","data":1}`})
	site := newSite(t, database, "--smtp-url", "smtp://"+mailbox.Address, "--mail-from", "arauto@example.com", "--config", writeFile(t, "[[sources]]\nname = 'shop'\n"+kafka.source("events")),
		"--brand-logo", must(filepath.Abs("testdata/wide-logo.svg")))
	site.Await("/v1/rejected-messages", "data.#", "1")
	inbox := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, mailbox.Next().HTML) }))
	t.Cleanup(inbox.Close)
	client := testbed.NewIdentity(t, "client", ca)
	walk(t, "operator.js", append(site.variables, "INBOX="+inbox.URL,
		"RECEIVER="+receiver.URL, "CA="+ca.Certificate, "CERTIFICATE="+client.Certificate, "PRIVATE_KEY="+client.Key)...)
}

func TestTheConsoleTellsTheTruthAndWorksByKeyboard(t *testing.T) {
	t.Parallel()
	database := testdb.Postgres(t)
	site := newSite(t, database)
	site.NewOrg("acme")
	site.NewOrg("other")

	// While the trigger exists, no job can end.
	const stall = "CREATE TRIGGER stall BEFORE UPDATE ON jobs FOR EACH ROW WHEN (NEW.ended_at > 0) EXECUTE FUNCTION skip()"
	const unstall = "DROP TRIGGER stall ON jobs"
	database.Exec(t, "CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'")
	control := http.NewServeMux()
	control.HandleFunc("/stall", func(http.ResponseWriter, *http.Request) { database.Exec(t, stall) })
	control.HandleFunc("/unstall", func(http.ResponseWriter, *http.Request) { database.Exec(t, unstall) })
	controller := httptest.NewServer(control)
	t.Cleanup(controller.Close)

	walk(t, "truth.js", append(site.variables, "OTHER_NODE="+site.otherNode.URL, "JOBS="+controller.URL)...)
}

// Each browser gets one kind of database.
func TestBackForwardAndFramesInBothBrowsers(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		browser := "firefox"
		if database.URL != "" {
			browser = "chrome"
		}
		site := newSite(t, database, "--offered-profiles", "github")
		key := `{"name":"n","role":"member","scopes":["webhooks:read"]}`
		created := site.NewOrg("acme").Call(201, "POST /v1/keys", key)
		expect.Equal(t, created.Header.Get("Location"), "/hooks/v1/keys/"+created.Field("id"))
		site.Get("/openapi.json").Has("servers.*.url", "/hooks")

		firefox := expect.Program(t, "firefox-esr", "firefox")
		walk(t, "engines.js", append(site.variables, "BROWSER="+browser, "FIREFOX="+firefox, "DOWNLOADS="+t.TempDir())...)
	})
}

func TestANewcomerGetsFromTheDemoToAVerifiedDelivery(t *testing.T) {
	t.Parallel()
	requireNodePackages(t)
	demo := launch(t, command(t, "demo", "--listen", "127.0.0.1:0"))
	key, server := demo.await(`Bearer (\S+)"`), demo.await(`running on (\S+),`)
	walk(t, "newcomer.js", "SERVER="+server, "KEY="+key)
	demo.await("(the demo goes on)")
	demo.stop()
}

func TestTheSnippetsOfEveryProfileVerifyItsRequests(t *testing.T) {
	t.Parallel()
	type sample struct {
		Code    string            `json:"code"`
		Secret  string            `json:"secret"`
		Headers map[string]string `json:"headers"`
		Body    string            `json:"body"`
	}
	profiles, err := profile.Compile(nil)
	expect.NoError(t, err)
	var samples []sample
	for _, chosen := range profiles {
		for _, signing := range []hook.Signing{hook.HMAC, hook.Ed25519} {
			secret, err := signing.NewSecret()
			expect.NoError(t, err)
			event := &hook.Event{ID: "evt_1", Type: "a", Data: []byte(`"é"`)}
			delivery := &profile.Delivery{Event: event, Webhook: &hook.Webhook{Secrets: hook.Secrets{secret}}, SentAt: time.Now()}
			body := chosen.Body(delivery).Bytes()
			header := chosen.Headers(delivery, hook.Body{body}, profile.JSON)
			headers := map[string]string{}
			for name, values := range header {
				headers[strings.ToLower(name)] = values[0]
			}
			for _, snippet := range chosen.Snippets(secret) {
				samples = append(samples, sample{snippet.Code, secret.Shared() + secret.PublicKey(), headers, string(body)})
			}
		}
	}
	input, err := json.Marshal(samples)
	expect.NoError(t, err)
	check := exec.CommandContext(t.Context(), expect.Program(t, "node"), "testdata/node/snippets.js")
	check.Stdin = bytes.NewReader(input)
	output, _ := check.CombinedOutput()
	expect.Equal(t, string(output), strings.Repeat("true false\n", max(len(samples), len(profiles))))
}
