package store

import (
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func (f fixture) beat(beat Heartbeat) *Holdings {
	f.t.Helper()
	holdings, err := f.Beat(f.t.Context(), beat)
	expect.NoError(f.t, err)
	return holdings
}

func TestAPartitionChangesHandsOnlyWhenFreeAndFencesItsLastHolder(t *testing.T) {
	t.Parallel()
	database, hour := testdb.Postgres(t), Heartbeat{Lease: time.Hour}
	first, second := open(t, database), open(t, database)
	webhook := first.webhook()
	first.publish(webhook.OrgID, "wanted", 1)
	held := first.beat(hour).Fences
	expect.Equal(t, second.beat(hour), &Holdings{Share: Partitions / 2})
	first.beat(Heartbeat{Lease: time.Hour, Released: held[:3]})
	expect.Equal(t, len(second.beat(hour).Fences), 3)

	report := first.headReport(webhook)
	report.Fence = held[10]
	testdb.Exec(t, database.URL, "UPDATE nodes SET expires_at = 1")
	taken := second.beat(hour).Fences
	expect.Equal(t, len(taken), Partitions)
	_, err := first.Record(t.Context(), report)
	expect.Error(t, err, "lease")
	expect.Equal(t, first.counts("deliveries WHERE attempts = 1"), []int{0})
	expect.Equal(t, len(first.beat(hour).Fences), 0)

	report.Fence = taken[10]
	_, err = second.Record(t.Context(), report)
	expect.NoError(t, err)
}

func TestATransactionThatBeganEarlierAndCommitsLaterIsNotSkipped(t *testing.T) {
	t.Parallel()
	database := testdb.Postgres(t)
	early, late := open(t, database), open(t, database)
	webhook, other := early.webhook(), early.webhook()
	// The batch locks the first org and waits there, having begun, while the other node commits to the second.
	release := early.holdOrg(webhook.OrgID)
	spanning := publication(webhook.OrgID, "wanted", 2)
	spanning.Events[1].OrgID = other.OrgID
	var waiting errgroup.Group
	waiting.Go(func() error {
		_, err := early.Publish(t.Context(), spanning)
		return err
	})
	for late.counts("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")[0] == 0 {
		runtime.Gosched()
	}
	late.publish(other.OrgID, "wanted", 1)

	query := FeedQuery{OrgID: other.OrgID, Limit: 10}
	for _, step := range []func(){func() {}, func() { release(); expect.NoError(t, waiting.Wait()) }} {
		step()
		page, err := Read(t.Context(), late.Store, func(tx *Tx) (*FeedPage, error) { return tx.Feed(query) })
		expect.NoError(t, err)
		expect.Equal(t, len(page.Items), 1)
		query.Cursor = page.Next
	}
}

func TestANodeRewindsOnlyTheWebhooksThatItHolds(t *testing.T) {
	f, ctx := open(t, testdb.Postgres(t)), t.Context()
	webhook := f.webhook()
	f.publish(webhook.OrgID, "wanted", 1)
	report := f.headReport(webhook)
	report.Outcome.Attempt.StartedAt = time.Now().Add(48 * time.Hour)
	report.Outcome.Attempt.StatusCode, report.Outcome.Attempt.RetryAfter = 429, time.Hour
	report.Outcome.Policy = &hook.Policy{Schedule: []time.Duration{time.Minute}}
	_, err := f.Record(ctx, report)
	expect.NoError(t, errors.Join(err, f.Rewind(ctx)))
	inAnHour := fmt.Sprintf(" BETWEEN %d AND %d", micros(time.Now().Add(50*time.Minute)), micros(time.Now().Add(70*time.Minute)))
	expect.Equal(t, f.counts("queues WHERE held_until"+inAnHour, "deliveries WHERE next_attempt_at"+inAnHour), []int{0, 0})
	_, err = f.Beat(ctx, Heartbeat{Lease: time.Minute})
	expect.NoError(t, errors.Join(err, f.Rewind(ctx)))
	expect.Equal(t, f.counts("queues WHERE held_until"+inAnHour, "deliveries WHERE next_attempt_at"+inAnHour), []int{1, 1})
}
