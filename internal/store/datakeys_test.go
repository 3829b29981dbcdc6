package store_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/internal/testbed/testengine"
)

func TestTheFirstStartAfterAnUpgradeDoesNotDeadlockWithAWriter(t *testing.T) {
	e := testengine.Open(t, testdb.Postgres(t))
	firstOrgID := e.NewWebhook().OrgID
	secondOrgID := e.NewWebhook().OrgID
	// An upgrade leaves the orgs without keys. PostgreSQL now finds the second org's row before the first org's.
	const removeKey = "UPDATE org_counters SET data_key_id = 0 WHERE org_id = $1"
	e.Database.Exec(t, removeKey, secondOrgID)
	e.Database.Exec(t, removeKey, firstOrgID)

	// A writer that needs both orgs has come as far as the first when a node starts.
	unlock := e.LockOrg(firstOrgID)
	defer unlock()
	options := testengine.StoreOptions(t, e.Database)
	started := make(chan error, 1)
	go func() {
		opened, err := store.Open(t.Context(), options)
		if err != nil {
			started <- err
			return
		}
		started <- opened.Close()
	}()
	testbed.Eventually(t, "the starting node waits for the first org", func() bool {
		return e.Count("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") > 0
	})

	// The writer can finish only if the starting node has left the second org free. Otherwise this statement fails.
	e.Database.Exec(t, "SELECT org_id FROM org_counters WHERE org_id = $1 FOR UPDATE NOWAIT", secondOrgID)
	unlock()
	expect.NoError(t, <-started)
	e.ExpectRows("org_counters WHERE data_key_id = 0", 0)
}
