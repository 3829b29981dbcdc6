package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/auth/sso"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/internal/testbed/testidp"
)

func startWithProvider(t *testing.T) (*testbed.Server, *testidp.Provider) {
	idp := testidp.Start(t)
	arauto := testbed.Start(t, testdb.SQLite(t), func(settings *server.Settings) {
		settings.OIDC = idp.Settings()
		settings.Roles.ByGroup = map[string]hook.Role{"support-team": auth.Support}
	})
	return arauto, idp
}

func TestSingleSignOnReturnsOnlyToAPageOfTheConsole(t *testing.T) {
	t.Parallel()
	arauto, idp := startWithProvider(t)
	tests := []struct{ name, returnTo, want string }{
		{"a page of the console", "/console/orgs?q=a", "/console/orgs?q=a"},
		{"another site", idp.URL + "/console/orgs", "/console/"},
		{"another site without a scheme", strings.TrimPrefix(idp.URL, "http:") + "/console/orgs", "/console/"},
		{"a path outside the console", "/console/../healthz", "/console/"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			b := newBrowser(t, arauto.URL)
			site, err := url.Parse(arauto.URL)
			expect.NoError(t, err)
			cookie := &http.Cookie{Name: "arauto_return", Value: url.QueryEscape(test.returnTo), Path: "/console"}
			b.client.Jar.SetCookies(site, []*http.Cookie{cookie})

			expect.Equal(t, b.expect(200, "GET /console/sso/start").address, test.want)
		})
	}
}

func TestAFailedSignOnIsExplainedInBothLanguages(t *testing.T) {
	t.Parallel()
	arauto, idp := startWithProvider(t)

	// Entra ID puts line breaks into its descriptions.
	deny := func(w http.ResponseWriter, request *http.Request) {
		response := url.Values{
			"state":             {request.FormValue("state")},
			"iss":               {idp.URL},
			"error":             {"access_denied"},
			"error_description": {"Not assigned.\r\nTrace ID: 7"},
		}
		http.Redirect(w, request, request.FormValue("redirect_uri")+"?"+response.Encode(), http.StatusSeeOther)
	}
	idToken := func(fields testidp.Fields) testidp.Behavior { return testidp.Behavior{IDToken: fields} }
	tests := []struct {
		name                string
		behavior            testidp.Behavior
		english, portuguese string
	}{
		{"no role", idToken(testidp.Fields{"groups": "sales"}), "no role here", "nenhum papel"},
		{"a wrong nonce", idToken(testidp.Fields{"nonce": "other"}), "failed a check", "não passou"},
		{"an overage", idToken(testidp.Fields{"groups": nil, "hasgroups": true}), "too many groups", "grupos demais"},
		{
			"the provider's error",
			testidp.Behavior{Handlers: map[string]http.HandlerFunc{"/authorize": deny}},
			"access_denied: Not assigned.", "não autorizou",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			idp.Set(test.behavior)
			b := newBrowser(t, arauto.URL)

			english := b.expect(403, "GET /console/sso/start").text
			expect.Contains(t, english, test.english)
			expect.Lacks(t, english, "code=")
			expect.Contains(t, b.expect(403, "GET /console/sso/start?lang=pt-BR").text, test.portuguese)
			expect.Equal(t, b.open("GET /console/orgs").path, "/console/sign-in")
		})
	}
	expect.Contains(t, arauto.Logs.String(), "groups=sales", "nonce")
	arauto.Get("/v1/staff").Has("data.#", "0")
}

func TestAResponseWorksOnlyInTheBrowserThatAskedForIt(t *testing.T) {
	t.Parallel()
	arauto, _ := startWithProvider(t)
	first := newBrowser(t, arauto.URL)
	var callback string
	first.client.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if next.URL.Path != "/console/sso/callback" {
			return nil
		}
		callback = next.URL.RequestURI()
		return http.ErrUseLastResponse
	}
	first.expect(303, "GET /console/sso/start")

	expect.Contains(t, newBrowser(t, arauto.URL).expect(403, "GET "+callback).text, "not started in this browser")
	first.expect(403, "GET /console/sso/callback?state=other&code=other")
	expect.Equal(t, first.expect(200, "GET "+callback).path, "/console/")
	first.expect(403, "GET "+callback)
}

func TestKeysWorkWhileTheProviderIsDown(t *testing.T) {
	t.Parallel()
	arauto, idp := startWithProvider(t)
	disconnect := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	idp.Set(testidp.Behavior{Handlers: map[string]http.HandlerFunc{testidp.DiscoveryPath: disconnect}})
	b := newBrowser(t, arauto.URL)

	signInPage := b.read("/console/sign-in")
	expect.Contains(t, signInPage, "not available now", "discovery endpoint")
	expect.Lacks(t, signInPage, idp.URL)
	b.expect(503, "GET /console/sso/start")
	expect.Equal(t, b.expect(200, "POST /console/sign-in", "key", arauto.Key).path, "/console/")
}

func TestWithoutAProviderNoSingleSignOnIsOffered(t *testing.T) {
	t.Parallel()
	b := newBrowser(t, testbed.Start(t, testdb.SQLite(t)).URL)

	expect.Lacks(t, b.read("/console/sign-in"), "/sso/")
	expect.Contains(t, b.expect(404, "GET /console/sso/start").text, "not set up")
}

func TestALinkAloneCannotSignInACommand(t *testing.T) {
	t.Parallel()
	arauto, idp := startWithProvider(t)
	command := &sso.CommandLogin{Port: 1, Challenge: strings.Repeat("c", 43), State: strings.Repeat("s", 26)}
	query := "?" + command.Query().Encode()
	b := newBrowser(t, arauto.URL)
	b.client.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if next.URL.Port() == "1" {
			t.Errorf("the browser was sent to the command: %s", next.URL)
			return http.ErrUseLastResponse
		}
		return nil
	}

	expect.Contains(t, b.read(sso.CommandLoginPath+query), command.Fingerprint())
	b.header.Set("Sec-Fetch-Site", "cross-site")
	b.expect(403, "POST /console/sso/confirm"+query)
	expect.Equal(t, idp.Requests("/authorize"), 0)

	expect.Equal(t, b.expect(200, "GET /console/sso/start"+query).path, "/console/")
	b.expect(422, "GET "+sso.CommandLoginPath+strings.Replace(query, "port=1", "port=1@example.com", 1))
}
