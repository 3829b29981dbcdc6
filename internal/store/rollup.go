package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// rollupLifetime is how long hourly tallies are kept.
const rollupLifetime = 31 * 24 * time.Hour

// The present hour's tally is in the queue's row, which every outcome writes anyway. It
// moves to the rollups when a later hour opens, under its webhook and in the totals of its org and of NoOrg.
func (tx *Tx) keepTallies(closed []closedTally) error {
	sums := map[rollupKey]*hook.Tally{}
	for _, t := range closed {
		for _, owner := range []rollupKey{{t.queue.OrgID, t.queue.WebhookRef, micros(t.Hour)}, {t.queue.OrgID, 0, micros(t.Hour)}, {NoOrg, 0, micros(t.Hour)}} {
			sums[owner] = cmp.Or(sums[owner], new(hook.Tally))
			sums[owner].Add(t.Tally)
		}
	}
	// All orgs share the totals, so they are locked last and in order.
	var added, merged []args
	for _, owner := range slices.SortedFunc(maps.Keys(sums), func(a, b rollupKey) int { return cmp.Or(cmp.Compare(b.orgID, a.orgID), cmp.Compare(a.hour, b.hour)) }) {
		added = append(added, args{owner.orgID, owner.webhookRef, owner.hour, sums[owner].Successes, sums[owner].Failures, int64(sums[owner].Took)})
	}
	err := tx.queryEach(`
		INSERT INTO rollups VALUES ($1, $2, $3, $4, $5, $6, '') ON CONFLICT (org_id, webhook_ref, hour) DO UPDATE SET
			successes = rollups.successes + $4, failures_in_hour = rollups.failures_in_hour + $5, took_ns = rollups.took_ns + $6
		RETURNING org_id, webhook_ref, hour, durations`, added, func(rows cursor) error {
		var owner rollupKey
		var durations hook.Histogram
		if err := rows.Scan(&owner.orgID, &owner.webhookRef, &owner.hour, (*histogramColumn)(&durations)); err != nil {
			return err
		}
		durations.Add(&sums[owner].Durations)
		text, err := (*histogramColumn)(&durations).Value()
		merged = append(merged, args{owner.orgID, owner.webhookRef, owner.hour, text})
		return err
	})
	return cmp.Or(err, tx.execEach("UPDATE rollups SET durations = $4 WHERE org_id = $1 AND webhook_ref = $2 AND hour = $3", merged))
}

type rollupKey struct{ orgID, webhookRef, hour int64 }

type closedTally struct {
	hook.Tally
	queue *hook.Queue
}

// Tallies returns the hours since a time, in no order and perhaps in parts: a
// webhook's, or with webhookRef 0 an org's, or with [NoOrg] everyone's.
func (tx *Tx) Tallies(orgID, webhookRef int64, since time.Time) (tallies []hook.Tally, _ error) {
	const sums = "SELECT hour, CAST(SUM(successes) AS BIGINT), CAST(SUM(failures_in_hour) AS BIGINT), CAST(SUM(took_ns / 1000) AS BIGINT), string_agg(durations, '') FROM "
	kept, open, input := "rollups WHERE org_id = 0 AND webhook_ref = 0", "queues WHERE TRUE", args{micros(since)}
	switch {
	case webhookRef != 0:
		kept, open, input = "rollups WHERE org_id = $2 AND webhook_ref = $3", "queues WHERE org_id = $2 AND webhook_ref = $3", append(input, orgID, webhookRef)
	case orgID != NoOrg:
		kept, open, input = "rollups WHERE org_id = $2 AND webhook_ref = 0", "queues WHERE webhook_ref IN (SELECT ref FROM webhooks WHERE org_id = $2)", append(input, orgID)
	}
	for _, source := range []string{kept, open} {
		err := tx.query(sums+source+" AND hour >= $1 GROUP BY hour", input, func(rows cursor) error {
			var tally hook.Tally
			var microseconds int64
			err := rows.Scan(asTime(&tally.Hour), &tally.Successes, &tally.Failures, &microseconds, (*histogramColumn)(&tally.Durations))
			tally.Took = time.Duration(microseconds) * time.Microsecond
			tallies = append(tallies, tally)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return tallies, nil
}

// ForgetTallies deletes the oldest hour's tallies if they are past keeping, and reports whether they were.
func (s *Store) ForgetTallies(ctx context.Context) (more bool, err error) {
	var oldest time.Time
	err = s.View(ctx, func(tx *Tx) error { return tx.query("SELECT MIN(hour) FROM rollups", nil, into(asTime(&oldest))) })
	if err != nil || oldest.IsZero() || time.Since(oldest) < rollupLifetime {
		return false, err
	}
	return true, s.Update(ctx, NoOrg, func(tx *Tx) error {
		return tx.exec(`DELETE FROM rollups WHERE hour = $1 AND (org_id, webhook_ref) IN (SELECT org_id, webhook_ref FROM rollups WHERE hour = $1 LIMIT $2)`, micros(oldest), sweepSize)
	})
}
