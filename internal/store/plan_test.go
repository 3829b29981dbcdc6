package store_test

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/engine/janitor"
	"github.com/arauto-webhooks/arauto/internal/engine/job"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/internal/testbed/testengine"
)

// recorder is a driver that notes every statement that is run through it.
type recorder struct {
	db.Driver
	statements sync.Map
}

type recordedSession struct {
	db.Session
	recorder *recorder
}

func (r *recorder) Begin(ctx context.Context, mode db.Mode) (db.Session, error) {
	session, err := r.Driver.Begin(ctx, mode)
	return recordedSession{session, r}, err
}

func (s recordedSession) Run(statement string, inputs []db.Args, scan db.Scanner) error {
	s.recorder.statements.Store(statement, true)
	return s.Session.Run(statement, inputs, scan)
}

func (s recordedSession) RunBulk(statement db.Bulk, inputs []db.Args, scan db.Scanner) error {
	return s.Run(statement.SQLite, inputs, scan)
}

// A benchmark starts with an empty log, so it would not notice a query that walks one.
func TestNoQueryWalksAWholeLog(t *testing.T) {
	e := testengine.Open(t, testdb.SQLite(t))
	database := e.DB.Driver()
	recorded := &recorder{Driver: database}
	e.DB.SetDriver(recorded)

	for _, ordering := range []hook.Ordering{hook.Strict, hook.PerObject} {
		webhook := e.NewWebhook()
		e.Edit(webhook, func(w *hook.Webhook) { w.Ordering = ordering })
		e.Publish(webhook.OrgID, testengine.Wanted, 4)
		e.Fail(webhook, 0, testengine.Noise(1, hook.MaxResponseBodyBytes))
		changeQueue(t, e, webhook)
		e.WithWebhook(webhook, func(tx *store.Tx, current *hook.Webhook) error {
			readEverything(t, tx, current)
			return nil
		})
		runEachJob(t, e, webhook)
	}
	sweeper := &janitor.Janitor{DB: e.DB, Log: e.Log, Metrics: e.Metrics, AbandonAfter: time.Hour}
	expect.NoError(t, sweeper.Sweep(t.Context()))
	e.Publish(1, testengine.Wanted, 1)
	e.UpdateInstallation(func(tx *store.Tx) error { return tx.Orgs().Delete(1) })
	e.RunJobs()

	e.DB.SetDriver(database)
	count := 0
	for statement := range recorded.statements.Range {
		count++
		if step := walkIn(e, statement.(string)); step != "" {
			t.Errorf("%s\nin: %s", step, statement)
		}
	}
	if count < 100 {
		t.Errorf("only %d statements were recorded, want at least 100", count)
	}
}

func changeQueue(t *testing.T, e *testengine.Engine, webhook *hook.Webhook) {
	head := e.HeadReport(webhook, 200).Deliveries[0]
	e.WithWebhook(webhook, func(tx *store.Tx, current *hook.Webhook) error {
		org := tx.For(current.OrgID)
		expect.NoError(t, org.Queues().Park(current.Ref))
		expect.NoError(t, org.Deliveries().RestartFutureWaits(current.Ref))
		expect.NoError(t, org.Deliveries().AddRedelivery(&current.Queue, &head))
		_, err := job.StartResume(tx, current, true)
		expect.NoError(t, err)
		_, err = job.StartRecover(tx, current, hook.Period{}, hook.PutBackEnded, hook.RetryHeadsInPeriod)
		return err
	})
	e.HeadReport(webhook, 200)
}

func readEverything(t *testing.T, tx *store.Tx, webhook *hook.Webhook) {
	check := func(_ any, err error) {
		t.Helper()
		expect.NoError(t, err)
	}
	org := tx.For(webhook.OrgID)
	wanted := hook.Patterns{testengine.Wanted}

	check(org.Deliveries().Log(&hook.LogQuery{Status: hook.Exhausted, Limit: 1}))
	check(org.Deliveries().Log(&hook.LogQuery{Events: hook.EventFilter{Patterns: wanted}, Limit: 1}))
	check(org.Deliveries().Log(&hook.LogQuery{WebhookRef: webhook.Ref, Limit: 1}))
	check(org.Deliveries().Blocker(webhook))
	check(org.Deliveries().Summaries(&hook.Event{OrgID: webhook.OrgID}))

	check(org.Events().Feed(store.FeedQuery{Patterns: append(wanted, "a.*"), Limit: 1}))
	check(org.Events().Feed(store.FeedQuery{Cursor: hook.AtOnce, Horizon: hook.AtOnce.Add(time.Hour), Limit: 1}))
	check(org.Events().WebhookFeed(webhook, store.FeedQuery{Limit: 1}))
	check(org.Events().Missed(webhook, hook.Period{}, 1))
	check(org.Events().Routing(&hook.Event{OrgID: webhook.OrgID}))
	for _, filter := range []hook.EventFilter{{ID: "id"}, {Object: hook.Object{Type: "o", ID: "1"}}, {Object: hook.Object{Type: "o"}}} {
		check(org.Events().Search(&hook.EventSearch{EventFilter: filter, Limit: 1}))
	}

	for _, orgs := range []hook.OrgScope{hook.AllOrgs(), hook.OneOrg(webhook.OrgID)} {
		check(tx.Audit().List(orgs, hook.AuditQuery{}))
		check(tx.Audit().List(orgs, hook.AuditQuery{TargetID: "id", Action: "a"}))
	}
	check(tx.Installation().Health())
	check(tx.All().Queues().Backlog(hook.BacklogQuery{Limit: 1}))
	check(store.Recall[hook.Org](tx, &store.Claim{}))
}

func runEachJob(t *testing.T, e *testengine.Engine, webhook *hook.Webhook) {
	replayCancelled := &hook.Job{Action: hook.ReplayJob, Filter: hook.JobFilter{Status: hook.Cancelled}}
	for _, next := range []*hook.Job{{Action: hook.CancelJob}, {Action: hook.ReplayJob}, replayCancelled, {Action: hook.EraseJob}} {
		next.OrgID = webhook.OrgID
		expect.NoError(t, e.Jobs.Count(t.Context(), next, time.Now().Add(time.Hour)))
		e.Update(webhook.OrgID, func(tx *store.Tx) error { return job.Start(tx, hook.OneOrg(webhook.OrgID), next) })
		e.RunJobs()
	}
	e.WithWebhook(webhook, func(tx *store.Tx, current *hook.Webhook) error {
		return tx.For(current.OrgID).Deliveries().Abandon(&current.Queue)
	})
}

func TestAQueryThatWalksALogIsNoticed(t *testing.T) {
	e := testengine.Open(t, testdb.SQLite(t))
	for _, statement := range []string{
		"SELECT id FROM deliveries WHERE webhook_ref = $1 AND status = 'pending' ORDER BY id LIMIT 1",
		"SELECT id FROM deliveries WHERE webhook_ref = $1 AND id < $2 ORDER BY id DESC LIMIT 1",
		"SELECT id FROM deliveries WHERE webhook_ref = $1 AND id > $2 ORDER BY id LIMIT 1",
		"SELECT ref FROM events WHERE org_id = $1 ORDER BY accepted_at LIMIT 1",
		"SELECT ref FROM events WHERE claim = $1",
		"SELECT ref FROM events_in_feed WHERE org_id = $1 ORDER BY ref LIMIT 1",
	} {
		if walkIn(e, statement) == "" {
			t.Errorf("no walk was found in: %s", statement)
		}
	}
}

var (
	wholeTable = regexp.MustCompile(`SCAN (deliveries|head|events|attempts|deferred_(feed|types|objects|log)|audit)\b` +
		`|(deliveries|head) USING INTEGER PRIMARY KEY \(rowid<`)
	// A range of ids is fine only where it is the rows past a mark.
	openRange = regexp.MustCompile(`(deliveries|head) USING INTEGER PRIMARY KEY \(rowid>`)
	// An index is fine only where its order is the query's.
	sortedIndex = regexp.MustCompile(`SEARCH deferred_\w+ .*\nUSE TEMP B-TREE`)
)

// walkIn returns the part of a statement's plan that may read a whole log, or "".
func walkIn(e *testengine.Engine, statement string) string {
	e.T.Helper()
	var plan strings.Builder
	e.UpdateInstallation(func(tx *store.Tx) error {
		return tx.SQL().Query("EXPLAIN QUERY PLAN "+statement, make(db.Args, 40), func(rows db.Rows) error {
			var step string
			err := rows.Scan(new(int), new(int), new(int), &step)
			plan.WriteString(step + "\n")
			return err
		})
	})

	steps := plan.String()
	if !strings.Contains(steps, "deferred_marks") && openRange.MatchString(steps) {
		return openRange.FindString(steps)
	}
	return cmp.Or(wholeTable.FindString(steps), sortedIndex.FindString(steps))
}

func TestTheFeedOfARareTypeReadsNoOtherEvent(t *testing.T) {
	e := testengine.Open(t, testdb.Postgres(t))
	orgID := e.NewWebhook().OrgID
	testdb.Exec(t, e.Database.URL, `
		INSERT INTO events SELECT n, n % 10, n, 'common', '', '', '', 0, n, '', FALSE, '1' FROM generate_series(100, 30000) n;
		ANALYZE events`)
	e.Publish(orgID, "rare", 2)

	walked := testengine.Read(e, func(tx *store.Tx) (int, error) {
		page, err := tx.For(orgID).Events().Feed(store.FeedQuery{Patterns: hook.Patterns{"rare"}, Limit: 50})
		expect.NoError(t, err)
		expect.Equal(t, len(page.Items), 2)
		return db.QueryValue[int](tx.SQL(), "SELECT pg_stat_get_xact_tuples_returned('events_feed'::regclass)")
	})
	if walked >= 10 {
		t.Errorf("%d entries of the whole feed's index were read, want under 10", walked)
	}
}
