package store

import (
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

var queues = newTable("queues", func(q *hook.Queue) []column {
	return append(trafficColumns(q), []column{
		{fixed, "org_id", &q.OrgID},
		{mutable, "revision", &q.Revision},
		{mutable, "status", &q.Status},
		{mutable, "reason", &q.Reason},
		{mutable, "stopped_at", asTime(&q.StoppedAt)},
		{mutable, "redeliveries", &q.Redeliveries},
		{mutable, "due_at", asTime(&q.DueAt)},
		{mutable, "held_until", asTime(&q.RetryAfterUntil)},
		{mutable, "failures", &q.Failures},
		{mutable, "exhaustions", &q.Exhaustions},
		{mutable, "last_counted_at", asTime(&q.LastCountedAt)},
		{mutable, "failing_since", asTime(&q.FailingSince)},
		{mutable, "excused_ns", &q.TimeOnHold},
		{mutable, "last_error", &q.LastError},
		{mutable, "alerted", &q.Alerted},
		{mutable, "snapshot_id", &q.SnapshotID},
	}...)
})

// queueTraffic writes only a queue's [hook.Traffic].
var queueTraffic = newTable("queues", trafficColumns)

func trafficColumns(q *hook.Queue) []column {
	traffic := &q.Traffic
	return []column{
		{key, "webhook_ref", &q.WebhookRef},
		{mutable, "last_sequence", &traffic.LastSequence},
		{mutable, "pending", &traffic.Pending},
		{mutable, "last_attempt_at", asTime(&traffic.LastAttemptAt)},
		{mutable, "last_success_at", asTime(&traffic.LastSuccessAt)},
		{mutable, "hour", asTime(&traffic.Tally.Hour)},
		{mutable, "successes", &traffic.Tally.Successes},
		{mutable, "failures_in_hour", &traffic.Tally.Failures},
		{mutable, "took_ns", &traffic.Tally.Took},
		{mutable, "durations", (*histogramColumn)(&traffic.Tally.Durations)},
	}
}

// saveQueue stores a change that the dispatcher did not make, and has it look again.
func (tx *Tx) saveQueue(queue *hook.Queue) error {
	queue.Revision++
	queue.Wake()
	tx.commit.Queues = append(tx.commit.Queues, changeOf(queue))
	return queues.update(tx, queue)
}

// DueQueues returns the queues that may have something to send by a time.
func (s *Store) DueQueues(ctx context.Context, by time.Time) ([]QueueChange, error) {
	return Read(ctx, s, func(tx *Tx) (due []QueueChange, err error) {
		err = tx.query("SELECT webhook_ref, org_id, revision, last_sequence, due_at FROM queues WHERE due_at > 0 AND due_at <= $1 AND pending + redeliveries > 0 AND NOT "+isHeld("queues.org_id")+" ORDER BY due_at",
			args{micros(by)}, func(rows cursor) error {
				var queue QueueChange
				err := rows.Scan(&queue.WebhookRef, &queue.OrgID, &queue.Revision, &queue.LastSequence, asTime(&queue.DueAt))
				due = append(due, queue)
				return err
			})
		return due, err
	})
}

// ClearDrained takes one batch of queues that were busy, and no longer are, out of the poll's way. It reports whether more may be left.
func (s *Store) ClearDrained(ctx context.Context) (more bool, _ error) {
	drained, err := Read(ctx, s, func(tx *Tx) ([]*hook.Queue, error) {
		return queues.find(tx, "WHERE due_at > 0 AND pending + redeliveries = 0 AND last_attempt_at < $1 LIMIT $2", micros(tx.now.Add(-hook.BusyWithin)), sweepSize)
	})
	if err != nil || len(drained) == 0 {
		return false, err
	}
	var orgIDs, refs []int64
	for _, queue := range drained {
		orgIDs, refs = append(orgIDs, queue.OrgID), append(refs, queue.WebhookRef)
	}
	return len(drained) == sweepSize, s.transact(ctx, writing, func(tx *Tx) error {
		if _, err := tx.lockOrgs(orgIDs); err != nil {
			return err
		}
		return tx.execEach("UPDATE queues SET due_at = 0 WHERE webhook_ref = $1 AND pending + redeliveries = 0", each(refs))
	})
}

// Revision returns a queue's revision.
func (s *Store) Revision(ctx context.Context, webhookRef int64) (int64, error) {
	return Read(ctx, s, func(tx *Tx) (int64, error) {
		queue, err := queues.get(tx, "webhook", "WHERE webhook_ref = $1", webhookRef)
		if err != nil {
			return 0, err
		}
		return queue.Revision, nil
	})
}

// Park sets a queue's due time to the next moment that it can send, so that
// nothing looks at it until then. It goes only by what is stored, and so is safe at any time.
func (s *Store) Park(ctx context.Context, orgID, webhookRef int64) error {
	return s.updateIn(ctx, s.shares.parking, orgID, func(tx *Tx) error { // so that a runner never waits behind the API's changes
		webhook, err := tx.webhookAt(webhookRef)
		if err != nil {
			return err
		}
		dueAt, err := tx.nextSend(webhook)
		if err != nil || dueAt.Equal(webhook.Queue.DueAt) {
			return err
		}
		return tx.exec("UPDATE queues SET due_at = $2 WHERE webhook_ref = $1", webhookRef, micros(dueAt))
	})
}

func (tx *Tx) nextSend(webhook *hook.Webhook) (dueAt time.Time, err error) {
	switch {
	case webhook.Queue.Status != hook.Enabled:
	case webhook.Queue.Redeliveries > 0:
		dueAt = hook.AtOnce
	default:
		err = tx.query("SELECT next_attempt_at FROM deliveries WHERE webhook_ref = $1 AND id = "+soonestHead("$1"), args{webhook.Ref}, into(asTime(&dueAt)))
	}
	if dueAt.IsZero() {
		return dueAt, err
	}
	return hook.Latest(dueAt, webhook.NotBefore(tx.now)), err
}
