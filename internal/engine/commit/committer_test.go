package commit_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/arauto-webhooks/arauto/internal/engine/commit"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/internal/testbed/testengine"
)

const wanted = testengine.Wanted

func TestMain(m *testing.M) { goleak.VerifyTestMain(testdb.Around(m)) }

func readFeed(e *testengine.Engine, orgID int64, query store.FeedQuery) *store.FeedPage {
	return testengine.Read(e, func(tx *store.Tx) (*store.FeedPage, error) { return tx.For(orgID).Events().Feed(query) })
}

func awaitLockWait(t *testing.T, e *testengine.Engine) {
	testbed.Eventually(t, "a transaction waits for a lock", func() bool {
		return e.Count("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") > 0
	})
}

func TestOneCallersTroubleDoesNotFailItsNeighbours(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		e.Committer.KeepOneWriter()
		orgID := e.NewWebhook().OrgID
		breaksSQL := testengine.Publication(orgID, wanted, 2)
		breaksSQL.Events[1].Type = "bad"
		e.Database.Exec(t, "ALTER TABLE events ADD COLUMN guard BIGINT CHECK (type <> 'bad')")
		leaving, leave := context.WithCancel(t.Context())
		defer leave()

		cases := []struct {
			name        string
			ctx         context.Context
			publication commit.Publication
			want        hook.Code
		}{
			{"the first good one", t.Context(), testengine.Publication(orgID, wanted, 1), ""},
			{"one that the database rejects", t.Context(), breaksSQL, hook.CodeInternal},
			{"one for no org", t.Context(), testengine.Publication(99, wanted, 1), hook.CodeNotFound},
			{"one whose caller leaves", leaving, testengine.Publication(orgID, wanted, 1), hook.CodeUnavailable},
			{"the second good one", t.Context(), testengine.Publication(orgID, wanted, 1), ""},
		}

		unlock := e.LockOrg(orgID)
		e.Committer.OccupyWriter(orgID)
		var callers sync.WaitGroup
		for _, c := range cases {
			callers.Go(func() {
				if _, err := e.Committer.Publish(c.ctx, c.publication); hook.CodeOf(err) != c.want {
					t.Errorf("%s got the error %v, want the code %q", c.name, err, c.want)
				}
			})
		}
		e.Committer.AwaitNextGroup(len(cases))
		leave()
		e.Committer.AwaitNextGroup(len(cases) - 1)
		unlock()
		callers.Wait()

		e.ExpectRows("events", 2)
		e.ExpectRows("deliveries WHERE sequence <= 2", 2)
	})
}

func TestAGroupSeesWhatOthersWroteSinceTheLast(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		otherProcess := testengine.Open(t, e.Database)
		webhook := e.NewWebhook()
		for _, writer := range []*testengine.Engine{e, e, otherProcess, e} {
			writer.Publish(webhook.OrgID, wanted, 1)
		}
		e.Edit(webhook, func(w *hook.Webhook) { w.Queue.LastSequence = 10 })
		e.Publish(webhook.OrgID, wanted, 1)

		expect.Equal(t, e.Database.Query(t, "SELECT sequence FROM deliveries ORDER BY id"), []string{"1", "2", "3", "4", "11"})
		e.ExpectRows("queues WHERE pending = 5", 1)
	})
}

func TestAnOutcomeWrittenAgainCountsOnce(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		webhook := e.NewWebhook()
		e.Publish(webhook.OrgID, wanted, 2)
		report := e.HeadReport(webhook, 200)

		expect.Equal(t, e.Record(report).Queue.Pending, 1)
		report.Again = true
		expect.Equal(t, e.Record(report).Queue.Pending, 1)
		e.ExpectRows("deliveries WHERE attempts = 1", 1)
	})
}

func TestAReaderOfTheFeedSkipsNothingWhileOthersPublish(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		const publishers, rounds = 8, 40
		nodes := []*testengine.Engine{e, testengine.Open(t, e.Database)}
		webhook := e.NewWebhook()

		var publishing errgroup.Group
		for i := range publishers {
			publishing.Go(func() error {
				for range rounds {
					if _, err := nodes[i%2].Committer.Publish(t.Context(), testengine.Publication(webhook.OrgID, wanted, 1)); err != nil {
						return err
					}
				}
				return nil
			})
		}
		finished := make(chan error, 1)
		go func() { finished <- publishing.Wait() }()

		var seen []string
		query := store.FeedQuery{Limit: 7}
		for {
			wasFinished := len(finished) > 0
			page := readFeed(e, webhook.OrgID, query)
			for _, event := range page.Items {
				seen = append(seen, fmt.Sprint(len(seen)+1, " ", event.Ref))
			}
			if wasFinished && !page.HasMore {
				break
			}
			query.Cursor = page.Next
		}

		expect.NoError(t, <-finished)
		expect.Equal(t, len(seen), publishers*rounds)
		expect.Equal(t, e.Database.Query(t, "SELECT sequence || ' ' || event_ref FROM deliveries ORDER BY id"), seen)
	})
}

func TestATransactionThatBeganEarlierAndCommitsLaterIsNotSkipped(t *testing.T) {
	t.Parallel()
	database := testdb.Postgres(t)
	early := testengine.Open(t, database)
	late := testengine.Open(t, database)
	lockedID := early.NewWebhook().OrgID
	readID := early.NewWebhook().OrgID

	// The batch begins, and waits for the first org's lock. Meanwhile the other node commits to the second org.
	unlock := early.LockOrg(lockedID)
	defer unlock()
	spanning := testengine.Publication(lockedID, wanted, 2)
	spanning.Events[1].OrgID = readID
	var waiting errgroup.Group
	waiting.Go(func() error {
		_, err := early.Committer.Publish(t.Context(), spanning)
		return err
	})
	awaitLockWait(t, late)
	late.Publish(readID, wanted, 1)
	first := readFeed(late, readID, store.FeedQuery{Limit: 10})
	expect.Equal(t, len(first.Items), 1)

	unlock()
	expect.NoError(t, waiting.Wait())
	second := readFeed(late, readID, store.FeedQuery{Cursor: first.Next, Limit: 10})
	expect.Equal(t, len(second.Items), 1)
}

func TestAQuietOrgDoesNotWaitForTheCommitOfAnIsolatedOne(t *testing.T) {
	e := testengine.Open(t, testdb.Postgres(t))
	flooding := e.NewWebhook().OrgID
	quiet := e.NewWebhook().OrgID
	expect.Equal(t, e.Committer.ShareAWriter(flooding, quiet), true)

	var flood sync.WaitGroup
	defer flood.Wait()
	unlock := e.LockOrg(flooding)
	defer unlock()
	flood.Go(func() {
		e.DB.Limits.Isolation.Isolate(flooding)
		e.Publish(flooding, wanted, 1000)
	})
	awaitLockWait(t, e)

	e.Publish(quiet, wanted, 50)
	e.ExpectRows("events", 50)
	unlock()
	flood.Wait()
	e.ExpectRows("events", 1050)
}

func TestAWideFanOutIsolatesItsOrg(t *testing.T) {
	database := testdb.Postgres(t)
	synctest.Test(t, func(t *testing.T) { // The clock stands still, so the isolation does not end.
		e := testengine.Open(t, database)
		narrow := e.NewWebhook().OrgID
		wide := e.NewWebhook().OrgID
		e.AddWebhook(wide)

		e.Publish(narrow, wanted, commit.WideFanOut)
		e.Publish(wide, wanted, commit.WideFanOut)
		expect.Equal(t, e.DB.Limits.Isolation.Has(narrow), false)
		expect.Equal(t, e.DB.Limits.Isolation.Has(wide), true)
	})
}
