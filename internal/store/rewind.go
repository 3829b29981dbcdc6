package store

import (
	"context"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Rewind finds webhooks whose waits began in what is now the future, because the clock has been set back,
// and starts those waits afresh. A node looks only at its own, since another's clock may simply differ.
func (s *Store) Rewind(ctx context.Context) error {
	const slack = time.Minute
	var held []Fence
	stranded, err := Read(ctx, s, func(tx *Tx) ([]*hook.Queue, error) {
		if s.IsShared() {
			if err := tx.fences("WHERE node = $1", args{s.notifier.node}, &held); err != nil {
				return nil, err
			}
		}
		return queues.find(tx, `WHERE due_at > 0 AND (last_attempt_at > $1 OR $1 < (
			SELECT changed_at FROM deliveries WHERE webhook_ref = queues.webhook_ref AND next_attempt_at > 1 AND id = `+latestHead("queues.webhook_ref")+"))", micros(tx.now.Add(slack)))
	})
	for i := 0; err == nil && i < len(stranded); i++ {
		ref := stranded[i].WebhookRef
		if !s.IsShared() || slices.ContainsFunc(held, func(fence Fence) bool { return fence.Partition == PartitionOf(ref) }) {
			err = s.Update(ctx, stranded[i].OrgID, func(tx *Tx) error { return tx.rewind(ref) })
		}
	}
	return err
}

func (tx *Tx) rewind(webhookRef int64) error {
	queue, err := queues.get(tx, "webhook", "WHERE webhook_ref = $1", webhookRef)
	if err != nil {
		return err
	}
	if ahead := queue.LastAttemptAt.Sub(tx.now); ahead > 0 {
		if queue.LastAttemptAt = tx.now; !queue.RetryAfterUntil.IsZero() {
			queue.RetryAfterUntil = queue.RetryAfterUntil.Add(-ahead)
		}
	}
	err = tx.exec("UPDATE deliveries SET next_attempt_at = next_attempt_at - changed_at + $2, changed_at = $2 WHERE webhook_ref = $1 AND "+
		isPending+" AND next_attempt_at > 1 AND changed_at > $2", webhookRef, micros(tx.now))
	if err != nil {
		return err
	}
	return tx.saveQueue(queue)
}
