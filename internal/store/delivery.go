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
)

var deliveries = newTable("deliveries", deliveryColumns)

func deliveryColumns(d *hook.Delivery) []column {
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
}

// DeliveryFilter narrows a webhook's log. Empty fields select all.
type DeliveryFilter struct {
	Status  hook.DeliveryStatus
	EventID string
}

// Deliveries lists a webhook's deliveries, newest first. A beforeID of 0 is the start.
func (tx *Tx) Deliveries(webhook *hook.Webhook, filter DeliveryFilter, beforeID int64, limit int) (page Page[hook.DeliveryLog], err error) {
	source, input := "deliveries_in_log WHERE $4 IN ('', status)", args{webhook.Ref, cmp.Or(beforeID, math.MaxInt64), limit + 1, string(filter.Status)}
	switch {
	case filter.EventID != "":
		source = "deliveries WHERE $4 IN ('', status) AND event_ref = (SELECT ref FROM events WHERE id = $5 AND org_id = $6)"
		input = append(input, filter.EventID, webhook.OrgID)
	case filter.Status != "" && filter.Status != hook.Succeeded:
		source = "deliveries WHERE status = $4 AND " + isUnsettled
	}
	var ids []int64
	if err := tx.query("SELECT id FROM "+source+" AND webhook_ref = $1 AND id < $2 ORDER BY id DESC LIMIT $3", input, onto(&ids)); err != nil {
		return page, err
	}
	logs, err := tx.findLogs(webhook, ids...)
	return pageOf(logs, limit), err
}

// Delivery returns one of a webhook's deliveries.
func (tx *Tx) Delivery(webhook *hook.Webhook, id int64) (*hook.DeliveryLog, error) {
	logs, err := tx.findLogs(webhook, id)
	return first("delivery", logs, err)
}

var selectLog = "SELECT " + deliveries.list + `, events.id, events.type,
	first_started_at, COALESCE(first_duration_ns, 0), COALESCE(first_status_code, 0), first_response_body
	FROM deliveries JOIN events ON events.ref = event_ref
	WHERE deliveries.id = $1 AND webhook_ref = $2`

func (tx *Tx) findLogs(webhook *hook.Webhook, ids ...int64) ([]*hook.DeliveryLog, error) {
	var logs []*hook.DeliveryLog
	byID := map[int64]*hook.DeliveryLog{}
	var attempted []int64
	err := tx.queryEach(selectLog, each(ids, webhook.Ref), func(rows cursor) error {
		log, first := new(hook.DeliveryLog), hook.Attempt{Number: 1}
		err := rows.Scan(append(deliveries.fields(&log.Delivery), &log.EventID, &log.EventType,
			asTime(&first.StartedAt), &first.Duration, &first.StatusCode, &first.ResponseBody)...)
		if logs, byID[log.ID] = append(logs, log), log; first.Succeeded() {
			log.History = append(log.History, first)
		}
		if log.Attempts > len(log.History) {
			attempted = append(attempted, log.ID)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	history, err := attempts.findEach(tx, "WHERE delivery_id = $1 ORDER BY number", each(attempted))
	for _, attempt := range history {
		log := byID[attempt.delivery.ID]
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
	head, err := tx.headOfLane(delivery)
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
