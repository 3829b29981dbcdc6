package store_test

import (
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/internal/testbed/testengine"
)

func beat(e *testengine.Engine, released ...store.Fence) *store.Holdings {
	e.T.Helper()
	holdings, err := e.DB.Beat(e.T.Context(), store.Heartbeat{Lease: time.Hour, Released: released})
	expect.NoError(e.T, err)
	return holdings
}

func TestAPartitionChangesHandsOnlyWhenFreeAndFencesItsLastHolder(t *testing.T) {
	t.Parallel()
	database := testdb.Postgres(t)
	first := testengine.Open(t, database)
	second := testengine.Open(t, database)
	webhook := first.NewWebhook()
	first.Publish(webhook.OrgID, testengine.Wanted, 1)

	fences := beat(first).Fences
	expect.Equal(t, beat(second), &store.Holdings{Share: store.Partitions / 2})
	beat(first, fences[:3]...)
	expect.Equal(t, len(beat(second).Fences), 3)

	// The first node's lease runs out while it has an attempt in flight.
	report := first.HeadReport(webhook, 200)
	report.Fence = fences[10]
	database.Exec(t, "UPDATE nodes SET expires_at = 1")
	taken := beat(second).Fences
	expect.Equal(t, len(taken), store.Partitions)

	_, err := first.Committer.Record(t.Context(), report)
	expect.Error(t, err, "lease")
	first.ExpectRows("deliveries WHERE attempts = 1", 0)
	expect.Equal(t, len(beat(first).Fences), 0)

	report.Fence = taken[10]
	second.Record(report)
}
