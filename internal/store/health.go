package store

import (
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Health is how the queues stand, across all orgs.
type Health struct {
	// Webhooks and Pending are counted by the webhook's status.
	Webhooks, Pending map[hook.Status]int64
	Failing           int64
	// OldestDueAt is since when a delivery that could be sent has waited; zero if none is waiting.
	OldestDueAt time.Time
	Notices     int64
}

// Health reads one row for each webhook, and none of the log.
func (tx *Tx) Health() (*Health, error) {
	health := &Health{Webhooks: map[hook.Status]int64{}, Pending: map[hook.Status]int64{}}
	err := tx.query("SELECT status, COUNT(*), CAST(SUM(pending) AS BIGINT), COUNT(*) FILTER (WHERE failing_since > 0) FROM queues GROUP BY status", nil,
		func(rows cursor) error {
			var status hook.Status
			var webhooks, pending, failing int64
			err := rows.Scan(&status, &webhooks, &pending, &failing)
			health.Webhooks[status], health.Pending[status] = webhooks, pending
			health.Failing += failing
			return err
		})
	if err != nil {
		return nil, err
	}
	err = tx.query(`
		SELECT MIN(since), (SELECT COUNT(*) FROM notices) FROM (
			SELECT (SELECT CASE WHEN next_attempt_at > 1 THEN next_attempt_at ELSE changed_at END FROM deliveries
				WHERE webhook_ref = queues.webhook_ref AND id = `+soonestHead("queues.webhook_ref")+`) AS since
			FROM queues WHERE due_at > 0 AND due_at <= $1 AND held_until <= $1) heads
		WHERE since <= $1`, args{micros(tx.now)}, into(asTime(&health.OldestDueAt), &health.Notices))
	return health, err
}
