package e2e

import (
	"os"
	"os/exec"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// ARAUTO_TEST_SCREENSHOTS names a directory to keep a picture of each page in.
func TestTheConsoleInChromium(t *testing.T) {
	t.Parallel()
	requireNodePackages(t)
	browser := expect.Program(t, "chromium", "chromium-browser", "google-chrome")
	arauto := serve(t, testdb.SQLite(t))
	arauto.NewOrg("acme")
	walk := exec.CommandContext(t.Context(), "node", "testdata/node/console.js")
	walk.Env = append(os.Environ(), "CHROMIUM="+browser, "SERVER="+arauto.URL, "KEY="+arauto.Key, "SHOTS="+os.Getenv("ARAUTO_TEST_SCREENSHOTS"))
	if output, err := walk.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
