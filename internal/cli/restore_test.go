package cli_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestTheCommandsExplainARestoreUntilItsHoldEnds(t *testing.T) {
	database := testdb.SQLite(t)
	testbed.Start(t, database).Stop()
	doctor := func() string {
		return run(t, "", "doctor", "--json", "--data-dir", database.Dir, "--master-key", testbed.MasterKey).stdout
	}
	expect.Lacks(t, doctor(), "restored")

	expect.Contains(t, run(t, "", "restore", "declare", "--data-dir", database.Dir).stdout, "marked as restored")
	expect.Contains(t, doctor(), "will start with sending on hold", hook.RestoreAdvice)

	arauto := testbed.Start(t, database)
	t.Setenv("ARAUTO_SERVER", arauto.URL)
	t.Setenv("ARAUTO_KEY", arauto.Key)
	expect.Contains(t, doctor(), "Sending is on hold", hook.RestoreAdvice)
	expect.Contains(t, run(t, "", "hold", "status").stderr, "restored from a backup", hook.RestoreAdvice)

	expect.Equal(t, run(t, "", "hold", "release").status, 0)
	expect.Lacks(t, doctor(), "restored")
}
