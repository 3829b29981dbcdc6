package store

import (
	"cmp"
	"database/sql"
	"errors"
	"maps"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// A benchmark starts with an empty log, so it would not notice a query that walks one.
func TestNoQueryOfAQueueWalksItsLog(t *testing.T) {
	f, ctx := open(t, testdb.SQLite(t)), t.Context()
	for _, ordering := range []hook.Ordering{hook.Strict, hook.PerObject} {
		webhook := f.webhook()
		change := func(work func(*Tx) error) {
			t.Helper()
			expect.NoError(t, f.Update(ctx, webhook.OrgID, func(tx *Tx) (err error) {
				if webhook, err = tx.webhookAt(webhook.Ref); err != nil {
					return err
				}
				return work(tx)
			}))
		}
		change(func(tx *Tx) error { webhook.Ordering = ordering; return tx.SaveWebhook(webhook) })
		f.publish(webhook.OrgID, "wanted", 3)
		report := f.headReport(webhook)
		report.Outcome.Attempt.StatusCode = 500
		_, err := f.Record(ctx, report)
		expect.NoError(t, errors.Join(err, f.Park(ctx, webhook.OrgID, webhook.Ref)))
		head := f.headReport(webhook).Deliveries[0]
		change(func(tx *Tx) error { return errors.Join(tx.Redeliver(webhook, &head), tx.Resume(webhook)) })
		f.headReport(webhook)
		change(func(tx *Tx) error {
			_, sinceErr := tx.ExhaustedSinceSuccess(webhook)
			_, periodErr := tx.Recoverable(webhook, hook.Period{})
			_, recoverErr := tx.Recover(webhook, []int64{1})
			_, statusErr := tx.Log(&hook.LogQuery{OrgID: webhook.OrgID, Status: hook.Exhausted, Limit: 1})
			_, eventErr := tx.Log(&hook.LogQuery{OrgID: webhook.OrgID, Events: hook.EventFilter{Patterns: hook.Patterns{"wanted"}}, Limit: 1})
			_, feedErr := tx.Feed(FeedQuery{OrgID: webhook.OrgID, Patterns: hook.Patterns{"wanted", "a.*"}, Limit: 1})
			_, allErr := tx.Feed(FeedQuery{OrgID: webhook.OrgID, Cursor: hook.AtOnce, Horizon: hook.AtOnce.Add(time.Hour), Limit: 1})
			_, ownErr := tx.WebhookFeed(webhook, FeedQuery{OrgID: webhook.OrgID, Limit: 1})
			expect.NoError(t, ownErr)
			_, logErr := tx.Log(&hook.LogQuery{OrgID: webhook.OrgID, WebhookRef: webhook.Ref, Limit: 1})
			_, _, missedErr := tx.Missed(webhook, hook.Period{})
			_, blockerErr := tx.Blocker(webhook)
			investigate(t, tx, webhook)
			_, healthErr := tx.Health()
			_, claimErr := Recall[hook.Org](tx, &Claim{})
			_, receiversErr := tx.Receivers(&hook.Event{})
			return errors.Join(sinceErr, periodErr, recoverErr, statusErr, eventErr, feedErr, allErr, claimErr, receiversErr, logErr, missedErr, blockerErr, healthErr, tx.CancelPending(&webhook.Queue))
		})
	}
	_, _, pruneErr := f.Prune(ctx, time.Now().Add(time.Hour), 0)
	expect.NoError(t, errors.Join(pruneErr, f.Rewind(ctx), f.Update(ctx, NoOrg, func(tx *Tx) error { return tx.DeleteOrg(1) })))
	for more := true; more; {
		more, pruneErr = f.Purge(ctx, NoOrg)
		expect.NoError(t, pruneErr)
	}

	statements := map[string]*sql.Stmt{}
	for _, idle := range f.database.(*sqliteDatabase).idle {
		for range cap(idle) {
			session := <-idle
			maps.Copy(statements, session.statements)
			idle <- session
		}
	}
	for statement := range statements {
		if step := f.walkIn(statement); step != "" && !strings.Contains(statement, "deferred_marks") { // the migration's
			t.Errorf("%s\nin: %s", step, statement)
		}
	}
}

// investigate runs each kind of search and of job.
func investigate(t *testing.T, tx *Tx, webhook *hook.Webhook) {
	for _, filter := range []hook.EventFilter{{ID: "id"}, {Object: hook.Object{Type: "o", ID: "1"}}, {Object: hook.Object{Type: "o"}}} {
		_, err := tx.Search(&hook.EventSearch{OrgID: webhook.OrgID, EventFilter: filter, Limit: 1})
		expect.NoError(t, err)
	}
	for _, query := range []hook.AuditQuery{{}, {OrgID: 1}, {OrgID: 1, TargetID: "id"}, {TargetID: "id", Action: "a"}} {
		_, err := tx.AuditLog(query)
		expect.NoError(t, err)
	}
	for _, action := range []hook.JobAction{hook.CancelJob, hook.ReplayJob, hook.EraseJob} {
		job := &hook.Job{OrgID: webhook.OrgID, Action: action}
		_, _, countErr := tx.CountJob(job, hook.JobPosition{})
		_, err := tx.PlanJob(job, hook.JobPosition{})
		expect.NoError(t, errors.Join(countErr, err))
	}
	_, cancelErr := tx.cancelForJob(&hook.Job{ID: 1}, &webhook.Queue, []int64{webhook.Ref + 3})
	expect.NoError(t, tx.markCancelled(&hook.Job{}, &JobStep{eventRefs: []int64{1}}))
	expect.NoError(t, tx.dropResponses(1))
	expect.NoError(t, tx.replaceResponses(storedResponse{attempt: hook.BatchMember{Attempt: 1}}))
	expect.NoError(t, tx.releaseResponses([]int64{1}))
	_, skipsErr := tx.Routing(&hook.Event{OrgID: webhook.OrgID})
	_, err := tx.Debts(hook.BacklogQuery{Limit: 1})
	expect.NoError(t, errors.Join(cancelErr, skipsErr, err))
}

func TestAQueryThatWalksALogIsNoticed(t *testing.T) {
	f := open(t, testdb.SQLite(t))
	for _, statement := range []string{
		"SELECT id FROM deliveries WHERE webhook_ref = $1 AND status = 'pending' ORDER BY id LIMIT 1",
		"SELECT id FROM deliveries WHERE webhook_ref = $1 AND id < $2 ORDER BY id DESC LIMIT 1",
		"SELECT id FROM deliveries WHERE webhook_ref = $1 AND id > $2 ORDER BY id LIMIT 1",
		"SELECT ref FROM events WHERE org_id = $1 ORDER BY accepted_at LIMIT 1",
		"SELECT ref FROM events WHERE claim = $1",
		"SELECT ref FROM events_in_feed WHERE org_id = $1 ORDER BY ref LIMIT 1",
	} {
		if f.walkIn(statement) == "" {
			t.Errorf("no walk was found in: %s", statement)
		}
	}
}

var (
	wholeTable = regexp.MustCompile(`SCAN (deliveries|head|events|attempts|deferred_(feed|types|objects|log)|audit)\b|(deliveries|head) USING INTEGER PRIMARY KEY \(rowid<`)
	// A range of ids is fine only where it is the rows past a mark, and an index only where its order is the query's.
	openRange   = regexp.MustCompile(`(deliveries|head) USING INTEGER PRIMARY KEY \(rowid>`)
	sortedIndex = regexp.MustCompile(`SEARCH deferred_\w+ .*\nUSE TEMP B-TREE`)
)

// walkIn returns the part of a statement's plan that may read a whole log, or "".
func (f fixture) walkIn(statement string) string {
	f.t.Helper()
	var plan string
	expect.NoError(f.t, f.Update(f.t.Context(), NoOrg, func(tx *Tx) error {
		return tx.query("EXPLAIN QUERY PLAN "+statement, make(args, 40), func(rows cursor) error {
			var step string
			err := rows.Scan(new(int), new(int), new(int), &step)
			plan += step + "\n"
			return err
		})
	}))
	if !strings.Contains(plan, "deferred_marks") && openRange.MatchString(plan) {
		return openRange.FindString(plan)
	}
	return cmp.Or(wholeTable.FindString(plan), sortedIndex.FindString(plan))
}

func TestTheFeedOfARareTypeReadsNoOtherEvent(t *testing.T) {
	database := testdb.Postgres(t)
	f := open(t, database)
	orgID := f.webhook().OrgID
	testdb.Exec(t, database.URL, `INSERT INTO events SELECT n, n % 10, n, 'common', '', '', '', 0, n, '', FALSE, '1' FROM generate_series(100, 30000) n; ANALYZE events`)
	f.publish(orgID, "rare", 2)
	expect.NoError(t, f.View(t.Context(), func(tx *Tx) error {
		page, err := tx.Feed(FeedQuery{OrgID: orgID, Patterns: hook.Patterns{"rare"}, Limit: 50})
		expect.NoError(t, err)
		var walked int
		err = tx.query("SELECT pg_stat_get_xact_tuples_returned('events_feed'::regclass)", nil, into(&walked))
		expect.Equal(t, []int{len(page.Items), walked / 10}, []int{2, 0})
		return err
	}))
}
