package store

import (
	"cmp"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// ErrErased refuses to send an erased event.
var ErrErased error = hook.Errorf(hook.CodeEventErased, "the event's data has been erased, so it cannot be sent")

// Erase replaces an event's data by null, drops the responses that may have echoed it, and cancels what is still to be sent of it.
// It takes the event's id or its uid, and returns its id. [Store.PrepareErase] should come first.
func (tx *Tx) Erase(orgID int64, name string) (eventID string, _ error) {
	id, err := tx.eventID(orgID, name)
	if err != nil {
		return "", err
	}
	event, err := eventHeads.get(tx, "event", "WHERE id = $1 AND org_id = $2", id, orgID)
	if err != nil {
		return "", err
	}
	return id, tx.erase(event)
}

func (tx *Tx) erase(event *eventRow) error {
	if err := tx.dropResponses(event.Ref); err != nil {
		return err
	}
	owed, err := deliveries.find(tx, "WHERE event_ref = $1", event.Ref)
	for i := 0; err == nil && i < len(owed); i++ {
		err = tx.withdraw(owed[i])
	}
	tx.erased = true
	// The claim has a hash of the data, which must go when the key expires.
	return cmp.Or(err, tx.detachClaims([]int64{event.Ref}),
		tx.exec("UPDATE events SET stored_data = $2, claim = NULL, filter_notes = NULL, erased = TRUE WHERE ref = $1", event.Ref, []byte("null")))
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
	return cmp.Or(tx.markHeads(lanes, func(int64, int64) {}), tx.saveQueue(queue))
}

// isErased reports whether any of the events is.
func (tx *Tx) isErased(eventRefs ...int64) (erased bool, err error) {
	err = tx.queryEach("SELECT erased FROM events WHERE ref = $1 AND erased", each(eventRefs), into(&erased))
	return erased, err
}
