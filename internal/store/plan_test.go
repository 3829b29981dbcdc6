package store

import (
	"errors"
	"maps"
	"regexp"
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
		head := f.headReport(webhook).Delivery
		change(func(tx *Tx) error { return errors.Join(tx.Redeliver(webhook, &head), tx.Resume(webhook)) })
		f.headReport(webhook)
		change(func(tx *Tx) error {
			_, sinceErr := tx.RecoverSinceSuccess(webhook)
			_, periodErr := tx.RecoverPeriod(webhook, hook.Period{})
			_, statusErr := tx.Deliveries(webhook, DeliveryFilter{Status: hook.Exhausted}, 0, 1)
			_, eventErr := tx.Deliveries(webhook, DeliveryFilter{EventID: "id"}, 0, 1)
			_, feedErr := tx.Feed(FeedQuery{OrgID: webhook.OrgID, Patterns: hook.Patterns{"wanted", "a.*"}, Limit: 1})
			_, receiversErr := tx.Receivers(&hook.Event{})
			return errors.Join(sinceErr, periodErr, statusErr, eventErr, feedErr, receiversErr, tx.abandon(&webhook.Queue))
		})
	}
	_, err := f.Prune(ctx, time.Now().Add(time.Hour), 0)
	expect.NoError(t, err)

	statements := map[string]*sqliteStatement{}
	for _, idle := range f.database.(*sqliteDatabase).idle {
		for range cap(idle) {
			session := <-idle
			maps.Copy(statements, session.statements)
			idle <- session
		}
	}
	walks := regexp.MustCompile(`SCAN (deliveries|lane|events|attempts)|autoindex_deliveries_1 \(webhook_ref=\?( AND id[<>]\?)?\)|(deliveries|lane) USING INTEGER PRIMARY KEY \(rowid[<>]`)
	for statement := range statements {
		expect.NoError(t, f.Update(ctx, NoOrg, func(tx *Tx) error {
			return tx.query("EXPLAIN QUERY PLAN "+statement, make(args, 40), func(rows cursor) error {
				var step string
				err := rows.Scan(new(int), new(int), new(int), &step)
				if walks.MatchString(step) {
					t.Errorf("%s\nin: %s", step, statement)
				}
				return err
			})
		}))
	}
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
