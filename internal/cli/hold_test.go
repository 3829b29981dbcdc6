package cli_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestACommandForTestModeLeavesTheHoldOnLiveOrgsAlone(t *testing.T) {
	arauto := testbed.Start(t, testdb.SQLite(t))
	t.Setenv("ARAUTO_SERVER", arauto.URL)
	t.Setenv("ARAUTO_KEY", arauto.Key)
	expect.Equal(t, run(t, "", "hold", "start", "live incident").status, 0)

	t.Setenv("ARAUTO_ENVIRONMENT", "test")
	for _, refused := range []result{run(t, "", "hold", "start", "a test run"), run(t, "", "hold", "release")} {
		expect.Equal(t, refused.status, 1)
		expect.Contains(t, refused.stderr, "covers live as well as test")
	}

	arauto.With("Arauto-Environment", "test").Call(201, "POST /v1/orgs", `{"name":"Acme","external_id":"acme"}`)
	expect.Equal(t, run(t, "", "hold", "start", "--org", "acme").status, 0)
	expect.Equal(t, run(t, "", "hold", "release", "--org", "acme").status, 0)
	arauto.Get("/v1/hold").Has("holds.*.reason", "live incident")
}
