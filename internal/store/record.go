package store

import (
	"context"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Report is an attempt that has been made and is yet to be stored.
type Report struct {
	// Deliveries are those of one request, as they were read when their queue was at Revision.
	Deliveries []hook.Delivery
	Revision   int64
	Outcome    hook.Outcome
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
	Queue      hook.Queue
	Deliveries []*hook.Delivery
}

type recording struct {
	waiter
	Report
	// response is the attempt's response body, if that is long enough to be stored apart.
	response *responseBody
	recorded Recorded
}

// Record stores an attempt and what follows from it, once however often it is
// called. It gives [hook.CodeNotFound] if the deliveries have been deleted, or its partition has changed hands.
func (s *Store) Record(ctx context.Context, report Report) (*Recorded, error) {
	r := &recording{waiter: waiter{mayBeStored: report.Again}, Report: report}
	r.response = s.packResponse(&report.Deliveries[0], report.Outcome.Attempt.ResponseBody)
	c := s.committerFor(report.Deliveries[0].OrgID)
	if err := c.await(ctx, &r.waiter, func() { c.recordings = append(c.recordings, r) }); err != nil {
		return nil, err
	}
	return &r.recorded, nil
}

func (g *group) record() error {
	made := make([]*attemptRow, 0, len(g.recordings))
	g.deliveredAfterCancel = map[int64]int64{}
	for _, r := range g.recordings {
		if r.Fence != (Fence{}) && !slices.Contains(g.fences, r.Fence) {
			r.err = hook.NotFound("lease")
			continue
		}
		queue := g.queues[r.Deliveries[0].WebhookRef]
		isStored, err := g.current(r, queue)
		if hook.CodeOf(err) == hook.CodeNotFound {
			r.err = err
			continue
		}
		if err == nil && !isStored {
			made, err = g.apply(made, r, queue.Queue)
		}
		if err != nil {
			return err
		}
		r.recorded.Queue = *queue.Queue
	}
	return g.tx.saveAttempts(made)
}

// apply changes the deliveries and their queue, and appends the rows to be written.
func (g *group) apply(made []*attemptRow, r *recording, queue *hook.Queue) ([]*attemptRow, error) {
	attempt, sent := r.Outcome.Attempt, r.recorded.Deliveries
	for _, delivery := range sent {
		g.lanes.add(delivery)
		if delivery.CancelJobID != 0 && attempt.Succeeded() {
			g.deliveredAfterCancel[delivery.CancelJobID]++
		}
	}
	effect := r.Outcome.Apply(queue, sent...)
	for _, delivery := range sent {
		if closed := queue.Tally.Count(&attempt); !closed.Hour.IsZero() {
			g.closed = append(g.closed, closedTally{closed, queue})
		}
		row := &attemptRow{Attempt: attempt, delivery: *delivery}
		if row.Number = delivery.Attempts; attempt.Sent.Batch != nil && attempt.Sent.Batch.First.DeliveryID != delivery.ID {
			row.ResponseBody, row.ResponseHeaders, row.Sent.Batch = nil, nil, &hook.SentBatch{Size: attempt.Sent.Batch.Size, First: attempt.Sent.Batch.First}
		}
		if r.response != nil && row.ResponseBody != nil {
			row.ResponseBody = nil
			row.response = r.response
			row.responseID = r.response.id
		}
		made = append(made, row)
	}
	if r.Then != nil {
		if err := r.Then(g.tx, queue, &attempt, effect); err != nil {
			return nil, err
		}
	}
	return made, g.keepSnapshot(queue, r.Snapshot)
}

// current finds the deliveries' rows as they stand, and reports whether the attempt is in them already.
// They are read again only if someone may have changed them.
func (g *group) current(r *recording, queue *openQueue) (isStored bool, err error) {
	if queue == nil {
		return false, hook.NotFound("webhook")
	}
	r.recorded.Deliveries = make([]*hook.Delivery, len(r.Deliveries))
	for i, delivery := range r.Deliveries {
		r.recorded.Deliveries[i] = &delivery
	}
	if queue.Revision == r.Revision && !r.mayBeStored {
		return false, nil
	}

	ids, eventRefs, attemptsBefore := make([]int64, len(r.Deliveries)), make([]int64, len(r.Deliveries)), map[int64]int{}
	for i, delivery := range r.Deliveries {
		ids[i], eventRefs[i], attemptsBefore[delivery.ID] = delivery.ID, delivery.EventRef, delivery.Attempts
	}
	r.recorded.Deliveries, err = deliveries.findEach(g.tx, "WHERE id = $1 AND webhook_ref = $2", each(ids, queue.WebhookRef))
	stored, err := first("delivery", r.recorded.Deliveries, err)
	if err != nil {
		return false, err
	}
	erased, err := g.tx.isErased(eventRefs...)
	if erased {
		r.Outcome.Attempt.ForgetContent()
	}
	return stored.Attempts > attemptsBefore[stored.ID], err
}
