// Package marked fills a server with data in which everything sensitive has a marker.
// A test shows the data to each role, through routes, commands or pages, and looks for the markers in the output.
package marked

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// These are the markers. They have only letters, so that no escaping changes them.
const (
	// Payload is in the data of every event.
	Payload = "PayloadMarker"
	// Response is in the body and in a header of every receiver's response.
	Response = "ResponseMarker"
	// Rejected is in the body, the headers and the reason of every message from a source that Arauto rejected.
	Rejected = "RejectedMarker"
	// URLToken is in the path and the query of every webhook's URL, and of its token server's URL.
	URLToken = "URLTokenMarker"
	// HeaderValue is the value of a webhook's own header.
	HeaderValue = "HeaderValueMarker"
)

// Role is a built-in role, or a single scope.
type Role struct {
	Name   string
	Scopes []string
	// IsBuiltIn is false for a single scope.
	IsBuiltIn bool
}

// Roles returns every built-in role and every single scope.
// The scopes are written out here, so that a test does not take its expectations from the code that it checks.
func Roles() []Role {
	admin := strings.Fields("read retry payloads publish catalog portal manage incident erase audit")
	owner := append(slices.Clone(admin), "staff")

	roles := []Role{
		{Name: "viewer", Scopes: []string{"read"}, IsBuiltIn: true},
		{Name: "support", Scopes: []string{"read", "retry"}, IsBuiltIn: true},
		{Name: "admin", Scopes: admin, IsBuiltIn: true},
		{Name: "owner", Scopes: owner, IsBuiltIn: true},
		{Name: "publisher", Scopes: []string{"publish"}, IsBuiltIn: true},
	}
	for _, scope := range owner {
		roles = append(roles, Role{Name: "only " + scope, Scopes: []string{scope}})
	}
	return roles
}

// Has reports whether the role has a scope.
func (r Role) Has(scope string) bool { return slices.Contains(r.Scopes, scope) }

// NewKey makes an operator key that has the role, and returns the key's text.
func (r Role) NewKey(arauto *testbed.Server) string {
	grant := fmt.Sprintf(`"scopes":[%q]`, r.Scopes[0])
	if r.IsBuiltIn {
		grant = fmt.Sprintf(`"role":%q`, r.Name)
	}
	return arauto.Call(201, "POST /v1/operator-keys", fmt.Sprintf(`{"name":%q,%s}`, r.Name, grant)).Field("key")
}

// Leaks returns the markers in a text that the role must not see.
func (r Role) Leaks(text string) []string {
	var forbidden []string
	if !r.Has("payloads") {
		forbidden = append(forbidden, Payload, Response, Rejected)
	}
	if !r.Has("manage") {
		forbidden = append(forbidden, URLToken, HeaderValue)
	}
	return slices.DeleteFunc(forbidden, func(marker string) bool { return !strings.Contains(text, marker) })
}

// NeedsAudit reports whether a text has a marker that staff may see only after a payload.read entry.
func NeedsAudit(text string) bool {
	return strings.Contains(text, Payload) || strings.Contains(text, Response) || strings.Contains(text, Rejected)
}

// TakeReads returns the actor's name of each payload.read entry, and deletes the entries.
// Without the deletion, a repeat of the read within five minutes would make no entry.
func TakeReads(t *testing.T, database testdb.Database) []string {
	t.Helper()
	actors := database.Query(t, "SELECT actor_name FROM audit WHERE action = 'payload.read'")
	if len(actors) > 0 {
		database.Exec(t, "DELETE FROM audit WHERE action = 'payload.read'")
	}
	return actors
}
