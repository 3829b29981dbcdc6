package store

import (
	"context"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// MaxTaskData is the most data that comes with a task. Larger data is read when there is room to send it.
const MaxTaskData = 64 << 10

// Task is a delivery with its event.
type Task struct {
	Delivery hook.Delivery
	Event    *hook.Event // whose Data is nil past [MaxTaskData]
	Manual   bool        // a redelivery that someone asked for
}

// QueuePage is the start of a webhook's queue at one moment.
type QueuePage struct {
	Webhook *hook.Webhook
	// Tasks are due, and in the order to send them.
	Tasks []Task
	// More is set when others may be due behind Tasks.
	More bool
	// RetryAt is when the next delivery that is not yet due will be, if any.
	RetryAt time.Time
	// Waiting has the webhook's only lane if that waits for a retry, so that new deliveries are not taken for due.
	Waiting []hook.Lane
}

// Portion is about how much of a backlog to read.
type Portion struct {
	Tasks, Bytes int
	// WithLarge has large data come with its task too.
	WithLarge bool
}

// Backlog reads the start of a webhook's queue, passing over the deliveries in taken.
func (s *Store) Backlog(ctx context.Context, webhookRef int64, portion Portion, taken map[int64]bool) (*QueuePage, error) {
	return Read(ctx, s, func(tx *Tx) (*QueuePage, error) {
		webhook, err := tx.webhookAt(webhookRef)
		if err != nil {
			return nil, err
		}
		backlog := &QueuePage{Webhook: webhook}
		if webhook.Queue.Status != hook.Enabled {
			return backlog, nil
		}
		due, err := tx.dueDeliveries(backlog, portion.Tasks, taken)
		if err == nil && webhook.Batch.IsOn() && webhook.Ordering == hook.PerObject {
			due, err = tx.withFollowers(due, portion.Tasks, taken)
		}
		if err != nil {
			return nil, err
		}
		return backlog, tx.fillTasks(backlog, due, portion)
	})
}

func (tx *Tx) dueDeliveries(backlog *QueuePage, limit int, taken map[int64]bool) ([]*hook.Delivery, error) {
	webhook := backlog.Webhook
	find := func(clauses string, input ...any) ([]*hook.Delivery, error) {
		asked := limit + len(taken)
		found, err := deliveries.find(tx, "WHERE webhook_ref = $1 AND "+clauses+" LIMIT $2", append(args{webhook.Ref, asked}, input...)...)
		backlog.More = len(found) == asked
		return slices.DeleteFunc(found, func(d *hook.Delivery) bool { return taken[d.ID] }), err
	}

	if webhook.Queue.Redeliveries > 0 {
		if asked, err := find("redeliveries > 0 ORDER BY redeliveries, id"); err != nil || len(asked) > 0 {
			backlog.More = true
			return asked, err
		}
	}
	if webhook.Queue.Pending == 0 {
		return nil, nil
	}
	if webhook.Ordering.HasOneLane() { // whose deliveries are all read, so that sending the next needs no read
		pending, err := find(pendingInOrder)
		if waiting := slices.IndexFunc(pending, func(d *hook.Delivery) bool { return d.NextAttemptAt.After(tx.now) }); waiting >= 0 {
			backlog.More, backlog.RetryAt = false, pending[waiting].NextAttemptAt
			backlog.Waiting = []hook.Lane{webhook.Ordering.Lane(pending[waiting].ID, hook.Object{})}
			pending = pending[:waiting]
		}
		return pending, err
	}

	// Retries go first, or a steady flow of new deliveries would starve them.
	err := tx.query("SELECT next_attempt_at FROM deliveries WHERE webhook_ref = $1 AND leads_lane AND next_attempt_at > $2 ORDER BY next_attempt_at LIMIT 1",
		args{webhook.Ref, micros(tx.now)}, into(asTime(&backlog.RetryAt)))
	if err != nil {
		return nil, err
	}
	retries, err := find("leads_lane AND next_attempt_at > $3 AND next_attempt_at <= $4 ORDER BY next_attempt_at, id", micros(hook.AtOnce), micros(tx.now))
	if err != nil || backlog.More {
		return retries, err
	}
	fresh, err := find("leads_lane AND next_attempt_at <= $3 ORDER BY next_attempt_at, id", micros(hook.AtOnce))
	return append(retries, fresh...), err
}

// withFollowers adds to the heads of some objects' lanes the deliveries behind them, which may go in the same batch.
func (tx *Tx) withFollowers(heads []*hook.Delivery, limit int, taken map[int64]bool) ([]*hook.Delivery, error) {
	var lanes []args
	for _, head := range heads {
		if head.Redeliveries == 0 && len(heads) < limit {
			lanes = append(lanes, args{head.WebhookRef, string(head.ObjectLane), head.ID, (limit - 1) / len(heads)})
		}
	}
	followers, err := deliveries.findEach(tx, "WHERE webhook_ref = $1 AND object_lane BETWEEN $2 AND $2 AND object_lane <> '' AND id + 0 > $3 ORDER BY object_lane, id LIMIT $4", lanes)
	var cut hook.Lane
	for _, follower := range followers {
		if taken[follower.ID] || follower.NextAttemptAt.After(tx.now) {
			cut = follower.ObjectLane
		} else if follower.ObjectLane != cut {
			heads = append(heads, follower)
		}
	}
	return heads, err
}

func (tx *Tx) fillTasks(backlog *QueuePage, due []*hook.Delivery, portion Portion) error {
	refs := make([]int64, len(due))
	for i, delivery := range due {
		refs[i] = delivery.EventRef
	}
	owed, err := tx.presentEventsAt(refs, portion.Bytes, map[bool]int{false: MaxTaskData, true: hook.MaxDataBytes}[portion.WithLarge])
	if err != nil {
		return err
	}
	backlog.More = backlog.More || len(owed) < len(due)
	for i, event := range owed {
		backlog.Tasks = append(backlog.Tasks, Task{Delivery: *due[i], Event: event, Manual: due[i].Redeliveries > 0})
	}
	return nil
}
