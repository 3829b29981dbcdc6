package store

import (
	"cmp"
	"strconv"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// isRecoverable leaves out what someone cancelled.
const isRecoverable = "status IN ('exhausted', 'cancelled') AND NOT dismissed"

// canBeSentAgain needs a delivery and its event.
var canBeSentAgain = "NOT erased AND attempts < " + strconv.Itoa(hook.MaxAttempts)

// Recoverable finds the exhausted and abandoned deliveries of the events accepted in a period, up to [hook.MaxRecovered] of them, oldest first.
func (tx *Tx) Recoverable(webhook *hook.Webhook, period hook.Period) ([]int64, error) {
	positions := spanOf(period)
	return tx.recoverable(webhook, isRecoverable+" AND "+acceptanceTime+" > $3 AND "+acceptanceTime+" < $4", positions.after, positions.before)
}

// ExhaustedSinceSuccess finds the deliveries exhausted since the webhook last succeeded.
func (tx *Tx) ExhaustedSinceSuccess(webhook *hook.Webhook) ([]int64, error) {
	return tx.recoverable(webhook, "status = 'exhausted' AND exhausted_at >= $3", micros(webhook.Queue.LastSuccessAt))
}

func (tx *Tx) recoverable(webhook *hook.Webhook, condition string, input ...any) (ids []int64, err error) {
	// The sum keeps a planner from walking the whole log in order instead of the index.
	err = tx.query("SELECT deliveries.id FROM deliveries CROSS JOIN events WHERE events.ref = event_ref AND webhook_ref = $1 AND "+
		canBeSentAgain+" AND "+isUnsettled+" AND "+condition+" ORDER BY deliveries.id + 0 LIMIT $2", append(args{webhook.Ref, hook.MaxRecovered}, input...), onto(&ids))
	return ids, err
}

// Recover puts back those of some deliveries that are still recoverable.
func (tx *Tx) Recover(webhook *hook.Webhook, ids []int64) (int, error) {
	ended, err := tx.findEnded(webhook, isRecoverable, each(ids, webhook.Ref))
	return len(ended), cmp.Or(err, tx.putBack(webhook, ended))
}

// Reinstate is [Tx.Recover] ahead of a resume, which also ends the pause of the heads that lose their place. An enabled
// webhook's could then overtake what is yet to be put back, so those are returned instead, for [Tx.Resume].
func (tx *Tx) Reinstate(webhook *hook.Webhook, ids []int64) (displaced []int64, _ error) {
	const waiting = "SELECT id FROM deliveries WHERE webhook_ref = $1 AND next_attempt_at > 1 AND id = "
	ended, err := tx.findEnded(webhook, isRecoverable, each(ids, webhook.Ref))
	err = cmp.Or(err, tx.query(waiting+oldestPending("$1"), args{webhook.Ref}, onto(&displaced)),
		tx.queryEach(waiting+headOfObjectLane("$1", "$2"), lanesOf(ended).inputs(), onto(&displaced)))
	if webhook.Queue.Status != hook.Enabled {
		err = cmp.Or(err, tx.execEach("UPDATE deliveries SET next_attempt_at = $3 WHERE id = $1 AND webhook_ref = $2", each(displaced, webhook.Ref, micros(hook.AtOnce))))
		displaced = nil
	}
	return displaced, cmp.Or(err, tx.putBack(webhook, ended))
}

// Replay puts back those of some deliveries that had ended by a time, in whatever way, and have not changed since.
func (tx *Tx) Replay(webhook *hook.Webhook, ids []int64, endedBy time.Time) (int, error) {
	ended, err := tx.findEnded(webhook, "status <> 'pending' AND changed_at <= $3", each(ids, webhook.Ref, micros(endedBy)))
	return len(ended), cmp.Or(err, tx.putBack(webhook, ended))
}

// findEnded returns deliveries as they will be once [Tx.putBack] has stored them.
func (tx *Tx) findEnded(webhook *hook.Webhook, condition string, inputs []args) (recovered []*hook.Delivery, _ error) {
	err := tx.queryEach("SELECT "+deliveries.list+`, object_type, object_id FROM deliveries JOIN events ON events.ref = event_ref
		WHERE deliveries.id = $1 AND webhook_ref = $2 AND `+canBeSentAgain+" AND "+condition,
		inputs, func(rows cursor) error {
			delivery, object := new(hook.Delivery), new(hook.Object)
			err := rows.Scan(append(deliveries.fields(delivery), &object.Type, &object.ID)...)
			webhook.Queue.Redeliveries -= delivery.Redeliveries
			delivery.Requeue(webhook.Ordering, *object, tx.now)
			recovered = append(recovered, delivery)
			return err
		})
	if err != nil {
		return nil, err
	}
	return recovered, nil
}

func (tx *Tx) putBack(webhook *hook.Webhook, recovered []*hook.Delivery) error {
	if len(recovered) == 0 {
		return nil
	}
	lanes := lanesOf(recovered)
	if err := tx.demoteHeads(webhook, lanes); err != nil {
		return err
	}
	if err := deliveries.update(tx, recovered...); err != nil {
		return err
	}
	webhook.Queue.Pending += int64(len(recovered))
	return tx.requeued(webhook, lanes)
}

// demoteHeads makes way for older deliveries. A "try now" is dropped with the
// lead, since it would jump the queue.
func (tx *Tx) demoteHeads(webhook *hook.Webhook, lanes laneSet) error {
	if webhook.Queue.Redeliveries > 0 {
		const isAloneInLane = "leads_lane AND object_lane = ''"
		hurried, err := deliveries.find(tx, "WHERE webhook_ref = $1 AND redeliveries > 0 AND status = 'pending' AND NOT ("+isAloneInLane+")", webhook.Ref)
		if err != nil {
			return err
		}
		for _, delivery := range hurried {
			webhook.Queue.Redeliveries -= delivery.Redeliveries
			delivery.Redeliveries, delivery.NextAttemptAt = 0, hook.AtOnce
		}
		if err := deliveries.update(tx, hurried...); err != nil {
			return err
		}
	}
	return tx.unmarkHeads(lanes)
}

// requeued finishes a change that made deliveries pending.
func (tx *Tx) requeued(webhook *hook.Webhook, lanes laneSet) error {
	if err := tx.markHeads(lanes, func(int64, int64) {}); err != nil {
		return err
	}
	if webhook.Queue.Reason == hook.Abandoned {
		webhook.Queue.StoppedAt = tx.now // or the janitor would cancel them again
	}
	return tx.saveQueue(&webhook.Queue)
}

// Missed looks at the first events of a period, and returns those of a subscribed type that never had a
// delivery to the webhook. It also returns the rest of the period, or nil. [Tx.Enqueue] looks again under the lock.
func (tx *Tx) Missed(webhook *hook.Webhook, period hook.Period) (eventRefs []int64, rest *hook.Period, err error) {
	const step = 5000
	positions, _, err := tx.positionsOf(webhook.OrgID, period)
	if err != nil {
		return nil, nil, err
	}
	read := 0
	err = tx.query(`
		SELECT page.accepted_at, COALESCE(clock_at, page.accepted_at), page.ref, type, extras, erased OR EXISTS (SELECT 1 FROM deliveries WHERE event_ref = page.ref AND webhook_ref = $1)
			OR `+isCancelledFor("page.ref", "$1")+`
		FROM (SELECT accepted_at, ref FROM events_in_feed WHERE org_id = $2 AND accepted_at > $3 AND accepted_at < $4 ORDER BY accepted_at LIMIT $5) page
		CROSS JOIN events WHERE events.ref = page.ref ORDER BY page.accepted_at`,
		args{webhook.Ref, webhook.OrgID, positions.after, positions.before, step}, func(rows cursor) error {
			var ref int64
			var eventType string
			var owed bool
			var acceptedAt time.Time
			var extras hook.Extras
			read++
			err := rows.Scan(&positions.after, asTime(&acceptedAt), &ref, &eventType, asExtras(&extras), &owed)
			if !owed && period.Contains(acceptedAt) && webhook.Patterns.Match(eventType) && extras.Reaches(webhook.ID, webhook.Channels) {
				eventRefs = append(eventRefs, ref)
			}
			return err
		})
	if read == step {
		rest = &hook.Period{Since: period.Since, Until: period.Until, After: time.UnixMicro(positions.after)}
	}
	return eventRefs, rest, err
}

// Enqueue adds a delivery at the webhook's tail for each of the events that has none there.
func (tx *Tx) Enqueue(webhook *hook.Webhook, eventRefs []int64) (int, error) {
	var owed []*hook.Event
	err := tx.bulk(bulk{
		sqlite: `SELECT ref, object_type, object_id FROM events
			WHERE ref = $1 AND NOT erased AND NOT EXISTS (SELECT 1 FROM deliveries WHERE event_ref = ref AND webhook_ref = $2)`,
		postgres: `SELECT ref, object_type, object_id FROM events
			WHERE ref = ANY($1) AND NOT erased AND NOT EXISTS (SELECT 1 FROM deliveries WHERE event_ref = ref AND webhook_ref = ($2::bigint[])[1]) ORDER BY accepted_at`,
	}, each(eventRefs, webhook.Ref), func(rows cursor) error {
		event := new(hook.Event)
		owed = append(owed, event)
		return rows.Scan(&event.Ref, &event.Object.Type, &event.Object.ID)
	})
	if err != nil || len(owed) == 0 {
		return 0, err
	}
	ids, err := tx.nextIDs(len(owed))
	if err != nil {
		return 0, err
	}
	added, lanes := make([]*hook.Delivery, len(owed)), laneSet{}
	for i, event := range owed {
		added[i] = new(webhook.Queue.Append(ids[i], event, webhook.Ordering, tx.now))
		lanes.add(added[i])
	}
	if err := deliveries.insert(tx, added...); err != nil {
		return 0, err
	}
	return len(added), tx.requeued(webhook, lanes)
}
