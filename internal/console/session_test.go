package console_test

import (
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestAPortalsTokenDoesNotSignInAsTheKeyThatMadeIt(t *testing.T) {
	t.Parallel()
	arauto := testbed.Start(t, testdb.SQLite(t))
	arauto.NewOrg("acme")
	token := arauto.Call(200, "POST /api/v1/auth/app-portal-access/acme").Field("token")

	b := newBrowser(t, arauto.URL)
	b.expect(403, "POST /console/sign-in", "key", token)
	expect.Equal(t, b.expect(200, "GET /console/").path, "/console/sign-in")
}

func TestALinkWorksOnceAndASessionEndsWithItsKey(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := testbed.Start(t, database)
		acme := arauto.NewOrg("acme")
		admin := acme.NewKey("admin", "webhooks:manage")
		link := newPortalLink(admin, "")
		byLink := newBrowser(t, arauto.URL)
		byKey := signInByKey(t, admin)

		byLink.expect(200, "HEAD "+link)
		expect.Equal(t, byLink.expect(200, "GET "+link).path, acmePages+"/webhooks")
		expect.Contains(t, newBrowser(t, arauto.URL).expect(410, "GET "+link).text, "has been used")

		// The session works on a second node. The browser sends its cookies there, because cookies ignore the port.
		if database.URL != "" {
			byLink.server = testbed.Start(t, database).URL
			expect.Equal(t, byLink.expect(200, "GET /console/").path, acmePages+"/webhooks")
		}

		unusedLink := newPortalLink(admin, "")
		acme.Call(204, "DELETE /v1/keys/"+acme.Get("/v1/keys").Field("data.0.id"))
		expect.Equal(t, byKey.expect(200, "GET "+acmePages+"/webhooks").path, "/console/sign-in")
		ended := byLink.expect(403, "GET "+acmePages+"/webhooks").text
		expect.Contains(t, ended, "This session has ended", "reload the product")
		expect.Lacks(t, ended, keyInput)
		byLink.expect(410, "GET "+unusedLink)
		byLink.expect(403, "POST /console/sign-in", "key", admin.Key)
	})
}

func TestALinksSessionExpires(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits two seconds for a session to expire")
	}
	t.Parallel()
	s := openShop(t, testdb.SQLite(t))
	b := signInByLink(t, s.acme, `{"expires_in":2}`)
	testbed.Eventually(t, "the session has ended", func() bool {
		return !strings.Contains(b.open("GET "+s.webhook).text, "Deliveries")
	})
}

const (
	asCustomerNotice = "You are here as this customer"
	keyInput         = `<input id="key"`
)

func TestEachPortalLinkKeepsItsOwnRightsInOneBrowser(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		acme := testbed.Start(t, database).NewOrg("acme")
		b := newBrowser(t, acme.URL)
		openTab := func(options string) string {
			return path.Dir(b.expect(200, "GET "+newPortalLink(acme, options)).address)
		}
		reader := openTab(`{"read_only":true}`)
		manager := openTab("")
		managersToken := b.csrf
		for range 20 {
			openTab(`{"read_only":true}`)
		}

		b.expect(403, "GET "+reader+"/new-webhook")
		b.csrf = managersToken
		b.expect(200, "POST "+manager+"/keys", validForm()...)

		t.Run("links add no cookies", func(t *testing.T) {
			address, err := url.Parse(acme.URL + manager + "/")
			expect.NoError(t, err)
			expect.Equal(t, len(b.client.Jar.Cookies(address)), 3)
		})

		t.Run("an address opens nothing in another browser", func(t *testing.T) {
			other := signInByLink(t, acme, `{"read_only":true}`)
			expect.Contains(t, other.expect(403, "GET "+manager+"/keys").text, "has another session")
			expect.Lacks(t, newBrowser(t, acme.URL).expect(403, "GET "+manager+"/keys").text, "has another session")
		})

		t.Run("a sign-out closes the other tabs too", func(t *testing.T) {
			expect.Lacks(t, b.expect(200, "POST "+manager+"/sign-out").text, keyInput)
			b.expect(403, "GET "+reader+"/webhooks")
		})
	})
}

func TestAPortalLinkCanLeadToAWebhook(t *testing.T) {
	t.Parallel()
	s := openShop(t, testdb.SQLite(t))
	for query, want := range map[string]string{path.Base(s.webhook): s.webhook, "..": acmePages + "/webhooks"} {
		shown := newBrowser(t, s.acme.URL).expect(200, "GET "+newPortalLink(s.acme, "")+"?webhook_id="+query)
		expect.Equal(t, shown.path, want)
	}
}

func TestAFormWithNoSessionShowsWhatWasTypedButNoSecret(t *testing.T) {
	t.Parallel()
	b := newBrowser(t, testbed.Start(t, testdb.SQLite(t)).URL)
	form := []string{"description", "my long text", "headers", "X-Token: my-token", "oauth2_client_secret", "my-secret"}

	shown := b.expect(403, "POST "+acmePages+"/new-webhook", form...).text
	expect.Contains(t, shown, "my long text")
	expect.Lacks(t, shown, "my-token", "my-secret")

	b.header.Set("Sec-Fetch-Site", "cross-site")
	expect.Lacks(t, b.expect(403, "POST "+acmePages+"/new-webhook", form...).text, "my long text")
}

func TestAnOperatorWhoOpensAPortalLinkIsToldAndCanGoBack(t *testing.T) {
	t.Parallel()
	arauto := testbed.Start(t, testdb.SQLite(t))
	acme := arauto.NewOrg("acme")
	b := signInByKey(t, arauto.Caller)
	b.expect(200, "POST "+acmePages+"/settings", "org_name", "Acme", "external_id", "acme", "requests_per_minute", "5")
	operatorsToken := b.csrf

	asCustomer := b.expect(200, "GET "+newPortalLink(acme, ""))
	expect.Contains(t, asCustomer.text, asCustomerNotice)
	tab := path.Dir(asCustomer.address)

	// The operator's own form still works, but not in the customer's session.
	b.csrf = operatorsToken
	expect.Lacks(t, b.expect(200, "POST "+acmePages+"/alerts", "locale", "en").text, asCustomerNotice)
	expect.Contains(t, b.expect(403, "POST "+tab+"/alerts").text, "before your latest sign-in")

	// Signing out works at the rate limit. These requests reach the limit even if a new minute starts among them.
	for range 12 {
		b.open("GET " + tab + "/events")
	}
	expect.Lacks(t, b.expect(200, "POST "+tab+"/sign-out").text, asCustomerNotice)
	expect.Contains(t, b.read(acmePages+"/settings"), `name="requests_per_minute" value="5"`)
}

func TestALinkIntoOneOrgLeavesTheOperatorTheOperatorInAnother(t *testing.T) {
	t.Parallel()
	arauto := testbed.Start(t, testdb.SQLite(t))
	acme := arauto.NewOrg("acme")
	other := arauto.NewOrg("other")

	b := signInByLink(t, acme, "")
	b.expect(200, "GET /console/sign-in")
	b.expect(200, "POST /console/sign-in", "key", arauto.Key)
	b.expect(200, "GET "+newPortalLink(other, ""))
	expect.Lacks(t, b.read(acmePages+"/settings"), asCustomerNotice)
}

func TestPagesCountTowardTheRateLimit(t *testing.T) {
	t.Parallel()
	s := openShop(t, testdb.SQLite(t))
	b := signInByLink(t, s.acme, "")
	s.arauto.Call(200, "PATCH /v1/orgs/acme", `{"api_requests_per_minute":1}`)

	// A new minute may start after the first request, so two are sent.
	b.open("GET " + s.webhook)
	b.open("GET " + s.webhook)
	b.expect(429, "GET "+s.webhook)
}

func TestTheSecondOfTwoEditsIsRejectedAndAFormSentTwiceActsOnce(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		s := openShop(t, database)
		s.arauto.Call(200, "PUT /v1/event-types/a", "{}")

		for _, test := range []struct{ name, path, field string }{
			{"a webhook", s.webhook + "/edit", "description"},
			{"an org", acmePages + "/settings", "org_name"},
			{"the recipients of alerts", acmePages + "/alerts", "admin_emails"},
			{"an event type", "/console/catalog/edit?type=a", "description"},
		} {
			t.Run(test.name, func(t *testing.T) {
				b := signInByKey(t, s.arauto.Caller)
				version := b.expect(200, "GET "+test.path).find(t, `name="version" value="(\w+)"`)
				formWith := func(value string) []string {
					return validForm(test.field, value, "external_id", "acme", "version", version)
				}

				b.once = "first tab"
				for range 2 {
					b.expect(200, "POST "+test.path, formWith("first@example.com")...)
				}

				b.once = "second tab"
				rejected := b.expect(412, "POST "+test.path, formWith("second@example.com")...)
				expect.Contains(t, rejected.text, "Someone changed this", "second@example.com")
				expect.Contains(t, b.read(test.path), "first@example.com")
			})
		}

		t.Run("a redelivery", func(t *testing.T) {
			b := signInByKey(t, s.arauto.Caller)
			b.once = "one tab"
			for range 2 {
				b.expect(200, "POST "+s.delivery+"/redeliver")
			}
			s.acme.Get("/v1/audit?action=delivery.redeliver").Has("data.#", "1")
		})
	})
}
