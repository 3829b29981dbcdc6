package store

import (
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
		{mutable, "dismissed", &d.Dismissed},
		{mutable, "cancel_job_id", asOptional(&d.CancelJobID)},
		{mutable, "batch_limit", asOptional(&d.BatchLimit)},
		{fixed, "unfiltered", &d.Unfiltered},
	}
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
	if delivery.Status == hook.Pending {
		if head, err := tx.headOfLane(delivery); err != nil {
			return err
		} else if head.ID != delivery.ID {
			return hook.Errorf(hook.CodeBehindHead, "the delivery waits behind delivery %d (sequence %d), which must go first", head.ID, head.Sequence)
		}
	}
	if delivery.ReachedMaxAttempts() {
		return hook.Errorf(hook.CodeLimitExceeded, "the delivery has reached the limit of %d attempts; publish the event again", hook.MaxAttempts)
	}
	return nil
}

// Redeliver asks for one more attempt at a finished delivery, or for the next
// attempt at a lane's head to be made now.
func (tx *Tx) Redeliver(webhook *hook.Webhook, delivery *hook.Delivery) error {
	if err := tx.CheckRedelivery(webhook, delivery); err != nil || delivery.Status == hook.Pending && delivery.Redeliveries > 0 {
		return err
	}
	delivery.Redeliveries++
	delivery.CancelJobID = 0
	delivery.ChangedAt = tx.now
	webhook.Queue.Redeliveries++
	if err := deliveries.update(tx, delivery); err != nil {
		return err
	}
	return tx.saveQueue(&webhook.Queue)
}
