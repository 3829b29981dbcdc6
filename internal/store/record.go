package store

import (
	"context"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Report is an attempt that has been made and is yet to be stored.
type Report struct {
	// Delivery is the row as it was read, when its queue was at Revision.
	Delivery hook.Delivery
	Revision int64
	Outcome  hook.Outcome
	// Snapshot is the one that the attempt names, if any.
	Snapshot *Snapshot
	// Fence is zero outside a cluster.
	Fence Fence
	// Again is set when an earlier try at storing it failed, and so may have gone through.
	Again bool
	// Then, unless nil, writes what else follows from the attempt, in the same transaction. It may change the queue.
	Then func(*Tx, *hook.Queue, *hook.Attempt, hook.Effect) error
}

// Recorded is the state that followed an attempt.
type Recorded struct {
	Queue    hook.Queue
	Delivery hook.Delivery
}

type recording struct {
	waiter
	Report
	recorded Recorded
}

// Record stores an attempt and what follows from it, once however often it is
// called. It gives [hook.CodeNotFound] if the delivery has been deleted, or its partition has changed hands.
func (s *Store) Record(ctx context.Context, report Report) (*Recorded, error) {
	r := &recording{waiter: waiter{mayBeStored: report.Again}, Report: report}
	c := s.committerFor(report.Delivery.OrgID)
	if err := c.await(ctx, &r.waiter, func() { c.recordings = append(c.recordings, r) }); err != nil {
		return nil, err
	}
	return &r.recorded, nil
}

func (g *group) record() error {
	made := make([]*attemptRow, 0, len(g.recordings))
	for _, r := range g.recordings {
		if r.Fence != (Fence{}) && !slices.Contains(g.fences, r.Fence) {
			r.err = hook.NotFound("lease")
			continue
		}
		queue, delivery := g.queues[r.Delivery.WebhookRef], &r.recorded.Delivery
		if err := g.current(r, queue); hook.CodeOf(err) == hook.CodeNotFound {
			r.err = err
			continue
		} else if err != nil {
			return err
		}
		if delivery.Attempts < r.Outcome.Attempt.Number {
			before := *delivery
			effect := r.Outcome.Apply(queue.Queue, delivery)
			if delivery.Status != hook.Pending {
				g.lanes.add(&before)
			}
			if r.Then != nil {
				if err := r.Then(g.tx, queue.Queue, &r.Outcome.Attempt, effect); err != nil {
					return err
				}
			}
			if err := g.keepSnapshot(queue.Queue, r.Snapshot); err != nil {
				return err
			}
			if closed := queue.Tally.Count(&r.Outcome.Attempt); !closed.Hour.IsZero() {
				g.closed = append(g.closed, closedTally{closed, queue.Queue})
			}
			made = append(made, &attemptRow{Attempt: r.Outcome.Attempt, delivery: *delivery})
		}
		r.recorded.Queue = *queue.Queue
	}
	return g.tx.saveAttempts(made)
}

// current finds the delivery's row as it stands. It is read again only if someone may have changed it.
func (g *group) current(r *recording, queue *openQueue) error {
	if queue == nil {
		return hook.NotFound("webhook")
	}
	if queue.Revision == r.Revision && !r.mayBeStored {
		r.recorded.Delivery = r.Delivery
		return nil
	}
	stored, err := deliveries.get(g.tx, "delivery", "WHERE webhook_ref = $1 AND id = $2", r.Delivery.WebhookRef, r.Delivery.ID)
	if err != nil {
		return err
	}
	r.recorded.Delivery = *stored
	erased, err := g.tx.isErased(stored.EventRef)
	if erased {
		r.Outcome.Attempt.ForgetContent()
	}
	return err
}
