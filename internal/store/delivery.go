package store

import (
	"cmp"
	"math"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// A queue must be read through its partial index, however long the log behind it.
// SQLite uses one only where the query repeats its condition. And given "= … ORDER BY id",
// a planner may walk the whole log in order of id; given a range, only the index has the order.
const (
	isUnsettled    = "status <> 'succeeded'"
	isPending      = "status BETWEEN 'pending' AND 'pending' AND " + isUnsettled
	pendingInOrder = isPending + " ORDER BY status, id"
	// headOfLane is the id of the oldest delivery of webhook $1 in lane $2.
	headOfLane = `(SELECT id FROM deliveries lane
		WHERE lane.webhook_ref = $1 AND lane.object_lane BETWEEN $2 AND $2 AND lane.object_lane <> '' ORDER BY lane.object_lane, lane.id LIMIT 1)`
)

var deliveries = newTable("deliveries", func(d *hook.Delivery) []column {
	return []column{
		{key, "webhook_ref", &d.WebhookRef},
		{key, "id", &d.ID},
		{fixed, "org_id", &d.OrgID},
		{fixed, "event_ref", &d.EventRef},
		{fixed, "sequence", &d.Sequence},
		{mutable, "status", &d.Status},
		{mutable, "attempts", &d.Attempts},
		{mutable, "step", &d.Step},
		{mutable, "next_attempt_at", asTime(&d.NextAttemptAt)},
		{mutable, "redeliveries", &d.Redeliveries},
		{mutable, "changed_at", asTime(&d.ChangedAt)},
		{mutable, "exhausted_at", asTime(&d.ExhaustedAt)},
		{mutable, "object_lane", &d.ObjectLane},
		{mutable, "leads_lane", &d.LeadsLane},
	}
})

type attemptRow struct {
	hook.Attempt
	deliveryID, orgID int64
}

var attempts = newTable("attempts", func(a *attemptRow) []column {
	return []column{
		{key, "delivery_id", &a.deliveryID},
		{key, "number", &a.Number},
		{fixed, "org_id", &a.orgID},
		{fixed, "manual", &a.Manual},
		{fixed, "started_at", asTime(&a.StartedAt)},
		{fixed, "duration_ns", &a.Duration},
		{fixed, "status_code", &a.StatusCode},
		{fixed, "error", &a.Error},
		{fixed, "response_body", &a.ResponseBody},
	}
})

// DeliveryFilter narrows a webhook's log. Empty fields select all.
type DeliveryFilter struct {
	Status  hook.DeliveryStatus
	EventID string
}

// Deliveries lists a webhook's deliveries, newest first. A beforeID of 0 is the start.
func (tx *Tx) Deliveries(webhook *hook.Webhook, filter DeliveryFilter, beforeID int64, limit int) (Page[hook.DeliveryLog], error) {
	clauses, input := "webhook_ref = $1 AND deliveries.id < $2", args{webhook.Ref, cmp.Or(beforeID, math.MaxInt64), limit + 1}
	switch {
	case filter.EventID != "":
		clauses += " AND $4 IN ('', status) AND event_ref = (SELECT ref FROM events WHERE id = $5 AND org_id = $6)"
		input = append(input, string(filter.Status), filter.EventID, webhook.OrgID)
	case filter.Status == hook.Succeeded:
		clauses += " AND status = 'succeeded'"
	case filter.Status != "":
		clauses, input = clauses+" AND status = $4 AND "+isUnsettled, append(input, string(filter.Status))
	}
	logs, err := tx.findLogs(clauses+" ORDER BY deliveries.id DESC LIMIT $3", input...)
	return pageOf(logs, limit), err
}

// Delivery returns one of a webhook's deliveries.
func (tx *Tx) Delivery(webhook *hook.Webhook, id int64) (*hook.DeliveryLog, error) {
	logs, err := tx.findLogs("webhook_ref = $1 AND deliveries.id = $2", webhook.Ref, id)
	return first("delivery", logs, err)
}

// CROSS JOIN keeps SQLite from starting at the events.
var selectLogs = "SELECT " + deliveries.list + ", events.id, events.type FROM deliveries CROSS JOIN events WHERE events.ref = event_ref AND "

func (tx *Tx) findLogs(clauses string, input ...any) ([]*hook.DeliveryLog, error) {
	var logs []*hook.DeliveryLog
	byID := map[int64]*hook.DeliveryLog{}
	var attempted []int64
	err := tx.query(selectLogs+clauses, input, func(rows cursor) error {
		log := new(hook.DeliveryLog)
		err := rows.Scan(append(deliveries.fields(&log.Delivery), &log.EventID, &log.EventType)...)
		logs, byID[log.ID] = append(logs, log), log
		if log.Attempts > 0 {
			attempted = append(attempted, log.ID)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	history, err := attempts.findEach(tx, "/*, each*/ WHERE delivery_id = $1 ORDER BY number", each(attempted))
	for _, attempt := range history {
		log := byID[attempt.deliveryID]
		log.History = append(log.History, attempt.Attempt)
	}
	return logs, err
}

// CheckRedelivery says why a delivery cannot be sent now, if it cannot.
func (tx *Tx) CheckRedelivery(webhook *hook.Webhook, delivery *hook.Delivery) error {
	if err := webhook.Queue.CheckEnabled(); err != nil {
		return err
	}
	if erased, err := tx.isErased(delivery.EventRef); err != nil {
		return err
	} else if erased {
		return ErrErased
	}
	if delivery.Status != hook.Pending {
		return nil
	}
	head, err := tx.laneHead(webhook, delivery)
	if err == nil && head.ID != delivery.ID {
		return hook.Refuse(hook.CodeBehindHead, "the delivery waits behind delivery %d (sequence %d), which must go first", head.ID, head.Sequence)
	}
	return err
}

// Redeliver asks for one more attempt at a finished delivery, or for the next
// attempt at a lane's head to be made now.
func (tx *Tx) Redeliver(webhook *hook.Webhook, delivery *hook.Delivery) error {
	if err := tx.CheckRedelivery(webhook, delivery); err != nil || delivery.Status == hook.Pending && delivery.Redeliveries > 0 {
		return err
	}
	delivery.Redeliveries++
	delivery.ChangedAt = tx.now
	webhook.Queue.Redeliveries++
	if err := deliveries.update(tx, delivery); err != nil {
		return err
	}
	return tx.saveQueue(&webhook.Queue)
}

func (tx *Tx) laneHead(webhook *hook.Webhook, pending *hook.Delivery) (*hook.Delivery, error) {
	switch webhook.Ordering {
	case hook.Strict:
		return deliveries.get(tx, "delivery", "WHERE webhook_ref = $1 AND "+pendingInOrder+" LIMIT 1", webhook.Ref)
	case hook.PerObject:
		return deliveries.get(tx, "delivery", "WHERE webhook_ref = $1 AND id = "+headOfLane, webhook.Ref, string(pending.ObjectLane))
	default:
		return pending, nil
	}
}

// Blocker returns the failed delivery whose retry is next, or nil if none is awaited.
func (tx *Tx) Blocker(webhook *hook.Webhook) (*hook.DeliveryLog, error) {
	heads := "leads_lane AND next_attempt_at > 1 ORDER BY next_attempt_at, id"
	if webhook.Ordering == hook.Strict {
		heads = pendingInOrder
	}
	found, err := deliveries.find(tx, "WHERE webhook_ref = $1 AND "+heads+" LIMIT 1", webhook.Ref)
	if err != nil || len(found) == 0 || found[0].Step == 0 {
		return nil, err
	}
	return tx.Delivery(webhook, found[0].ID)
}

// objectLane is one lane of a per_object webhook.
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

func (s laneSet) inputs() []args {
	inputs := make([]args, 0, len(s))
	for lane := range s {
		inputs = append(inputs, args{lane.webhookRef, string(lane.name)})
	}
	return inputs
}

// leadLanes marks the oldest delivery of each lane as its head, and reports those that were not yet.
func (tx *Tx) leadLanes(lanes laneSet, promoted func(webhookRef, id int64)) error {
	const promote = "UPDATE deliveries SET leads_lane = TRUE /*FROM each*/ WHERE webhook_ref = $1 AND NOT leads_lane AND id = " + headOfLane + " RETURNING webhook_ref, id"
	return tx.queryEach(promote, lanes.inputs(), func(rows cursor) error {
		var webhookRef, id int64
		err := rows.Scan(&webhookRef, &id)
		if err == nil {
			promoted(webhookRef, id)
		}
		return err
	})
}
