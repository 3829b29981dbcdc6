package console_test

import (
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// expectAll sends a valid form to each path and checks the status. An error page must show none of the shop's data.
func (b *browser) expectAll(status int, method string, paths ...string) {
	b.t.Helper()
	for _, path := range paths {
		shown := b.expect(status, method+" "+path, validForm()...)
		if status != http.StatusOK {
			expect.Lacks(b.t, shown.text, payload, keyName)
		}
	}
}

func TestASessionSeesAndChangesOnlyWhatItMay(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		s := openShop(t, database)
		other := s.arauto.NewOrg("other")
		before := s.state()

		t.Run("a read-only link", func(t *testing.T) {
			reader := signInByLink(t, s.acme, `{"read_only":true}`)
			reader.expectAll(200, "GET", s.readerPages()...)
			reader.expectAll(403, "GET", s.managerPages()...)
			reader.expectAll(403, "POST", s.managerForms()...)
			expect.Lacks(t, reader.read(s.webhook), "/pause", "/delete", "/rotate")
		})

		t.Run("another org", func(t *testing.T) {
			stranger := signInAsStranger(t, other)
			stranger.expectAll(404, "GET", s.readerPages()...)
			stranger.expectAll(404, "GET", s.managerPages()...)
			stranger.expectAll(404, "POST", s.managerForms()...)

			// Acme's ids are not found under the other org's path either.
			underOther := func(path string) string { return strings.Replace(path, "/orgs/1/", "/orgs/2/", 1) }
			stranger.expectAll(404, "GET", underOther(s.webhook), underOther(s.delivery), underOther(s.event))
			for _, form := range s.managerForms() {
				hasID := strings.Count(form, "/") > 4 && !strings.HasSuffix(form, "/jobs/new")
				if hasID {
					stranger.expectAll(404, "POST", underOther(form))
				}
			}
			expect.Lacks(t, stranger.read("/console/search?q="+path.Base(s.event)), acmePages)
		})

		t.Run("a link that the operator made is not the operator", func(t *testing.T) {
			customer := signInAsStranger(t, other)
			customer.expectAll(403, "GET",
				"/console/orgs",
				"/console/catalog/edit",
				"/console/backlog",
				"/console/rejected",
				"/console/rejected/1",
				"/console/orgs/2/settings",
				"/console/orgs/2/publish",
			)
			customer.expectAll(403, "POST",
				"/console/catalog/edit",
				"/console/catalog/delete?type=a",
				"/console/orgs",
				"/console/hold",
				"/console/release",
				"/console/rejected/1/retry",
				"/console/rejected/1/delete",
				"/console/orgs/2/settings",
				"/console/orgs/2/delete",
				"/console/orgs/2/portal-link",
				"/console/orgs/2/publish",
				"/console/orgs/2/hold",
				"/console/orgs/2/release",
			)
		})

		t.Run("no session", func(t *testing.T) {
			nobody := newBrowser(t, s.arauto.URL)
			for _, form := range s.managerForms() {
				expect.Contains(t, nobody.expect(403, "POST "+form, validForm()...).text, keyInput, "Nothing was saved")
			}
		})

		t.Run("a form from another site", func(t *testing.T) {
			manager := signInByLink(t, s.acme, "")
			manager.header.Set("Sec-Fetch-Site", "cross-site")
			manager.expectAll(403, "POST", s.managerForms()...)
		})

		t.Run("a form with another session's token", func(t *testing.T) {
			manager := signInByLink(t, s.acme, "")
			othersToken := signInByLink(t, other, "").csrf
			for _, form := range s.managerForms() {
				manager.csrf = othersToken
				manager.expectAll(403, "POST", form)
			}
		})

		expect.Equal(t, s.state(), before)

		t.Run("a key that may not read events", func(t *testing.T) {
			member := signInByKey(t, s.acme.NewKey("member", "webhooks:read"))
			expect.Lacks(t, member.read(s.delivery), payload)
			expect.Lacks(t, member.read(s.delivery+"/attempts/1"), payload, "/events/")
			expect.Lacks(t, member.read(acmePages+"/search?q=only-some"), payload, "/events/")
			member.expectAll(403, "GET", acmePages+"/events", s.event)
			member.expectAll(403, "GET", s.delivery+"/attempts/1/body", s.delivery+"/attempts/1/curl")
		})

		// The same requests succeed here, which proves that each error above came from a missing right.
		t.Run("a manager", func(t *testing.T) {
			manager := signInByLink(t, s.acme, "")
			expect.Contains(t, manager.read(s.delivery), payload)
			manager.expectAll(200, "GET", s.readerPages()...)
			manager.expectAll(200, "GET", s.managerPages()...)

			manager.header.Set("Accept-Language", "pt-BR,pt;q=0.9")
			expect.Contains(t, manager.read(s.webhook), `lang="pt-BR" data`, "Entregas")
			manager.expectAll(200, "POST", s.managerForms()...)
		})
	})
}

// signInAsStranger signs in to the second org, with a browser that sends that org's cookies to every page.
// A real browser would keep them from other orgs' pages, but the server must not rely on that.
func signInAsStranger(t *testing.T, other *testbed.Caller) *browser {
	stranger := signInByLink(t, other, "")
	ownPages, err := url.Parse(other.URL + "/console/orgs/2/")
	expect.NoError(t, err)
	for _, cookie := range stranger.client.Jar.Cookies(ownPages) {
		stranger.header.Add("Cookie", cookie.String())
	}
	return stranger
}

func TestEveryFormLeavesAnAuditEntryInItsUsersName(t *testing.T) {
	t.Parallel()
	s := openShop(t, testdb.SQLite(t))
	ana := signInByLink(t, s.acme, `{"user":"Ana"}`)

	for _, form := range s.managerForms() {
		previousID := s.acme.Get("/v1/audit").Field("data.0.id")
		ana.open("POST "+form, validForm()...)

		audit := s.acme.Get("/v1/audit")
		audit.Has("data.0.actor.type", "portal", "data.0.actor.name", "Ana", "data.0.ip", "127.0.0.1")
		changesNothing := strings.HasSuffix(form, "/test")
		if audit.Field("data.0.id") == previousID && !changesNothing {
			t.Errorf("%s left no audit entry", form)
		}
	}
}

func TestALinkMayBeKeptFromKeysAndNeverShowsAHoldsReason(t *testing.T) {
	t.Parallel()
	s := openShop(t, testdb.SQLite(t))
	b := signInByLink(t, s.acme, `{"manage_keys":false}`)
	b.expect(403, "GET "+acmePages+"/keys")
	b.expect(403, "POST "+acmePages+"/keys", validForm()...)

	s.acme.Call(200, "PUT /v1/hold", `{"reason":"only-for-the-operator"}`)
	shown := b.read(s.webhook + "/edit")
	expect.Contains(t, shown, "Sending is on hold")
	expect.Lacks(t, shown, "/keys", "only-for-the-operator")
}
