package e2e

import (
	"os/exec"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestSvixsOlderNpmClientListsAnEndpointsAttempts(t *testing.T) {
	t.Parallel()
	requireNodePackages(t)
	arauto, receiver := serveForSvix(t, testdb.SQLite(t)), testbed.NewReceiver(t)
	script := launch(t, exec.CommandContext(t.Context(), "node", "testdata/node/svix-1.24.js", arauto.URL, testbed.OperatorKey, receiver.URL))
	expect.Equal(t, script.wait(), 0)
	expect.Contains(t, script.stdout.String(), "passed")
}
