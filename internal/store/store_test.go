package store

import (
	"context"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store/seal"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/powercut"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestMain(m *testing.M) {
	powercut.Install()
	goleak.VerifyTestMain(testdb.Around(m))
}

func optionsFor(database testdb.Database, key *seal.Key) Options {
	if database.URL != "" {
		return Options{PostgresURL: database.URL, MasterKey: key}
	}
	return Options{Path: filepath.Join(database.Dir, "db"), MasterKey: key}
}

type fixture struct {
	*Store
	t *testing.T
}

func testKey(t *testing.T) *seal.Key {
	key, err := seal.ParseKey(base64.StdEncoding.EncodeToString(make([]byte, 32)))
	expect.NoError(t, err)
	return key
}

func open(t *testing.T, database testdb.Database) fixture {
	t.Helper()
	opened, err := Open(t.Context(), optionsFor(database, testKey(t)))
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, opened.Close()) })
	return fixture{opened, t}
}

// webhook makes an org with one webhook, subscribed to the type "wanted".
func (f fixture) webhook() *hook.Webhook {
	f.t.Helper()
	org := &hook.Org{Name: "acme"}
	expect.NoError(f.t, f.Update(f.t.Context(), NoOrg, func(tx *Tx) error { return tx.CreateOrg(org) }))
	webhook := &hook.Webhook{
		OrgID: org.ID, ID: hook.NewWebhookID(), URL: "https://example.com/a-token", Patterns: hook.Patterns{"wanted"},
		Ordering: hook.Strict, Secrets: hook.Secrets{{Text: "whsec_in_the_clear"}}, Queue: hook.Queue{Status: hook.Enabled},
	}
	expect.NoError(f.t, f.Update(f.t.Context(), org.ID, func(tx *Tx) error { return tx.CreateWebhook(webhook) }))
	return webhook
}

func publication(orgID int64, eventType string, count int) Publication {
	return Publication{Events: slices.Repeat([]hook.Event{{OrgID: orgID, Type: eventType, Data: []byte("{}")}}, count)}
}

func (f fixture) publish(orgID int64, eventType string, count int) {
	f.t.Helper()
	_, err := f.Publish(f.t.Context(), publication(orgID, eventType, count))
	expect.NoError(f.t, err)
}

func (f fixture) headReport(webhook *hook.Webhook) Report {
	f.t.Helper()
	backlog, err := f.Backlog(f.t.Context(), webhook.Ref, Portion{Tasks: 1, Bytes: 8 << 20}, nil)
	expect.NoError(f.t, err)
	attempt := hook.Attempt{Number: 1, StatusCode: 200, StartedAt: time.Now()}
	return Report{Deliveries: []hook.Delivery{backlog.Tasks[0].Delivery}, Revision: backlog.Webhook.Queue.Revision, Outcome: hook.Outcome{Attempt: attempt, Policy: &hook.Policy{}}}
}

func failed(report Report) Report {
	report.Outcome.Attempt.StatusCode = 500
	return report
}

// counts returns the rows in each of the tables.
func (f fixture) counts(tables ...string) (counts []int) {
	f.t.Helper()
	for _, table := range tables {
		expect.NoError(f.t, f.View(f.t.Context(), func(tx *Tx) error { return tx.query("SELECT COUNT(*) FROM "+table, nil, onto(&counts)) }))
	}
	return counts
}

// holdOrg keeps an org's lock until release is called.
func (f fixture) holdOrg(orgID int64) (release func()) {
	held, released := make(chan struct{}), make(chan struct{})
	var holders sync.WaitGroup
	holders.Go(func() {
		_ = f.Update(context.Background(), orgID, func(*Tx) error {
			close(held)
			<-released
			return nil
		})
	})
	<-held
	return func() {
		close(released)
		holders.Wait()
	}
}

// holdWriter keeps the committer waiting on an org until release is called, so that a group gathers behind it.
func (f fixture) holdWriter(orgID int64) (release func()) {
	release = f.holdOrg(orgID)
	c := f.committers[0]
	c.mu.Lock()
	c.recordings = append(c.recordings, &recording{waiter: waiter{done: make(chan struct{})}, Report: Report{Deliveries: []hook.Delivery{{OrgID: orgID}}}})
	c.wake <- struct{}{}
	c.mu.Unlock()
	f.awaitWaiting(0)
	return release
}

func (f fixture) awaitWaiting(count int) {
	for waiting := -1; waiting != count; runtime.Gosched() {
		f.committers[0].mu.Lock()
		waiting = len(f.committers[0].publishings) + len(f.committers[0].recordings)
		f.committers[0].mu.Unlock()
	}
}

func TestOneCallersTroubleDoesNotFailItsNeighbours(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		f := open(t, database)
		for _, spare := range f.committers[1:] { // so that all fall in one group
			spare.stop()
		}
		f.committers = f.committers[:1]
		orgID := f.webhook().OrgID
		breaksSQL := publication(orgID, "wanted", 2)
		breaksSQL.Events[1].Data = nil
		cancelled, cancel := context.WithCancel(t.Context())

		release := f.holdWriter(orgID)
		codes := make([]hook.Code, 5)
		var callers sync.WaitGroup
		for i, published := range []Publication{publication(orgID, "wanted", 1), breaksSQL, publication(99, "wanted", 1), publication(orgID, "wanted", 1), publication(orgID, "wanted", 1)} {
			callers.Go(func() {
				_, err := f.Publish(map[bool]context.Context{true: cancelled, false: t.Context()}[i == 3], published)
				codes[i] = hook.CodeOf(err)
			})
		}
		f.awaitWaiting(5)
		cancel()
		f.awaitWaiting(4)
		release()
		callers.Wait()
		expect.Equal(t, codes, []hook.Code{"", hook.CodeInternal, hook.CodeNotFound, hook.CodeUnavailable, ""})
		expect.Equal(t, f.counts("events", "deliveries WHERE sequence <= 2"), []int{2, 2})
	})
}

func TestAGroupSeesWhatOthersWroteSinceTheLast(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		f, otherProcess := open(t, database), open(t, database)
		webhook := f.webhook()
		for _, writer := range []fixture{f, f, otherProcess, f} {
			writer.publish(webhook.OrgID, "wanted", 1)
		}
		expect.NoError(t, f.Update(t.Context(), webhook.OrgID, func(tx *Tx) error { return tx.exec("UPDATE queues SET last_sequence = 10") }))
		f.publish(webhook.OrgID, "wanted", 1)
		expect.Equal(t, f.counts("deliveries WHERE sequence IN (4, 11)", "queues WHERE pending = 5"), []int{2, 1})
	})
}

func TestADrainedQueueLeavesThePoll(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		f := open(t, database)
		drained, owed := f.webhook(), f.webhook()
		f.publish(drained.OrgID, "wanted", 2)
		f.publish(owed.OrgID, "wanted", 1)
		startedAt := time.Now().Add(-time.Minute)
		for range 2 {
			report := f.headReport(drained)
			report.Outcome.Attempt.StartedAt = startedAt
			_, err := f.Record(t.Context(), report)
			expect.NoError(t, err)
		}
		due, err := f.DueQueues(t.Context(), time.Now())
		expect.NoError(t, err)
		expect.Equal(t, append(f.counts("queues WHERE due_at > 0"), len(due)), []int{2, 1})
		_, err = f.ClearDrained(t.Context())
		expect.NoError(t, err)
		expect.Equal(t, f.counts("queues WHERE due_at > 0", "queues WHERE due_at > 0 AND pending = 1"), []int{1, 1})
	})
}

func TestAnOutcomeWrittenAgainCountsOnce(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		f := open(t, database)
		webhook := f.webhook()
		f.publish(webhook.OrgID, "wanted", 2)
		report := f.headReport(webhook)
		for _, report.Again = range []bool{false, true} {
			recorded, err := f.Record(t.Context(), report)
			expect.NoError(t, err)
			expect.Equal(t, recorded.Queue.Pending, 1)
		}
		expect.Equal(t, f.counts("deliveries WHERE attempts = 1"), []int{1})
	})
}

func TestAReaderOfTheFeedSkipsNothingWhileOthersPublish(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		const publishers, rounds = 8, 40
		nodes := []fixture{open(t, database), open(t, database)}
		webhook := nodes[0].webhook()
		var publishing errgroup.Group
		for i := range publishers {
			publishing.Go(func() (err error) {
				for round := 0; round < rounds && err == nil; round++ {
					_, err = nodes[i%2].Publish(t.Context(), publication(webhook.OrgID, "wanted", 1))
				}
				return err
			})
		}
		var seen []int64
		query := FeedQuery{OrgID: webhook.OrgID, Limit: 7}
		finished := make(chan error, 1)
		go func() { finished <- publishing.Wait() }()
		for done := false; !done; {
			over := len(finished) > 0
			page, err := Read(t.Context(), nodes[0].Store, func(tx *Tx) (*FeedPage, error) { return tx.Feed(query) })
			expect.NoError(t, err)
			for _, event := range page.Items {
				seen = append(seen, event.Ref)
			}
			query.Cursor, done = page.Next, over && !page.HasMore
		}
		expect.NoError(t, <-finished)

		backlog, err := nodes[0].Backlog(t.Context(), webhook.Ref, Portion{Tasks: 1000, Bytes: 8 << 20}, nil)
		expect.NoError(t, err)
		expect.Equal(t, []int{len(seen), len(backlog.Tasks)}, []int{publishers * rounds, publishers * rounds})
		for i, task := range backlog.Tasks {
			expect.Equal(t, []int64{task.Delivery.Sequence, task.Event.Ref}, []int64{int64(i + 1), seen[i]})
		}
	})
}

func TestPruningKeepsWhatIsPendingOrRecentlyChanged(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		f := open(t, database)
		webhook := f.webhook()
		f.publish(webhook.OrgID, "wanted", 3)
		f.publish(webhook.OrgID, "unwanted", sweepSize)
		_, err := f.Record(t.Context(), failed(f.headReport(webhook)))
		expect.NoError(t, err)
		horizon := time.Now().Add(time.Minute)
		recent := failed(f.headReport(webhook))
		recent.Outcome.Attempt.StartedAt = horizon
		_, err = f.Record(t.Context(), recent)
		expect.NoError(t, err)

		for from, reached := int64(-1), int64(0); reached > from; {
			from = reached
			reached, _, err = f.Prune(t.Context(), horizon, from)
			expect.NoError(t, err)
		}
		expect.Equal(t, f.counts("events", "deliveries WHERE sequence > 1", "attempts"), []int{2, 2, 1})
		_, err = Read(t.Context(), f.Store, func(tx *Tx) (*FeedPage, error) {
			return tx.Feed(FeedQuery{OrgID: webhook.OrgID, Cursor: hook.AtOnce, Limit: 1})
		})
		expect.Equal(t, hook.CodeOf(err), hook.CodeCursorExpired)
	})
}

func TestPurgingLeavesNoRowOfADeletedOrg(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		f := open(t, database)
		deleted, kept := f.webhook(), f.webhook()
		for _, webhook := range []*hook.Webhook{deleted, kept} {
			published := publication(webhook.OrgID, "wanted", sweepSize+1)
			published.Claim = &Claim{Digest: [32]byte{byte(webhook.OrgID)}, OrgID: webhook.OrgID}
			_, err := f.Publish(t.Context(), published)
			expect.NoError(t, err)
			_, err = f.Record(t.Context(), failed(f.headReport(webhook)))
			expect.NoError(t, err)
		}
		inFlight := f.headReport(deleted)
		expect.NoError(t, f.Update(t.Context(), NoOrg, func(tx *Tx) error { return tx.DeleteOrg(deleted.OrgID) }))
		_, err := f.Record(t.Context(), inFlight)
		expect.Equal(t, hook.CodeOf(err), hook.CodeNotFound)
		for more := true; more; {
			more, err = f.Purge(t.Context(), NoOrg)
			expect.NoError(t, err)
		}
		expect.Equal(t, f.counts("orgs", "webhooks", "queues", "events", "deliveries", "attempts", "idempotent_answers", "purges"),
			[]int{1, 1, 1, sweepSize + 1, sweepSize + 1, 1, 1, 0})
	})
}

func TestSQLiteSyncsEachCommitAndHoldsNoSecretInTheClear(t *testing.T) {
	database := testdb.SQLite(t)
	f := open(t, database)
	webhook := f.webhook()
	expect.NoError(t, f.Update(t.Context(), NoOrg, func(tx *Tx) error {
		const full = 2
		var synchronous int
		err := tx.query("PRAGMA synchronous", nil, into(&synchronous))
		expect.Equal(t, synchronous, full)
		return errors.Join(err, Remember(tx, &Claim{}, webhook))
	}))
	written, err := os.ReadFile(filepath.Join(database.Dir, "db-wal"))
	expect.NoError(t, err)
	expect.Contains(t, string(written), webhook.ID)
	expect.Lacks(t, string(written), "a-token", "in_the_clear")
}
