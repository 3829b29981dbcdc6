package store

import (
	"context"
	"time"

	"slices"

	"github.com/arauto-webhooks/arauto/internal/filter"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// RecoverPeriod puts back the exhausted and cancelled deliveries of the events
// accepted in a period, up to [hook.MaxRecovered] of them, oldest first.
func (tx *Tx) RecoverPeriod(webhook *hook.Webhook, period hook.Period) (int, error) {
	positions := spanOf(period)
	return tx.recover(webhook, "status IN ('exhausted', 'cancelled') AND accepted_at > $3 AND accepted_at < $4", positions.after, positions.before)
}

// RecoverSinceSuccess puts back the deliveries exhausted since the webhook last succeeded.
func (tx *Tx) RecoverSinceSuccess(webhook *hook.Webhook) (int, error) {
	return tx.recover(webhook, "status = 'exhausted' AND exhausted_at >= $3", micros(webhook.Queue.LastSuccessAt))
}

func (tx *Tx) recover(webhook *hook.Webhook, condition string, input ...any) (int, error) {
	var recovered []*hook.Delivery
	lanes := laneSet{}
	// The sum keeps a planner from walking the whole log in order instead of the index.
	err := tx.query("SELECT "+deliveries.list+`, object_type, object_id FROM deliveries CROSS JOIN events
		WHERE events.ref = event_ref AND NOT erased AND webhook_ref = $1 AND `+isUnsettled+" AND "+condition+" ORDER BY deliveries.id + 0 LIMIT $2",
		append(args{webhook.Ref, hook.MaxRecovered}, input...), func(rows cursor) error {
			delivery, object := new(hook.Delivery), new(hook.Object)
			err := rows.Scan(append(deliveries.fields(delivery), &object.Type, &object.ID)...)
			webhook.Queue.Redeliveries -= delivery.Redeliveries
			delivery.Requeue(webhook.Ordering, *object, tx.now)
			recovered = append(recovered, delivery)
			lanes.add(delivery)
			return err
		})
	if err != nil || len(recovered) == 0 {
		return 0, err
	}
	if err := tx.demoteHeads(webhook, lanes); err != nil {
		return 0, err
	}
	if err := deliveries.update(tx, recovered...); err != nil {
		return 0, err
	}
	webhook.Queue.Pending += int64(len(recovered))
	return len(recovered), tx.requeued(webhook, lanes)
}

// demoteHeads makes way for older deliveries. A "try now" is dropped with the
// lead, since it would jump the queue.
func (tx *Tx) demoteHeads(webhook *hook.Webhook, lanes laneSet) error {
	if webhook.Ordering != hook.Unordered && webhook.Queue.Redeliveries > 0 {
		hurried, err := deliveries.find(tx, "WHERE webhook_ref = $1 AND redeliveries > 0 AND status = 'pending'", webhook.Ref)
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
	return tx.execEach("UPDATE deliveries SET leads_lane = FALSE /*FROM each*/ WHERE webhook_ref = $1 AND id = "+headOfLane, lanes.inputs())
}

// requeued finishes a change that made deliveries pending.
func (tx *Tx) requeued(webhook *hook.Webhook, lanes laneSet) error {
	if err := tx.leadLanes(lanes, func(int64, int64) {}); err != nil {
		return err
	}
	if webhook.Queue.Reason == hook.Abandoned {
		webhook.Queue.StoppedAt = tx.now // or the janitor would cancel them again
	}
	return tx.saveQueue(&webhook.Queue)
}

// Missed finds, oldest first, up to [hook.MaxBatchDeliveries] events of a period that
// match the webhook and never had a delivery to it. The search may be long, so it
// takes no lock and reads in steps; [Tx.Enqueue] looks again.
func (s *Store) Missed(ctx context.Context, webhook *hook.Webhook, period hook.Period, horizon time.Time) ([]int64, error) {
	const step = 5000
	positions := spanOf(period)
	positions.after = max(positions.after, micros(horizon)-1)
	var missed []int64
	for read := step; read == step && len(missed) < hook.MaxBatchDeliveries; {
		read = 0
		var found []int64
		err := s.View(ctx, func(tx *Tx) error {
			return tx.query(`
				SELECT accepted_at, ref, type, erased OR EXISTS (SELECT 1 FROM deliveries WHERE event_ref = ref AND webhook_ref = $1)
				FROM events WHERE org_id = $2 AND accepted_at > $3 AND accepted_at < $4 ORDER BY accepted_at LIMIT $5`,
				args{webhook.Ref, webhook.OrgID, positions.after, positions.before, step}, func(rows cursor) error {
					var ref int64
					var eventType string
					var owed bool
					read++
					err := rows.Scan(&positions.after, &ref, &eventType, &owed)
					if !owed && webhook.Patterns.Match(eventType) {
						found = append(found, ref)
					}
					return err
				})
		})
		if err == nil && webhook.Filter != "" {
			found, err = s.sift(ctx, webhook.Filter, found)
		}
		if err != nil {
			return nil, err
		}
		missed = append(missed, found...)
	}
	return missed[:min(len(missed), hook.MaxBatchDeliveries)], nil
}

// sift returns the events that a filter lets through. It holds no connection while the filter runs.
func (s *Store) sift(ctx context.Context, expression string, refs []int64) (passed []int64, _ error) {
	compiled, err := filter.Compile(expression)
	if err != nil {
		return nil, err
	}
	for some := range slices.Chunk(refs, 16) {
		found, err := Read(ctx, s, func(tx *Tx) ([]*hook.Event, error) {
			return events.findEach(tx, "/*, each*/ WHERE ref = $1 ORDER BY ref", each(some))
		})
		if err != nil {
			return nil, err
		}
		for _, event := range found {
			if compiled.Judge(filter.NewSubject(event)).Matches {
				passed = append(passed, event.Ref)
			}
		}
	}
	return passed, nil
}

// Enqueue adds a delivery at the webhook's tail for each of the events that has none there.
func (tx *Tx) Enqueue(webhook *hook.Webhook, eventRefs []int64) (int, error) {
	var owed []*hook.Event
	err := tx.queryEach(`
		SELECT ref, object_type, object_id FROM events /*, each*/
		WHERE ref = $1 AND NOT erased AND NOT EXISTS (SELECT 1 FROM deliveries WHERE event_ref = ref AND webhook_ref = $2) ORDER BY accepted_at`,
		each(eventRefs, webhook.Ref), func(rows cursor) error {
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
