package store

import (
	"math"
	"time"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// WaitingHeads returns the next marked heads that wait for a retry, in the order in which they are due.
// The position of each is its due time and its id. A zero position is the start.
func (d Deliveries) WaitingHeads(webhookRef int64, after hook.Position, count int) ([]hook.Position, error) {
	if after == (hook.Position{}) {
		after = hook.Position{At: hook.AtOnce, ID: math.MaxInt64}
	}
	const query = `SELECT next_attempt_at, id FROM deliveries
		WHERE webhook_ref = $1 AND leads_lane AND (next_attempt_at, id) > ($2, $3) ORDER BY next_attempt_at, id LIMIT $4`
	var heads []hook.Position
	err := d.sql.Query(query, db.Args{webhookRef, db.Micros(after.At), after.ID, count}, func(rows db.Rows) error {
		var head hook.Position
		err := rows.Scan(db.Time(&head.At), &head.ID)
		heads = append(heads, head)
		return err
	})
	return heads, err
}

// OldestPending returns the id of a webhook's oldest pending delivery, or 0.
// In a single lane that is the head, which has no mark.
func (d Deliveries) OldestPending(webhookRef int64) (int64, error) {
	return db.QueryValue[int64](d.sql,
		"SELECT id FROM deliveries WHERE webhook_ref = $1 AND id = "+oldestPending("$1"), webhookRef)
}

// RetryNow ends the retry delay of each given delivery whose event was accepted in the period, and saves the queue. A
// delivery that has been attempted since askedAt keeps its new retry delay.
func (d Deliveries) RetryNow(queue *hook.Queue, ids []int64, period hook.Period, askedAt time.Time) error {
	// A change after now shows a clock that has been set back, and not a new attempt.
	const statement = `
		UPDATE deliveries SET next_attempt_at = 1
		WHERE id = $1 AND webhook_ref = $2 AND ` + awaitsRetry + ` AND (changed_at <= $3 OR changed_at > $4)
			AND EXISTS (SELECT 1 FROM events WHERE ref = event_ref AND ` + acceptanceTime + " > $5 AND " +
		acceptanceTime + " < $6)"
	times := spanOf(period)
	inputs := db.Each(ids, queue.WebhookRef, db.Micros(askedAt), db.Micros(d.sql.Now()), times.after, times.before)
	if err := d.sql.ExecEach(statement, inputs); err != nil {
		return err
	}
	return Queues(d).Save(queue)
}

// KeepDisplaced stores the ids of former lane heads, for [Deliveries.TakeDisplaced]. A running resume has put older
// deliveries ahead of them.
func (d Deliveries) KeepDisplaced(webhookRef int64, ids []int64) error {
	return d.sql.ExecEach(
		"INSERT INTO displaced_heads (delivery_id, webhook_ref, org_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
		db.Each(ids, webhookRef, d.orgID))
}

// TakeDisplaced returns and forgets up to count of the heads that [Deliveries.KeepDisplaced] was given.
func (d Deliveries) TakeDisplaced(webhookRef int64, count int) ([]int64, error) {
	return db.QueryList[int64](d.sql, `
		DELETE FROM displaced_heads WHERE webhook_ref = $1 AND delivery_id IN (
			SELECT delivery_id FROM displaced_heads WHERE webhook_ref = $1 ORDER BY delivery_id LIMIT $2)
		RETURNING delivery_id`, webhookRef, count)
}

// RestartFutureWaits moves each retry delay that began after now, so that it begins now.
func (d Deliveries) RestartFutureWaits(webhookRef int64) error {
	return d.sql.Exec(`UPDATE deliveries SET next_attempt_at = next_attempt_at - changed_at + $2, changed_at = $2
		WHERE webhook_ref = $1 AND `+isPending+" AND "+awaitsRetry+" AND changed_at > $2", webhookRef,
		db.Micros(d.sql.Now()))
}
