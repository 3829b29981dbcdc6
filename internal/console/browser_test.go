package console_test

import (
	"crypto/rand"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(testdb.Around(m)) }

// browser keeps cookies, follows redirects, and posts the CSRF token of the last page that had one.
type browser struct {
	t      *testing.T
	client *http.Client
	server string
	header http.Header
	csrf   string
	// once replaces the random field "once". While it stays the same, a repeated post is the same form sent again.
	once string
}

// page is a response, after all redirects.
type page struct {
	status int
	// address is the page's path and query as the browser has them. It includes the tab of a customer's session.
	address string
	// path is the address without its tab.
	path string
	// text is the HTML with its entities unescaped, and with no tab in its links.
	text string
}

func newBrowser(t *testing.T, server string) *browser {
	jar, err := cookiejar.New(nil)
	expect.NoError(t, err)
	client := &http.Client{Jar: jar, Transport: new(http.Transport), Timeout: testbed.WaitTimeout}
	t.Cleanup(client.CloseIdleConnections)
	return &browser{t: t, client: client, server: server, header: http.Header{}}
}

// newPortalLink returns the path of a new portal link. The options are the JSON body of the request for it.
func newPortalLink(caller *testbed.Caller, options string) string {
	link := caller.Call(201, "POST /v1/portal-links", options).Field("url")
	return strings.TrimPrefix(link, caller.URL)
}

// signInByLink returns a browser that has opened a new portal link.
func signInByLink(t *testing.T, caller *testbed.Caller, options string) *browser {
	b := newBrowser(t, caller.URL)
	b.expect(200, "GET "+newPortalLink(caller, options))
	return b
}

// signInByKey returns a browser that has signed in with the caller's key.
func signInByKey(t *testing.T, caller *testbed.Caller) *browser {
	b := newBrowser(t, caller.URL)
	b.expect(200, "POST /console/sign-in", "key", caller.Key)
	return b
}

var (
	csrfField = regexp.MustCompile(`name="csrf" value="(\w+)"`)
	tabInPath = regexp.MustCompile(`/tab/\w+`)
	messageID = regexp.MustCompile(`\b(console|alert)\.\w+\.\w+`)
)

// open requests a route such as "POST /console/sign-in". The fields are a form's names and values, in turn.
// If a name is repeated, the console reads the first value.
func (b *browser) open(route string, fields ...string) page {
	b.t.Helper()
	response, err := b.client.Do(b.newRequest(route, fields))
	expect.NoError(b.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	expect.NoError(b.t, err)

	if match := csrfField.FindSubmatch(body); match != nil {
		b.csrf = string(match[1])
	}
	if id := messageID.Find(body); id != nil {
		b.t.Errorf("%s shows %s, which is in no message file", route, id)
	}
	return page{
		status:  response.StatusCode,
		address: response.Request.URL.RequestURI(),
		path:    tabInPath.ReplaceAllString(response.Request.URL.RequestURI(), ""),
		text:    tabInPath.ReplaceAllString(html.UnescapeString(string(body)), ""),
	}
}

func (b *browser) newRequest(route string, fields []string) *http.Request {
	once := b.once
	if once == "" {
		once = rand.Text()
	}
	form := url.Values{"csrf": {b.csrf}, "once": {once}}
	for pair := range slices.Chunk(fields, 2) {
		form.Add(pair[0], pair[1])
	}

	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(b.t.Context(), method, b.server+path, strings.NewReader(form.Encode()))
	expect.NoError(b.t, err)
	request.Header = b.header.Clone()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return request
}

// expect is [browser.open] for a response that must have a certain status.
func (b *browser) expect(status int, route string, fields ...string) page {
	b.t.Helper()
	shown := b.open(route, fields...)
	if shown.status != status {
		b.t.Fatalf("%s: status %d, want %d:\n%s", route, shown.status, status, shown.text)
	}
	return shown
}

// read returns the text of a page that must load.
func (b *browser) read(path string) string {
	b.t.Helper()
	return b.expect(200, "GET "+path).text
}

// find returns the first group of a pattern that the page must match.
func (p page) find(t *testing.T, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(p.text)
	if match == nil {
		t.Fatalf("%s has no %s:\n%s", p.path, pattern, p.text)
	}
	return match[1]
}
