package e2e

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestReleasedKeysAndAuditEntriesKeepTheirMeaning(t *testing.T) {
	for _, format := range []string{"format-1", "format-2"} {
		t.Run(format, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, database testdb.Database) {
				facts := restoreKept(t, filepath.Join(releasedDir, format), database)
				arauto := serve(t, database, keptFor...)
				arauto.Get("/v1/operator-keys").Has("data.*.role", "owner", "data.0.expires_at", "null", "data.0.scopes.#", "11")
				arauto.As(facts.Key).Get("/v1/whoami").Has("org_id", "1", "scopes.*", "webhooks:manage")

				var kept struct{ Data []json.RawMessage }
				text, hasAuditLog := facts.Answers["/v1/audit"]
				expect.Equal(t, hasAuditLog, format == "format-2")
				if !hasAuditLog {
					return
				}
				expect.NoError(t, json.Unmarshal(text, &kept))
				arauto.Get("/v1/audit?action=org.*&actor=from+settings&target_id=1").Has("data.*.action", "org.create")

				// The old entries outlive their org, with one more for the deletion.
				arauto.Call(204, "DELETE /v1/orgs/acme")
				arauto.Await("/v1/audit?deleted_org_id=1&limit=200", "data.#", strconv.Itoa(len(kept.Data)+1))
			})
		})
	}
}

// The kept databases have no publish-only key, and no session whose token is known. So an old release makes them here.
func TestAnOldPublishOnlyKeyAndAnOldPortalLinkKeepTheirRights(t *testing.T) {
	eachOldRelease(t, func(t *testing.T, from oldRelease) {
		database := testdb.SQLite(t)
		old := from.serve(t, database)
		link := old.NewOrg("acme").Call(201, "POST /v1/portal-links").Field("url")
		create := from.command(t, "operator-key", "create", "--publish-only", "--data-dir", database.Dir)
		key, err := create.Output()
		expect.NoError(t, err)
		old.stop()

		arauto := serve(t, database)
		arauto.Get("/v1/operator-keys").Has("data.*.role", "owner publisher")
		publisher := arauto.As(strings.TrimSpace(string(key))).With("Arauto-Org", "acme")
		publisher.Publish("a")
		publisher.Call(403, "GET /v1/webhooks")

		browser := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		_, token, _ := strings.Cut(link, "/console/portal/")
		entered := visit(t, browser, http.MethodGet, arauto.URL+"/console/portal/"+token, "", nil)
		home, err := entered.Location()
		expect.NoError(t, err)
		page := visit(t, browser, http.MethodGet, home.String(), "", entered.Cookies())
		expect.Equal(t, page.StatusCode, http.StatusOK)
	})
}
