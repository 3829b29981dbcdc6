package console_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/marked"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

const hiddenPayload = "Hidden: needs the payloads permission."

// signInWithScopes signs in with a new operator key that is named "tester". The scopes are separated by spaces.
func signInWithScopes(t *testing.T, arauto *testbed.Server, scopes string) *browser {
	body := fmt.Sprintf(`{"name":"tester","scopes":["%s"]}`, strings.ReplaceAll(scopes, " ", `","`))
	return signInAsOperator(t, arauto.URL, arauto.Call(201, "POST /v1/operator-keys", body).Field("key"))
}

var (
	linkAddress = regexp.MustCompile(`<a [^>]*href="(/console/[^"#]*)`)
	formAddress = regexp.MustCompile(`method="post" action="([^"]*)"`)
	// idOrQuery matches the parts in which two addresses of the same route differ.
	idOrQuery = regexp.MustCompile(`/[^/]*[\dA-Z][^/]*|\?.*`)
)

func TestNoPageOffersALinkOrAFormThatItsVisitorMayNotUse(t *testing.T) {
	if testing.Short() {
		t.Skip("following every link takes several seconds")
	}
	t.Parallel()

	cases := []string{
		"read", "payloads", "audit", "staff", "catalog",
		"read retry", "read payloads", "read publish", "read catalog", "read portal",
		"read manage", "read incident", "read erase", "read audit", "read staff",
	}
	for _, scopes := range cases {
		t.Run(scopes, func(t *testing.T) {
			database := testdb.SQLite(t)
			arauto := testbed.Start(t, database, marked.Settings)
			data := marked.Seed(t, arauto, database, "acme")
			data.NewDelivery(true)
			data.Org.Call(200, "PUT /v1/hold", `{"reason":"a test"}`)

			// The form for the ticked deliveries needs a different scope for each of its buttons.
			bulkAction := "replay"
			if strings.Contains(scopes, "incident") {
				bulkAction = "cancel"
			}

			b := signInWithScopes(t, arauto, scopes)
			for _, form := range b.followEveryLink("/console/") {
				if strings.HasSuffix(form, "/sign-out") {
					continue
				}
				// The form is almost empty, so it may be invalid. It must not be forbidden.
				if b.open("POST "+form, "act", bulkAction).status == http.StatusForbidden {
					t.Errorf("a page offers the form %s, which is forbidden", form)
				}
			}
		})
	}
}

// followEveryLink opens every page that the links lead to, and fails on a page that is forbidden.
// It returns one address for each route that the pages' forms post to.
func (b *browser) followEveryLink(start string) []string {
	const maxPagesOfRoute = 10

	var forms []string
	pagesOfRoute := map[string]int{}
	isSeen := map[string]bool{}
	for queue := []string{start}; len(queue) > 0; queue = queue[1:] {
		shown := b.open("GET " + queue[0])
		if shown.status == http.StatusForbidden {
			b.t.Errorf("a page links to %s, which is forbidden", queue[0])
		}

		for _, match := range linkAddress.FindAllStringSubmatch(shown.text, -1) {
			address, _, _ := strings.Cut(match[1], "?")
			route := idOrQuery.ReplaceAllString(address, "/*")
			if !isSeen[address] && pagesOfRoute[route] < maxPagesOfRoute {
				isSeen[address] = true
				pagesOfRoute[route]++
				queue = append(queue, address)
			}
		}
		for _, match := range formAddress.FindAllStringSubmatch(shown.text, -1) {
			route := "POST " + idOrQuery.ReplaceAllString(match[1], "/*")
			if !isSeen[route] {
				isSeen[route] = true
				forms = append(forms, match[1])
			}
		}
	}
	return forms
}

func TestSupportFindsAFailedEventAndSendsItAgainWithoutSeeingItsPayload(t *testing.T) {
	t.Parallel()
	database := testdb.SQLite(t)
	arauto := testbed.Start(t, database, marked.Settings)
	data := marked.Seed(t, arauto, database, "acme")
	failed := data.Failed[0]
	key := arauto.Call(201, "POST /v1/operator-keys", `{"name":"Help desk","role":"support"}`).Field("key")
	b := signInAsOperator(t, arauto.URL, key)

	event := acmePages + "/events/" + failed.EventID
	for _, text := range []string{failed.EventID, "ord_1", "order.failed"} {
		expect.Contains(t, b.read(acmePages+"/search?q="+text), event, "Operator key: Help desk", "<code>support</code>")
	}
	byText := b.read(acmePages + "/search?q=marker")
	expect.Contains(t, byText, "The events' data was not searched")
	expect.Lacks(t, byText, event, "Nothing was found")
	expect.Contains(t, b.expect(403, "GET "+acmePages+"/events?text=marker").text, "The events' data was not searched")

	webhook := acmePages + "/webhooks/" + failed.WebhookID
	delivery := webhook + "/deliveries/" + failed.ID
	for _, path := range []string{event, delivery, delivery + "/attempts/1", "/console/rejected/" + data.RejectedID} {
		shown := b.read(path)
		expect.Contains(t, shown, hiddenPayload)
		expect.Lacks(t, shown, "was erased", "Only its status is kept", "data-copy=")
	}
	expect.Contains(t, b.read(webhook), "The rest of the URL is hidden")
	expect.Contains(t, b.expect(200, "POST "+webhook+"/test").text, "HTTP 500", hiddenPayload)

	expect.Contains(t, b.read(delivery), "HTTP 500", delivery+"/redeliver")
	b.expect(200, "POST "+delivery+"/redeliver")
	data.Org.Get("/v1/audit?action=delivery.redeliver").Has("data.0.actor.name", "Help desk")
}

func TestAnOwnerCreatesAndRevokesOperatorKeys(t *testing.T) {
	t.Parallel()
	arauto := testbed.Start(t, testdb.SQLite(t))
	b := signInAsOperator(t, arauto.URL, arauto.Key)
	const create = "POST /console/operator-keys"

	own := arauto.Get("/v1/operator-keys").Field("data.0.id")
	expect.Contains(t, b.expect(409, create+"/"+own+"/revoke").text, "This would remove the last owner")

	invalid := map[string][]string{
		"Choose a time in the future": {"role", "viewer", "expires_at", "2001-01-01T00:00"},
		"tick no scopes":              {"role", "admin", "scopes", "read"},
		"tick at least one":           {"role", "-"},
	}
	for message, fields := range invalid {
		expect.Contains(t, b.expect(422, create, append(fields, "key_name", "CI")...).text, message)
	}

	shown := b.expect(200, create, "key_name", "CI", "role", "-", "scopes", "read", "scopes", "staff",
		"expires_at", "2090-01-02T03:04")
	key := shown.find(t, `<code id="secret">([^<]+)`)
	expect.Contains(t, shown.text, "2090-01-02 03:04:00 UTC", "Not used yet")
	expect.Lacks(t, b.read("/console/operator-keys"), key)

	// The new key is offered only what it may grant, and cannot make a key that outlasts it.
	weaker := signInAsOperator(t, arauto.URL, key)
	form := weaker.read("/console/operator-keys")
	expect.Contains(t, form, `value="viewer"`, `value="read"`)
	expect.Lacks(t, form, `value="admin"`, `value="payloads"`)
	expect.Contains(t, weaker.expect(400, create, "key_name", "x", "role", "viewer").text, "no later than its expiry")

	b.expect(200, create+"/"+arauto.Get("/v1/operator-keys").Field("data.1.id")+"/revoke")
	expect.Equal(t, weaker.open("GET /console/operator-keys").path, "/console/sign-in")
}

func TestAnOrgsKeyMayExpire(t *testing.T) {
	t.Parallel()
	s := openShop(t, testdb.SQLite(t))
	b := signInByLink(t, s.acme, "")

	shown := b.expect(200, "POST "+acmePages+"/keys", validForm("expires_at", "2090-01-02T03:04")...)
	expect.Contains(t, shown.text, "2090-01-02 03:04:00 UTC", "Not used yet", "Never")
	expect.Lacks(t, shown.text, `value="publish"`)
}

func TestOffboardingFirstListsWhatItWillEnd(t *testing.T) {
	t.Parallel()
	database := testdb.SQLite(t)
	arauto := testbed.Start(t, database)
	staffID := marked.InsertStaffMember(t, database)
	keyID := arauto.Call(201, "POST /v1/operator-keys", `{"name":"Made by Ana","role":"viewer"}`).Field("id")
	keptID := arauto.NewOrg("acme").Call(201, "POST /v1/keys", `{"name":"A customer key","role":"admin","scopes":["`+string(hook.ScopeManage)+`"]}`).Field("id")
	database.Exec(t, "UPDATE api_keys SET actor_id = $1 WHERE id = $2", keyID, keptID)
	database.Exec(t, fmt.Sprintf("UPDATE api_keys SET actor_type = 'staff', actor_id = '%s' WHERE id = '%s'", staffID, keyID))
	b := signInAsOperator(t, arauto.URL, arauto.Key)
	member := "/console/staff/" + staffID

	expect.Contains(t, b.read("/console/staff"), member+"/offboard")
	expect.Contains(t, b.read(member+"/offboard"), "Made by Ana", "Nothing has changed yet", "Keys that keep working", "A customer key")
	arauto.Call(200, "GET /v1/operator-keys/"+keyID, "")

	expect.Contains(t, b.expect(200, "POST "+member+"/offboard").text, "Keys revoked: 1.", "Off-boarded", member+"/restore")
	arauto.Call(404, "GET /v1/operator-keys/"+keyID, "")

	expect.Lacks(t, b.expect(200, "POST "+member+"/restore").text, "Off-boarded")
}

func TestTheAuditPageFiltersAndShowsReadsAndDeletedOrgs(t *testing.T) {
	t.Parallel()
	s := openShop(t, testdb.SQLite(t))
	reader := signInWithScopes(t, s.arauto, "read payloads")
	reader.read(s.event)
	reader.read(acmePages + "/search?q=private-words")
	b := signInAsOperator(t, s.arauto.URL, s.arauto.Key)

	reads := b.read("/console/audit?actor=tester&change=payload.*")
	expect.Contains(t, reads, "Saw the payload or a response of:", s.event, "Searched the text of payloads in:")
	expect.Lacks(t, reads, "private-words", ">webhook.create<", ">session.")
	expect.Lacks(t, b.read("/console/audit?actor=nobody"), "<tbody>")
	expect.Contains(t, b.expect(400, "GET /console/audit?change=a+b").text, "Type an action")

	s.arauto.Call(204, "DELETE /v1/orgs/acme", "")
	deleted := b.read("/console/audit?deleted_org=1")
	expect.Contains(t, deleted, "Deleted organisation 1", ">webhook.create<", ">payload.read<")
	expect.Lacks(t, deleted, acmePages+"/")
}
