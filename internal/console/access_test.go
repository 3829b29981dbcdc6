package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

const (
	acmePages = "/console/orgs/1"
	payload   = "what-only-some-may-read"
)

// shop is the org acme with a delivery, and the routes to all that it has.
type shop struct {
	arauto                        *testbed.Server
	acme                          *testbed.Caller
	webhook, delivery, event      string
	reads, managersReads, changes []string
}

func openShop(t *testing.T, database testdb.Database) *shop {
	s := &shop{arauto: testbed.Start(t, database)}
	s.acme = s.arauto.NewOrg("acme")
	webhook := s.acme.NewWebhook(testbed.NewReceiver(t).URL)
	s.event = acmePages + "/events/" + s.acme.Call(202, "POST /v1/events", `{"type":"a","data":"`+payload+`"}`).Field("id")
	s.webhook = acmePages + "/webhooks/" + webhook.ID
	s.delivery = s.webhook + "/deliveries/" + s.acme.Await(webhook.Path+"/deliveries", "data.0.status", "succeeded").Field("data.0.id")
	key := s.acme.Call(201, "POST /v1/keys", `{"name":"Stock system","role":"member","scopes":["webhooks:read"]}`).Field("id")
	s.reads = []string{acmePages + "/webhooks", acmePages + "/webhooks?range=month", acmePages + "/events", acmePages + "/catalog", acmePages + "/alerts", s.webhook, s.delivery, s.event,
		acmePages + "/jobs", acmePages + "/reference", acmePages + "/search?q=a", s.webhook + "/secret", s.delivery + "/attempts/1", s.delivery + "/attempts/1/body", s.delivery + "/attempts/1/curl"}
	s.managersReads = []string{acmePages + "/keys", acmePages + "/new-webhook", s.webhook + "/edit", s.webhook + "/recover", acmePages + "/audit", acmePages + "/jobs/new"}
	s.changes = []string{acmePages + "/new-webhook", acmePages + "/keys", acmePages + "/keys/" + key + "/revoke", acmePages + "/alerts", s.delivery + "/redeliver", acmePages + "/jobs/new", s.event + "/erase"}
	for _, action := range []string{"edit", "test", "pause", "resume", "rotate", "revoke", "recover", "deliveries", "delete"} {
		s.changes = append(s.changes, s.webhook+"/"+action)
	}
	return s
}

// validForm has every field that any change needs.
var validForm = []string{
	"url", "http://127.0.0.1:1/", "types", "*", "payload", "full", "profile", "sursa", "ordering", "strict", "max_in_flight", "1", "key_name", "new", "access", "read",
	"admin_emails", "ana@example.com", "locale", "en", "overlap_hours", "1", "name", "order.paid", "job", "cancel", "type", "none", "act", "cancel", "chosen", "1", "org_name", "n", "typed_name", "other", "data", "1",
}

func (s *shop) state() string {
	return s.acme.Get("/v1/webhooks").Body + s.acme.Get("/v1/keys").Body + s.arauto.Get("/v1/orgs/acme").Body + s.arauto.Get("/v1/event-types").Body
}

func TestASessionSeesAndChangesOnlyWhatItMay(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		s := openShop(t, database)
		before := s.state()
		all := func(b *browser, status int, method string, paths ...string) {
			t.Helper()
			for _, path := range paths {
				if shown := b.expect(status, method+" "+path, validForm...); status != http.StatusOK {
					expect.Lacks(t, shown.text, payload, "Stock system")
				}
			}
		}

		reader := byLink(t, s.acme, `{"read_only":true}`)
		all(reader, 200, "GET", s.reads...)
		all(reader, 403, "GET", s.managersReads...)
		all(reader, 403, "POST", s.changes...)
		expect.Lacks(t, reader.expect(200, "GET "+s.webhook).text, "/pause", "/delete", "/rotate")

		stranger := byLink(t, s.arauto.NewOrg("other"), "")
		// A browser would not send this cookie to another org's pages.
		others, _ := url.Parse(s.arauto.URL + "/console/orgs/2/")
		for _, cookie := range stranger.client.Jar.Cookies(others) {
			stranger.header.Add("Cookie", cookie.String())
		}
		all(stranger, 404, "GET", append(s.reads, s.managersReads...)...)
		all(stranger, 404, "POST", s.changes...)
		for _, path := range append(s.changes, s.webhook, s.delivery, s.event) {
			if disguised := strings.Replace(path, "/orgs/1/", "/orgs/2/", 1); strings.Count(path, "/") > 4 && !strings.HasSuffix(path, "/jobs/new") {
				all(stranger, 404, map[bool]string{true: "GET", false: "POST"}[path == s.webhook || path == s.delivery || path == s.event], disguised)
			}
		}
		// Though the operator made its link, it is not the operator.
		all(stranger, 403, "GET", "/console/orgs", "/console/catalog/edit", "/console/backlog", "/console/rejected", "/console/rejected/1", "/console/orgs/2/settings", "/console/orgs/2/publish")
		all(stranger, 403, "POST", "/console/catalog/edit", "/console/catalog/delete?type=a", "/console/orgs", "/console/hold", "/console/release", "/console/rejected/1/retry", "/console/rejected/1/delete")
		for _, action := range []string{"settings", "delete", "portal-link", "publish", "hold", "release"} {
			all(stranger, 403, "POST", "/console/orgs/2/"+action)
		}
		expect.Lacks(t, stranger.expect(200, "GET /console/search?q="+path.Base(s.event)).text, acmePages)

		nobody := newBrowser(t, s.arauto.URL)
		for _, path := range s.changes {
			expect.Equal(t, nobody.open("POST "+path, validForm...).path, "/console/sign-in")
		}

		manager := byLink(t, s.acme, "")
		manager.header.Set("Sec-Fetch-Site", "cross-site")
		all(manager, 403, "POST", s.changes...)
		manager.header.Del("Sec-Fetch-Site")
		for _, path := range s.changes {
			manager.csrf = stranger.csrf
			all(manager, 403, "POST", path)
		}
		expect.Equal(t, s.state(), before)

		member := byKey(t, s.acme.NewKey("member", "webhooks:read"))
		expect.Lacks(t, member.expect(200, "GET "+s.delivery).text, payload)
		expect.Lacks(t, member.expect(200, "GET "+s.delivery+"/attempts/1").text+member.expect(200, "GET "+acmePages+"/search?q=only-some").text, payload, "/events/")
		all(member, 403, "GET", acmePages+"/events", s.event, s.delivery+"/attempts/1/body", s.delivery+"/attempts/1/curl")

		// The same requests work for someone who may make them, so each refusal above was for want of the right.
		expect.Contains(t, manager.expect(200, "GET "+s.delivery).text, payload)
		all(manager, 200, "GET", append(s.reads, s.managersReads...)...)
		manager.header.Set("Accept-Language", "pt-BR,pt;q=0.9")
		expect.Contains(t, manager.expect(200, "GET "+s.webhook).text, `lang="pt-BR" data`, "Entregas")
		all(manager, 200, "POST", s.changes...)
	})
}

func TestAPortalsTokenDoesNotSignInAsTheKeyThatMadeIt(t *testing.T) {
	arauto := testbed.Start(t, testdb.SQLite(t))
	arauto.NewOrg("acme")
	holder := newBrowser(t, arauto.URL)
	holder.expect(403, "POST /console/sign-in", "key", arauto.Call(200, "POST /api/v1/auth/app-portal-access/acme").Field("token"))
	expect.Equal(t, holder.expect(200, "GET /console/").path, "/console/sign-in")
}

func TestALinkWorksOnceAndASessionEndsWithItsKey(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := testbed.Start(t, database)
		acme := arauto.NewOrg("acme")
		admin := acme.NewKey("admin", "webhooks:manage")
		link := strings.TrimPrefix(admin.Call(201, "POST /v1/portal-links").Field("url"), arauto.URL)
		linked, signedIn := newBrowser(t, arauto.URL), byKey(t, admin)
		linked.expect(200, "HEAD "+link)
		expect.Equal(t, linked.expect(200, "GET "+link).path, acmePages+"/webhooks")
		expect.Contains(t, newBrowser(t, arauto.URL).expect(410, "GET "+link).text, "has been used")

		if database.URL != "" { // cookies take no notice of the port
			linked.server = testbed.Start(t, database).URL
			expect.Equal(t, linked.expect(200, "GET /console/").path, acmePages+"/webhooks")
		}
		unused := strings.TrimPrefix(admin.Call(201, "POST /v1/portal-links").Field("url"), arauto.URL)
		acme.Call(204, "DELETE /v1/keys/"+acme.Get("/v1/keys").Field("data.0.id"))
		for _, b := range []*browser{linked, signedIn} {
			expect.Equal(t, b.expect(200, "GET "+acmePages+"/webhooks").path, "/console/sign-in")
		}
		linked.expect(410, "GET "+unused)
		linked.expect(403, "POST /console/sign-in", "key", admin.Key)
	})
}

func TestTheOperatorsBrandAndWhoMayFrameIt(t *testing.T) {
	signIn := func(arauto *testbed.Server) http.Header {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, arauto.URL+"/console/sign-in", strings.NewReader("key="+arauto.Key))
		expect.NoError(t, err)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		expect.NoError(t, err)
		expect.NoError(t, response.Body.Close())
		return response.Header
	}
	expect.Contains(t, fmt.Sprint(signIn(testbed.Start(t, testdb.SQLite(t)))), "default-src 'none'", "frame-ancestors 'none'", "HttpOnly; SameSite=Lax", "no-store")

	logo := filepath.Join(t.TempDir(), "LOGO.SVG")
	expect.NoError(t, os.WriteFile(logo, []byte("<svg/>"), 0o600))
	branded := testbed.Start(t, testdb.SQLite(t), func(settings *server.Settings) {
		settings.BrandName, settings.BrandColor, settings.BrandLogo = "Sursa", "#FFDD00", logo
		settings.PublicURL, settings.FrameOrigins = "https://hooks.example.com", []string{"https://app.example.com/"}
	})
	expect.Contains(t, fmt.Sprint(signIn(branded)), "frame-ancestors https://app.example.com]", "HttpOnly; Secure; SameSite=None; Partitioned")
	expect.Contains(t, branded.Get("/console/sign-in").Body, "Sign in · Sursa")
	expect.Contains(t, branded.Get("/console/assets/console.css").Body, "--accent: #FFDD00; --on-accent: #000")
	expect.Equal(t, branded.Get("/console/assets/logo").Body, "<svg/>")
}

func TestEveryFormLeavesAnAuditEntryInItsUsersName(t *testing.T) {
	s := openShop(t, testdb.SQLite(t))
	ana := byLink(t, s.acme, `{"user":"Ana"}`)
	for _, path := range s.changes {
		before := s.acme.Get("/v1/audit").Field("data.0.id")
		ana.open("POST "+path, validForm...)
		if latest := s.acme.Get("/v1/audit").Has("data.0.actor.type", "portal", "data.0.actor.name", "Ana", "data.0.ip", "127.0.0.1"); latest.Field("data.0.id") == before && !strings.HasSuffix(path, "/test") {
			t.Errorf("%s left no entry", path)
		}
	}
}

func TestALinkMayBeShortAndKeptFromKeys(t *testing.T) {
	s := openShop(t, testdb.SQLite(t))
	barred, brief := byLink(t, s.acme, `{"manage_keys":false}`), byLink(t, s.acme, `{"expires_in":2}`)
	barred.expect(403, "GET "+acmePages+"/keys")
	barred.expect(403, "POST "+acmePages+"/keys", validForm...)
	s.acme.Call(200, "PUT /v1/hold", `{"reason":"only-for-the-operator"}`)
	shown := barred.expect(200, "GET "+s.webhook+"/edit").text
	expect.Contains(t, shown, "Sending is on hold")
	expect.Lacks(t, shown, "/keys", "only-for-the-operator")
	testbed.Eventually(t, "the session has ended", func() bool { return !strings.Contains(brief.open("GET "+s.webhook).text, "Deliveries") })
}
