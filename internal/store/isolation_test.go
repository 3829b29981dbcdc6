package store

import (
	"sync"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestAQuietOrgDoesNotWaitForTheCommitOfAnIsolatedOne(t *testing.T) {
	f := open(t, testdb.Postgres(t))
	flooding, quiet := f.webhook().OrgID, f.webhook().OrgID
	expect.Equal(t, f.committerFor(flooding) == f.committerFor(quiet), true)

	f.Isolate(flooding, time.Hour)
	var flood sync.WaitGroup
	defer flood.Wait()
	release := sync.OnceFunc(f.holdOrg(flooding))
	defer release()
	flood.Go(func() { f.publish(flooding, "wanted", 1000) })
	for waiting := 0; waiting == 0; {
		expect.NoError(t, f.View(t.Context(), func(tx *Tx) error {
			return tx.query("SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'", nil, into(&waiting))
		}))
	}
	f.publish(quiet, "wanted", 50)
	expect.Equal(t, f.counts("events"), []int{50})
	release()
	flood.Wait()
	expect.Equal(t, f.counts("events"), []int{1050})
}
