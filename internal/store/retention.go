package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// sweepSize is how many rows the janitor's work takes at a time, so that it never holds the writer for long.
const sweepSize = 250

// sweepBytes bounds such work by size too, counting rowBytes for each row, since SQLite overwrites all that it deletes.
const sweepBytes, rowBytes = 1 << 20, 1 << 10

// sweep runs a transaction that deletes much, and then rests for as long again, so that the disk is never the janitor's alone.
func (s *Store) sweep(ctx context.Context, work func(*Tx) error) error {
	began := time.Now()
	err := s.transact(ctx, writing, work)
	pause(ctx, time.Since(began))
	return err
}

type agedEvent struct {
	ref, orgID, acceptedAt int64
	// logRows counts its deliveries and their attempts.
	logRows int
}

// Prune deletes one batch of the events accepted before horizon, with their logs,
// unless a delivery of theirs is pending or has changed since. It looks only past
// afterRef, and returns how far it looked: afterRef again means that nothing is left.
func (s *Store) Prune(ctx context.Context, horizon time.Time, afterRef int64) (reached int64, wasFull bool, _ error) {
	var aged []agedEvent
	reached = afterRef
	young, room := false, sweepBytes
	err := s.View(ctx, func(tx *Tx) error {
		return tx.query(`
			SELECT ref, org_id, accepted_at, clock_at, length(stored_data), (SELECT CAST(COALESCE(SUM(1 + attempts), 0) AS BIGINT) FROM deliveries WHERE event_ref = ref)
			FROM events WHERE ref > $1 ORDER BY ref LIMIT $2`, args{afterRef, sweepSize},
			func(rows cursor) error {
				var event agedEvent
				var bytes int
				var clockAt time.Time
				if err := rows.Scan(&event.ref, &event.orgID, &event.acceptedAt, asTime(&clockAt), &bytes, &event.logRows); err != nil || young || room <= 0 {
					return err
				}
				room -= bytes + (1+event.logRows)*rowBytes
				// Once its position is in the past, the clock may have been the one that was wrong, so the later time counts.
				isAhead := event.acceptedAt > micros(tx.now.Add(time.Minute))
				switch {
				case event.acceptedAt < micros(horizon), isAhead && !clockAt.IsZero() && clockAt.Before(horizon):
					aged, reached = append(aged, event), event.ref
				case isAhead: // from a clock that ran ahead; it must not block the rest
					reached = event.ref
				default:
					young = true
				}
				return nil
			})
	})
	if err == nil {
		err = s.thinOutAged(ctx, aged, horizon)
	}
	if err == nil && len(aged) > 0 {
		err = s.sweep(ctx, func(tx *Tx) error { return tx.prune(aged, horizon) })
		s.scrubbing.within(time.Hour) // not each time, since writes wait for it
	}
	if err != nil {
		return afterRef, false, err
	}
	return reached, !young && (room <= 0 || len(aged) == sweepSize), nil
}

// isStillNeeded is the condition that a delivery keeps its event from retention. The horizon must follow it.
const isStillNeeded = "(status = 'pending' OR redeliveries > 0 OR changed_at >= "

// thinOutAged keeps the deletion short for an event that has had very many attempts.
func (s *Store) thinOutAged(ctx context.Context, aged []agedEvent, horizon time.Time) error {
	for _, event := range aged {
		if event.logRows <= sweepBytes/rowBytes {
			continue
		}
		var isNeeded bool
		err := s.View(ctx, func(tx *Tx) error {
			return tx.query("SELECT EXISTS (SELECT 1 FROM deliveries WHERE event_ref = $1 AND "+isStillNeeded+"$2))",
				args{event.ref, micros(horizon)}, into(&isNeeded))
		})
		if err == nil && !isNeeded {
			err = s.thinOut(ctx, event.orgID, event.ref)
		}
		if err != nil && hook.CodeOf(err) != hook.CodeNotFound { // Its org may have been deleted.
			return err
		}
	}
	return nil
}

func (tx *Tx) prune(aged []agedEvent, horizon time.Time) error {
	var orgIDs, refs, needed []int64
	for _, event := range aged {
		orgIDs, refs = append(orgIDs, event.orgID), append(refs, event.ref)
	}
	if _, err := tx.lockOrgs(orgIDs); err != nil {
		return err
	}
	err := tx.bulk(bulk{
		sqlite:   "SELECT event_ref FROM deliveries WHERE event_ref = ? AND " + isStillNeeded + "?)",
		postgres: "SELECT event_ref FROM deliveries WHERE event_ref = ANY($1) AND " + isStillNeeded + "($2::bigint[])[1])",
	}, each(refs, micros(horizon)), onto(&needed))
	if err != nil {
		return err
	}
	slices.Sort(needed)
	refs = refs[:0]
	var young []int64
	prunedThrough := map[int64]int64{}
	for _, event := range aged {
		if _, isNeeded := slices.BinarySearch(needed, event.ref); isNeeded {
			continue
		}
		refs, prunedThrough[event.orgID] = append(refs, event.ref), event.acceptedAt
		if event.acceptedAt >= tx.answersExpireBefore() {
			young = append(young, event.ref)
		}
	}
	var marks []args
	for orgID, position := range prunedThrough {
		marks = append(marks, args{orgID, position})
	}

	var deliveryIDs []int64
	err = tx.bulk(bulk{
		sqlite:   "DELETE FROM deliveries WHERE event_ref = ? RETURNING id",
		postgres: "DELETE FROM deliveries WHERE event_ref = ANY($1) RETURNING id",
	}, each(refs), onto(&deliveryIDs))
	return cmp.Or(err, tx.deleteAttempts(deliveryIDs), tx.detachClaims(young),
		tx.deleteEvents(refs),
		tx.execEach("UPDATE org_counters SET pruned_through = $2 WHERE org_id = $1 AND pruned_through < $2", marks))
}

func (tx *Tx) deleteEvents(refs []int64) error {
	if sqlite, ok := tx.session.(*sqliteSession); ok && len(refs) > 0 {
		sqlite.checkpointer.count(sweepBytes / pageBytes)
	}
	isListed, list := tx.among("event_ref", "$1", refs)
	if err := tx.exec("DELETE FROM cancelled_events WHERE "+isListed, list); err != nil {
		return err
	}
	return tx.bulk(bulk{sqlite: "DELETE FROM events WHERE ref = ?", postgres: "DELETE FROM events WHERE ref = ANY($1)"}, each(refs), nil)
}

func (tx *Tx) deleteAttempts(deliveryIDs []int64) error {
	var responseIDs []int64
	err := tx.bulk(bulk{
		sqlite:   "DELETE FROM attempts WHERE delivery_id = ? RETURNING COALESCE(response_id, 0)",
		postgres: "DELETE FROM attempts WHERE delivery_id = ANY($1) RETURNING COALESCE(response_id, 0)",
	}, each(deliveryIDs), onto(&responseIDs))
	if err != nil {
		return err
	}
	return tx.releaseResponses(responseIDs)
}

const awaitsAbandoning = "stopped_at > 0 AND (reason <> 'abandoned' OR pending > 0)"

// LongStopped returns a queue that was stopped before horizon and is yet to be abandoned and emptied, unless it is under a hold. An orgID of [NoOrg] takes any org's.
func (tx *Tx) LongStopped(orgID int64, horizon time.Time) (*hook.Queue, error) {
	return queues.get(tx, "webhook", "WHERE "+awaitsAbandoning+" AND stopped_at < $1 AND CAST($2 AS BIGINT) IN (0, org_id) AND NOT "+
		isHeld("queues.org_id")+" LIMIT 1", micros(horizon), orgID)
}

// CancelPending cancels one batch of a queue's pending deliveries and all its redeliveries, and stores the queue.
func (tx *Tx) CancelPending(queue *hook.Queue) error {
	// Newest first, so that every lane still has its head if someone resumes halfway.
	cancelled, err := deliveries.find(tx, "WHERE webhook_ref = $1 AND "+isPending+" ORDER BY status DESC, id DESC LIMIT $2", queue.WebhookRef, sweepSize)
	if err != nil {
		return err
	}
	for _, delivery := range cancelled {
		delivery.Finish(hook.Cancelled, tx.now)
	}
	if queue.Pending -= int64(len(cancelled)); len(cancelled) < sweepSize {
		queue.Pending = 0
	}
	// A redelivery still asked for would keep its event from retention for ever.
	queue.Redeliveries = 0
	return cmp.Or(deliveries.update(tx, cancelled...),
		tx.exec("UPDATE deliveries SET redeliveries = 0 WHERE webhook_ref = $1 AND redeliveries > 0", queue.WebhookRef), tx.saveQueue(queue))
}

// deleteSome deletes one batch of the rows that a condition on $1 selects, in a table with an id, and reports whether more may be left.
func (tx *Tx) deleteSome(table, condition string, value int64) (more bool, err error) {
	size := "0"
	if table == rejectedMessages.name || table == postponedMessages.name {
		size = messageBytes
	}
	var ids []int64
	room := sweepBytes
	err = tx.query("SELECT id, "+size+" FROM "+table+" WHERE "+condition+" LIMIT $2", args{value, sweepSize}, func(rows cursor) error {
		var id int64
		var bytes int
		err := rows.Scan(&id, &bytes)
		if room > 0 {
			ids, room = append(ids, id), room-bytes
		}
		return err
	})
	inputs := make([]args, len(ids))
	for i, id := range ids {
		inputs[i] = args{value, id}
	}
	return room <= 0 || len(ids) == sweepSize, cmp.Or(err, tx.execEach("DELETE FROM "+table+" WHERE "+condition+" AND id = $2", inputs))
}

// forget is deleteSome for what is older than horizon. It looks first, so that an idle server writes nothing.
func (s *Store) forget(ctx context.Context, table, isOlder string, horizon time.Time) (more bool, err error) {
	err = s.View(ctx, func(tx *Tx) error {
		return tx.query("SELECT EXISTS (SELECT 1 FROM "+table+" WHERE "+isOlder+")", args{micros(horizon)}, into(&more))
	})
	if err != nil || !more {
		return false, err
	}
	err = s.sweep(ctx, func(tx *Tx) (err error) {
		more, err = tx.deleteSome(table, isOlder, micros(horizon))
		return err
	})
	return more, err
}
