package console_test

import (
	"cmp"
	"crypto/rand"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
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
	t            *testing.T
	client       *http.Client
	server, csrf string
	// once, if set, makes every form the same one sent again.
	once   string
	header http.Header
}

type page struct {
	status     int
	path, text string
}

func newBrowser(t *testing.T, server string) *browser {
	jar, err := cookiejar.New(nil)
	expect.NoError(t, err)
	client := &http.Client{Jar: jar, Transport: new(http.Transport), Timeout: testbed.Patience}
	t.Cleanup(client.CloseIdleConnections)
	return &browser{t: t, client: client, server: server, header: http.Header{}}
}

func byLink(t *testing.T, caller *testbed.Caller, options string) *browser {
	b := newBrowser(t, caller.URL)
	b.expect(200, "GET "+strings.TrimPrefix(caller.Call(201, "POST /v1/portal-links", options).Field("url"), caller.URL))
	return b
}

func byKey(t *testing.T, caller *testbed.Caller) *browser {
	b := newBrowser(t, caller.URL)
	b.expect(200, "POST /console/sign-in", "key", caller.Key)
	return b
}

var (
	csrfField = regexp.MustCompile(`name="csrf" value="(\w+)"`)
	messageID = regexp.MustCompile(`\b(console|alert)\.\w+\.\w+`)
)

// open takes a route such as "POST /console/sign-in", and a form as name, value, name, value, ….
func (b *browser) open(route string, fields ...string) page {
	b.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	form := url.Values{"csrf": {b.csrf}, "once": {cmp.Or(b.once, rand.Text())}}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	request, err := http.NewRequestWithContext(b.t.Context(), method, b.server+path, strings.NewReader(form.Encode()))
	expect.NoError(b.t, err)
	request.Header = b.header.Clone()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := b.client.Do(request)
	expect.NoError(b.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	expect.NoError(b.t, err)
	if found := csrfField.FindSubmatch(text); found != nil {
		b.csrf = string(found[1])
	}
	if id := messageID.Find(text); id != nil {
		b.t.Errorf("%s shows %s, which is in no message file", route, id)
	}
	return page{response.StatusCode, response.Request.URL.RequestURI(), html.UnescapeString(string(text))}
}

func (b *browser) expect(status int, route string, fields ...string) page {
	b.t.Helper()
	shown := b.open(route, fields...)
	if shown.status != status {
		b.t.Fatalf("%s: status %d, want %d:\n%s", route, shown.status, status, shown.text)
	}
	return shown
}

// find returns the group in a pattern that the page must have.
func (p page) find(t *testing.T, pattern string) string {
	t.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(p.text)
	if found == nil {
		t.Fatalf("%s has no %s:\n%s", p.path, pattern, p.text)
	}
	return found[1]
}
