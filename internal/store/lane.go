package store

import (
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// A lane's head is its oldest pending delivery. Every head of a webhook is either the oldest pending delivery
// of them all, or marked with leads_lane, so no query but the backlog's needs to know the webhook's ordering.
// The next functions return a subquery for a delivery's id, given the SQL for a webhook's ref.
// A next_attempt_at above 1, which is [hook.AtOnce], is that of a retry.

func oldestPending(webhookRef string) string {
	return "(SELECT id FROM deliveries head WHERE head.webhook_ref = " + webhookRef + " AND " + pendingInOrder + " LIMIT 1)"
}

func firstHead(webhookRef, clauses string) string {
	return "COALESCE((SELECT id FROM deliveries head WHERE head.webhook_ref = " + webhookRef + " AND leads_lane " + clauses + " LIMIT 1), " + oldestPending(webhookRef) + ")"
}

// soonestHead is due before any other, and latestHead after.
func soonestHead(webhookRef string) string {
	return firstHead(webhookRef, "ORDER BY next_attempt_at, id")
}

func latestHead(webhookRef string) string {
	return firstHead(webhookRef, "ORDER BY next_attempt_at DESC, id DESC")
}

func headOfObjectLane(webhookRef, lane string) string {
	return "(SELECT id FROM deliveries head WHERE head.webhook_ref = " + webhookRef + " AND head.object_lane BETWEEN " + lane + " AND " + lane +
		" AND head.object_lane <> '' ORDER BY head.object_lane, head.id LIMIT 1)"
}

func (tx *Tx) headOfLane(pending *hook.Delivery) (*hook.Delivery, error) {
	switch {
	case pending.LeadsLane:
		return pending, nil
	case pending.AwaitsMark():
		return deliveries.get(tx, "delivery", "WHERE webhook_ref = $1 AND id = "+headOfObjectLane("$1", "$2"), pending.WebhookRef, string(pending.ObjectLane))
	default:
		return deliveries.get(tx, "delivery", "WHERE webhook_ref = $1 AND id = "+oldestPending("$1"), pending.WebhookRef)
	}
}

// Blocker returns the failed delivery whose retry is next, or nil if none is awaited.
func (tx *Tx) Blocker(webhook *hook.Webhook) (*hook.DeliveryLog, error) {
	found, err := deliveries.find(tx, "WHERE webhook_ref = $1 AND id = "+firstHead("$1", "AND next_attempt_at > 1 ORDER BY next_attempt_at, id"), webhook.Ref)
	if err != nil || len(found) == 0 || found[0].Step == 0 {
		return nil, err
	}
	return tx.Delivery(webhook, found[0].ID)
}

// objectLane is one of the lanes whose head has to be looked for when a delivery joins or leaves.
type objectLane struct {
	webhookRef int64
	name       hook.Lane
}

type laneSet map[objectLane]struct{}

func (s laneSet) add(delivery *hook.Delivery) {
	if delivery.ObjectLane != "" {
		s[objectLane{delivery.WebhookRef, delivery.ObjectLane}] = struct{}{}
	}
}

func lanesOf(listed []*hook.Delivery) laneSet {
	lanes := laneSet{}
	for _, delivery := range listed {
		lanes.add(delivery)
	}
	return lanes
}

func (s laneSet) inputs() []args {
	inputs := make([]args, 0, len(s))
	for lane := range s {
		inputs = append(inputs, args{lane.webhookRef, string(lane.name)})
	}
	return inputs
}

var markHeads = bulk{
	sqlite: "UPDATE deliveries SET leads_lane = TRUE WHERE NOT leads_lane AND id = " + headOfObjectLane("$1", "$2") + " RETURNING webhook_ref, id",
	postgres: `UPDATE deliveries SET leads_lane = TRUE FROM unnest($1::bigint[], $2::text[]) AS given (ref, lane)
		WHERE webhook_ref = given.ref AND NOT leads_lane AND id = ` + headOfObjectLane("given.ref", "given.lane") + " RETURNING webhook_ref, id",
}

// markHeads marks the oldest delivery of each lane, and reports those that had no mark yet.
func (tx *Tx) markHeads(lanes laneSet, marked func(webhookRef, id int64)) error {
	return tx.bulk(markHeads, lanes.inputs(), func(rows cursor) error {
		var webhookRef, id int64
		err := rows.Scan(&webhookRef, &id)
		if err == nil {
			marked(webhookRef, id)
		}
		return err
	})
}

func (tx *Tx) unmarkHeads(lanes laneSet) error {
	return tx.execEach("UPDATE deliveries SET leads_lane = FALSE WHERE webhook_ref = $1 AND id = "+headOfObjectLane("$1", "$2"), lanes.inputs())
}
