package store

import (
	"context"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// sweepSize is how many rows the janitor's work takes at a time, so that it never holds the writer for long.
const sweepSize = 1000

type agedEvent struct {
	ref, orgID, acceptedAt int64
}

// Prune deletes one batch of the events accepted before horizon, with their logs,
// unless a delivery of theirs is pending or has changed since. It looks only past
// afterRef, and returns how far it looked: afterRef again means that nothing is left.
func (s *Store) Prune(ctx context.Context, horizon time.Time, afterRef int64) (int64, error) {
	var aged []agedEvent
	reached := afterRef
	err := s.View(ctx, func(tx *Tx) error {
		young := false
		return tx.query("SELECT ref, org_id, accepted_at FROM events WHERE ref > $1 ORDER BY ref LIMIT $2", args{afterRef, sweepSize},
			func(rows cursor) error {
				var event agedEvent
				if err := rows.Scan(&event.ref, &event.orgID, &event.acceptedAt); err != nil || young {
					return err
				}
				switch {
				case event.acceptedAt < micros(horizon):
					aged, reached = append(aged, event), event.ref
				case event.acceptedAt > micros(tx.now.Add(time.Minute)): // from a clock that ran ahead; it must not block the rest
					reached = event.ref
				default:
					young = true
				}
				return nil
			})
	})
	if err == nil && len(aged) > 0 {
		err = s.transact(ctx, writing, func(tx *Tx) error { return tx.prune(aged, horizon) })
	}
	if err != nil {
		return afterRef, err
	}
	return reached, nil
}

func (tx *Tx) prune(aged []agedEvent, horizon time.Time) error {
	var orgIDs, refs, needed []int64
	for _, event := range aged {
		orgIDs, refs = append(orgIDs, event.orgID), append(refs, event.ref)
	}
	if _, err := tx.lockOrgs(orgIDs); err != nil {
		return err
	}
	err := tx.queryEach("SELECT event_ref FROM deliveries /*, each*/ WHERE event_ref = $1 AND (status = 'pending' OR redeliveries > 0 OR changed_at >= $2)",
		each(refs, micros(horizon)), onto(&needed))
	if err != nil {
		return err
	}
	slices.Sort(needed)
	refs = refs[:0]
	prunedThrough := map[int64]int64{}
	for _, event := range aged {
		if _, isNeeded := slices.BinarySearch(needed, event.ref); !isNeeded {
			refs, prunedThrough[event.orgID] = append(refs, event.ref), event.acceptedAt
		}
	}

	var deliveryIDs []int64
	if err := tx.queryEach("DELETE FROM deliveries /*USING each*/ WHERE event_ref = $1 RETURNING id", each(refs), onto(&deliveryIDs)); err != nil {
		return err
	}
	if err := tx.deleteAttempts(deliveryIDs); err != nil {
		return err
	}
	if err := tx.execEach("DELETE FROM events /*USING each*/ WHERE ref = $1", each(refs)); err != nil {
		return err
	}
	var marks []args
	for orgID, position := range prunedThrough {
		marks = append(marks, args{orgID, position})
	}
	return tx.execEach("UPDATE org_counters SET pruned_through = $2 /*FROM each*/ WHERE org_id = $1 AND pruned_through < $2", marks)
}

func (tx *Tx) deleteAttempts(deliveryIDs []int64) error {
	return tx.execEach("DELETE FROM attempts /*USING each*/ WHERE delivery_id = $1", each(deliveryIDs))
}

// ForgetAnswers deletes one batch of expired idempotent answers, and reports whether more may be left.
func (s *Store) ForgetAnswers(ctx context.Context) (more bool, err error) {
	var expired [][]byte
	err = s.View(ctx, func(tx *Tx) error {
		return tx.query("SELECT digest FROM idempotent_answers WHERE created_at < $1 ORDER BY created_at LIMIT $2",
			args{tx.answersExpireBefore(), sweepSize}, onto(&expired))
	})
	if err != nil || len(expired) == 0 {
		return false, err
	}
	return len(expired) == sweepSize, s.Update(ctx, NoOrg, func(tx *Tx) error {
		return tx.execEach(deleteExpiredAnswer, each(expired, tx.answersExpireBefore()))
	})
}

// Abandon does one batch of the work of disabling the webhooks that were stopped
// before horizon and cancelling their deliveries, and reports whether it found any.
func (s *Store) Abandon(ctx context.Context, horizon time.Time) (more bool, err error) {
	const overdue = "stopped_at > 0 AND stopped_at < $1 AND (reason <> 'abandoned' OR pending > 0)"
	found, err := Read(ctx, s, func(tx *Tx) ([]*hook.Queue, error) {
		return queues.find(tx, "WHERE "+overdue+" LIMIT 1", micros(horizon))
	})
	if err != nil || len(found) == 0 {
		return false, err
	}
	return true, s.Update(ctx, found[0].OrgID, func(tx *Tx) error {
		still, err := queues.find(tx, "WHERE "+overdue+" AND webhook_ref = $2", micros(horizon), found[0].WebhookRef)
		if err != nil || len(still) == 0 {
			return err
		}
		return tx.abandon(still[0])
	})
}

func (tx *Tx) abandon(queue *hook.Queue) error {
	// Newest first, so that every lane still has its head if someone resumes halfway.
	cancelled, err := deliveries.find(tx, "WHERE webhook_ref = $1 AND "+isPending+" ORDER BY status DESC, id DESC LIMIT $2", queue.WebhookRef, sweepSize)
	if err != nil {
		return err
	}
	if queue.Reason != hook.Abandoned {
		queue.Stop(hook.Disabled, hook.Abandoned, tx.now)
		if err := tx.alertStop(queue, ""); err != nil {
			return err
		}
	}
	for _, delivery := range cancelled {
		delivery.Finish(hook.Cancelled, tx.now)
	}
	if queue.Pending -= int64(len(cancelled)); len(cancelled) < sweepSize {
		queue.Pending = 0
	}
	if err := deliveries.update(tx, cancelled...); err != nil {
		return err
	}
	// A redelivery still asked for would keep its event from retention for ever.
	queue.Redeliveries = 0
	if err := tx.exec("UPDATE deliveries SET redeliveries = 0 WHERE webhook_ref = $1 AND redeliveries > 0", queue.WebhookRef); err != nil {
		return err
	}
	return tx.saveQueue(queue)
}
