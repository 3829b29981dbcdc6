package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/internal/testbed/testidp"
)

// signOnSite describes an installation to testdata/node/sso.js.
type signOnSite struct {
	// PublicURL has a path. Behind it, a proxy takes the nodes in turn.
	PublicURL string   `json:"publicURL"`
	Nodes     []string `json:"nodes"`
}

// newSignOnSite starts nodes with the settings that the manual gives. Their provider is not running yet.
func newSignOnSite(t *testing.T, database testdb.Database, nodeCount int, issuer string) signOnSite {
	var site signOnSite
	var turn atomic.Int64
	proxy := &httputil.ReverseProxy{Rewrite: func(request *httputil.ProxyRequest) {
		// Only pages take turns. So the two steps of a sign-in always reach different nodes, whatever else is loaded.
		index := 0
		if !strings.Contains(request.In.URL.Path, "/assets/") {
			index = int(turn.Add(1)) % nodeCount
		}
		request.SetURL(must(url.Parse(site.Nodes[index])))
		request.Out.Host = request.In.Host
	}}
	front := httptest.NewUnstartedServer(http.StripPrefix("/hooks", proxy))
	t.Cleanup(front.Close)
	site.PublicURL = "http://" + front.Listener.Addr().String() + "/hooks"

	settings := strings.NewReplacer(
		"https://webhooks.example.com", site.PublicURL,
		"https://id.example.com", issuer,
		"/run/secrets/oidc-client-secret", writeFile(t, testidp.ClientSecret+"\n"),
	).Replace(documented(t, "operating/team.md", "2. Say who gets which role"))
	for range nodeCount {
		site.Nodes = append(site.Nodes, serve(t, database, "--config", writeFile(t, settings)).URL)
	}
	front.Start()
	return site
}

// One script serves both databases, so that they share a browser and a provider.
// The test is not parallel, because the provider starts late and another test could take its port.
func TestStaffSignInThroughACertifiedProvider(t *testing.T) {
	requireNodePackages(t)
	issuer := "http://" + freeAddress(t)
	sites := []signOnSite{
		newSignOnSite(t, testdb.Postgres(t), 2, issuer),
		newSignOnSite(t, testdb.SQLite(t), 1, issuer),
	}
	for _, site := range sites {
		testbed.NewCaller(t, site.Nodes[0], testbed.OperatorKey).NewOrg("acme")
	}

	walk(t, "sso.js",
		"SITES="+string(must(json.Marshal(sites))),
		"ISSUER="+issuer,
		"CLIENT_SECRET="+testidp.ClientSecret,
		"KEY="+testbed.OperatorKey,
		"ARAUTO="+binary,
		"COMMAND_HOME="+t.TempDir(),
	)
}

func TestTheDoctorChecksSingleSignOn(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		serve(t, database, "--master-key", testbed.MasterKey).stop()
		idp := testidp.Start(t)
		examine := func(publicURL, tables string) string {
			const format = "data_dir = %q\ndatabase_url = %q\nmaster_key = %q\npublic_url = %q\n" +
				"oidc_issuer = %q\noidc_client_id = 'a'\noidc_client_secret = 's'\n%s"
			settings := fmt.Sprintf(format, database.Dir, database.URL, testbed.MasterKey, publicURL, idp.URL, tables)
			doctor := launch(t, command(t, "doctor", "--json", "--config", writeFile(t, settings)))
			doctor.wait() // The exit status also depends on this machine.
			return doctor.stdout.String()
		}
		finding := func(check, verdict string) string { return fmt.Sprintf(`"check":%q,"verdict":%q`, check, verdict) }

		expect.Contains(t, examine("https://example.com/hooks/", "[oidc.groups]\nteam = 'support'"),
			finding("sso provider", "ok"), finding("sso pkce", "ok"), finding("sso roles", "ok"), finding("owner", "ok"),
			"Register https://example.com/hooks/console/sso/callback")

		database.Exec(t, "UPDATE api_keys SET expires_at = 1")
		idp.Set(testidp.Behavior{Document: testidp.Fields{"code_challenge_methods_supported": []string{"plain"}}})
		expect.Contains(t, examine("http://example.com", ""), finding("sso pkce", "problem"),
			finding("sso redirect", "problem"), finding("sso roles", "problem"), finding("owner", "problem"))

		idp.Set(testidp.Behavior{Document: testidp.Fields{"issuer": idp.URL + "/"}})
		expect.Contains(t, examine("", "[oidc.emails]\n'ana@example.com' = 'owner'"), finding("sso provider", "problem"),
			"must be exactly the same", finding("sso redirect", "warning"), finding("owner", "ok"))
	})
}
