package cli_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/cli"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/internal/testbed/testidp"
)

// startForLogin starts a server with single sign-on, and gives the commands an empty config folder and no key.
func startForLogin(t *testing.T) *testbed.Server {
	idp := testidp.Start(t)
	arauto := testbed.Start(t, testdb.SQLite(t), func(settings *server.Settings) {
		settings.OIDC = idp.Settings()
		settings.Roles.ByGroup = map[string]hook.Role{"support-team": auth.Support}
	})
	for _, variable := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(variable, t.TempDir())
	}
	t.Setenv("ARAUTO_SERVER", arauto.URL)
	t.Setenv("ARAUTO_KEY", "")
	return arauto
}

// waitingLogin is a running arauto login, with a browser.
type waitingLogin struct {
	t       *testing.T
	address string
	status  chan int
	browser *http.Client
}

func startLogin(t *testing.T) *waitingLogin {
	jar, err := cookiejar.New(nil)
	expect.NoError(t, err)
	login := &waitingLogin{t: t, status: make(chan int, 1)}
	login.browser = &http.Client{
		Jar:           jar,
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}

	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	output := new(testbed.Output)
	go func() {
		login.status <- cli.Run(ctx, []string{"login", "--no-browser"}, &cli.Terminal{Out: output, Err: output})
	}()
	testbed.Eventually(t, "the command prints its address", func() bool {
		login.address = regexp.MustCompile(`http://\S+/sso/login\S+`).FindString(output.String())
		return login.address != ""
	})
	return login
}

// request expects a status, and returns the address to which the response leads.
func (l *waitingLogin) request(method, address string, status int) string {
	l.t.Helper()
	request, err := http.NewRequestWithContext(l.t.Context(), method, address, nil)
	expect.NoError(l.t, err)
	response, err := l.browser.Do(request)
	expect.NoError(l.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	expect.NoError(l.t, err)

	if response.StatusCode != status {
		l.t.Fatalf("%s %s: status %d, want %d: %s", method, address, response.StatusCode, status, body)
	}
	return response.Header.Get("Location") + strings.TrimPrefix(response.Header.Get("Refresh"), "0; url=")
}

// signIn goes through the pages, and returns the address that gives the code to the command.
func (l *waitingLogin) signIn() string {
	confirmation := l.request("GET", l.address, 303)
	provider := l.request("POST", confirmation, 200)
	callback := l.request("GET", provider, 303)
	return l.request("GET", callback, 303)
}

// logIn runs arauto login to its end, and returns the file that it wrote and the token in that file.
func logIn(t *testing.T) (path, token string) {
	login := startLogin(t)
	login.request("GET", login.signIn(), 200)
	expect.Equal(t, <-login.status, 0)

	folder, err := os.UserConfigDir()
	expect.NoError(t, err)
	paths, err := filepath.Glob(filepath.Join(folder, "arauto", "*"))
	expect.NoError(t, err)
	expect.Equal(t, len(paths), 1)

	text, err := os.ReadFile(paths[0])
	expect.NoError(t, err)
	var saved struct{ Token string }
	expect.NoError(t, json.Unmarshal(text, &saved))
	return paths[0], saved.Token
}

func expectRun(t *testing.T, status int, want string, args ...string) {
	t.Helper()
	got := run(t, "", args...)
	expect.Contains(t, got.stdout+got.stderr, want)
	expect.Equal(t, got.status, status)
}

func TestALoginServesInPlaceOfAKeyUntilLogout(t *testing.T) {
	arauto := startForLogin(t)
	arauto.NewOrg("acme")
	expectRun(t, 2, "set --key or ARAUTO_KEY, or run arauto login", "org", "list")

	_, replacedToken := logIn(t)
	path, token := logIn(t)
	arauto.As(replacedToken).Call(401, "GET /v1/orgs")
	info, err := os.Stat(path)
	expect.NoError(t, err)
	expect.Equal(t, info.Mode().Perm(), 0o600)

	expectRun(t, 0, "acme", "org", "list", "--server", arauto.URL+"/")
	expectRun(t, 1, "your role lacks the scope manage", "org", "create", "Other")
	expectRun(t, 0, "Other", "org", "create", "Other", "--key", arauto.Key)
	expectRun(t, 2, "--key: is empty", "org", "list", "--key", "")
	expectRun(t, 2, "no key is given", "org", "list", "--server", arauto.URL+"/other")

	expectRun(t, 0, "Signed out", "logout")
	arauto.As(token).Call(401, "GET /v1/orgs")
	expectRun(t, 2, "no key is given", "org", "list")
	expectRun(t, 0, "not signed in", "logout")
	arauto.Get("/v1/audit?limit=1").Has("data.0.action", "session.end", "data.0.actor.name", "ana@example.com")
}

func TestAnEndedLoginSaysToLogInAgain(t *testing.T) {
	arauto := startForLogin(t)
	path, _ := logIn(t)

	arauto.Call(200, "DELETE /v1/staff/"+arauto.Get("/v1/staff").Field("data.0.id"))
	expectRun(t, 1, "your session has ended; run arauto login", "org", "list")

	expired := `{"server":"` + arauto.URL + `","token":"a","expires_at":"2020-01-01T00:00:00Z"}`
	expect.NoError(t, os.WriteFile(path, []byte(expired), 0o600))
	expectRun(t, 2, "has expired; run arauto login", "org", "list")
}

func TestALoginCodeWorksOnlyForTheCommandThatAskedForIt(t *testing.T) {
	arauto := startForLogin(t)
	first := startLogin(t)
	second := startLogin(t)
	firstReturn, err := url.Parse(first.signIn())
	expect.NoError(t, err)
	secondReturn, err := url.Parse(second.signIn())
	expect.NoError(t, err)
	code := firstReturn.Query().Get("code")

	arauto.As("").Call(401, "POST /v1/login", `{"code":"`+code+`","verifier":"other"}`)
	arauto.As(code).Call(401, "GET /v1/orgs")
	second.request("GET", "http://"+secondReturn.Host+firstReturn.RequestURI(), 400)
	second.request("GET", strings.Replace(secondReturn.String(), secondReturn.Query().Get("code"), code, 1), 403)
	expect.Equal(t, <-second.status, 1)

	first.request("GET", firstReturn.String(), 200)
	expect.Equal(t, <-first.status, 0)
}

func TestLoginStopsAtOnceIfTheServerHasNoSingleSignOn(t *testing.T) {
	arauto := testbed.Start(t, testdb.SQLite(t))
	expectRun(t, 1, "has no single sign-on", "login", "--no-browser", "--server", arauto.URL)
}
