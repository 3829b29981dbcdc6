package api_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// The command line's tests cover a successful login and logout.
func TestOnlyLoginAndLogoutNeedNoKey(t *testing.T) {
	t.Parallel()
	arauto := startServer(t, testdb.SQLite(t))

	var public []string
	for _, documentPath := range []string{"/openapi.json", "/api/v1/openapi.json"} {
		for path, operations := range readDocument(t, arauto, documentPath).Paths {
			for method, found := range operations {
				if found.isPublic() {
					public = append(public, method+" "+path)
				}
			}
		}
	}
	slices.Sort(public)
	expect.Equal(t, public, []string{"post /v1/login", "post /v1/logout"})

	stranger := arauto.As("")
	stranger.Call(401, "POST /v1/login", `{"code":"a","verifier":"b"}`).Has("code", "unauthenticated")
	stranger.Call(204, "POST /v1/logout", `{"token":"arauto_staff_unknown"}`)
	stranger.Call(422, "POST /v1/logout", `{"token":"`+arauto.Key+`"}`).Has("field", "token")
	for _, route := range []string{"POST /v1/login", "POST /v1/logout"} {
		stranger.Call(400, route, "{")
		stranger.Call(422, route, `{"unknown":1}`)
		expect.Contains(t, stranger.Call(413, route, strings.Repeat(" ", 5000)).Body, "4 KiB")
	}
}
