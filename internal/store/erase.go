package store

import (
	"cmp"
	"context"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// ErrErased refuses to send an erased event.
var ErrErased error = hook.Refuse(hook.CodeEventErased, "the event's data has been erased, so it cannot be sent")

// Erase replaces an event's data by null, drops the answers that may have echoed it, and cancels what is still to be sent of it.
func (s *Store) Erase(ctx context.Context, orgID int64, eventID string) error {
	err := s.Update(ctx, orgID, func(tx *Tx) error {
		event, err := tx.Event(orgID, eventID)
		if err != nil {
			return err
		}
		owed, err := deliveries.find(tx, "WHERE event_ref = $1", event.Ref)
		for i := 0; err == nil && i < len(owed); i++ {
			err = cmp.Or(tx.dropAnswers(owed[i]), tx.withdraw(owed[i]))
		}
		if err != nil {
			return err
		}
		return tx.exec("UPDATE events SET data = $2, erased = TRUE WHERE ref = $1", event.Ref, []byte("null"))
	})
	if err == nil {
		s.erasedSinceScrub.Store(true)
	}
	return err
}

func (tx *Tx) dropAnswers(delivery *hook.Delivery) error {
	made, err := attempts.find(tx, "WHERE delivery_id = $1", delivery.ID)
	for i := 0; err == nil && i < len(made); i++ {
		err = tx.exec("UPDATE alerts SET last_answer = '' WHERE webhook_ref = $1 AND last_answer = $2", delivery.WebhookRef, excerpt(&made[i].Attempt))
	}
	return cmp.Or(err, tx.exec("UPDATE attempts SET response_body = NULL WHERE delivery_id = $1", delivery.ID))
}

// withdraw raises the queue's revision even where nothing is pending, since a redelivery may be in flight.
func (tx *Tx) withdraw(delivery *hook.Delivery) error {
	found, err := queues.find(tx, "WHERE webhook_ref = $1", delivery.WebhookRef)
	if err != nil || len(found) == 0 { // its webhook has been deleted
		return err
	}
	queue, lanes := found[0], laneSet{}
	queue.Redeliveries -= delivery.Redeliveries
	if delivery.Redeliveries = 0; delivery.Status == hook.Pending {
		lanes.add(delivery)
		delivery.Finish(hook.Cancelled, tx.now)
		queue.Pending--
	}
	if err := deliveries.update(tx, delivery); err != nil {
		return err
	}
	return cmp.Or(tx.leadLanes(lanes, func(int64, int64) {}), tx.saveQueue(queue))
}

func (tx *Tx) isErased(eventRef int64) (erased bool, err error) {
	err = tx.query("SELECT erased FROM events WHERE ref = $1", args{eventRef}, into(&erased))
	return erased, err
}

// Scrub empties SQLite's WAL if that may hold erased data. While a reader is in the way, it leaves that to the next call.
func (s *Store) Scrub(ctx context.Context) error {
	database, isSQLite := s.database.(*sqliteDatabase)
	if !isSQLite || !s.erasedSinceScrub.Swap(false) {
		return nil
	}
	emptied, err := database.emptyWAL(ctx)
	if !emptied {
		s.erasedSinceScrub.Store(true)
	}
	return err
}
