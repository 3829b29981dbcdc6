package dispatch

import (
	"errors"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// parcel is what one request carries, with all that it holds until it ends.
type parcel struct {
	tasks []store.Task
	parts []render.Part
	// failure is why the only task has no part.
	failure error
	bytes   int

	// extra is its place among a webhook's further requests, and memory covers what it has past [store.MaxTaskData].
	extra, memory limit.Grant
	hasExtra      bool
	hasMemory     bool
	// processor is held, from workingSince, until heavy work on it is done.
	processor    limit.Grant
	workingSince time.Time
	// payload is the shared data of a large task.
	payload *payload
	// isToppedUp says that the runner has read more than it may keep, to fill it.
	isToppedUp bool
}

// hasRoomFor reports whether the batch may grow by a task. A delivery remembers the size at which its batch was split.
func (p *parcel) hasRoomFor(next *store.Task) bool {
	size := len(p.tasks) + 1
	for i := range p.tasks {
		if !p.tasks[i].Delivery.AllowsBatchOf(size) {
			return false
		}
	}
	return next.Delivery.AllowsBatchOf(size)
}

// endWork gives the processor back after as long again, which is left for sending, since that takes a processor too.
func (p *parcel) endWork() {
	if processor := p.processor; !p.workingSince.IsZero() {
		time.AfterFunc(time.Since(p.workingSince), processor.Release)
	}
	p.processor, p.workingSince = limit.Grant{}, time.Time{}
}

func (p *parcel) release() {
	p.endWork()
	p.payload.release()
	p.extra.Release()
	p.memory.Release()
}

// reserve reports whether the parcel has the memory for a whole batch: its events, and their bodies.
func (r *runner) reserve() bool {
	if p := &r.parcel; !p.hasMemory {
		p.memory, p.hasMemory = r.budget.extraRequests.TryAcquire(r.orgID, 2*hook.MaxBatchBytes/requestBytes)
	}
	return r.parcel.hasMemory
}

// wantsToppingUp reports whether a batch could take more than the tasks in hand.
func (r *runner) wantsToppingUp() bool {
	inHand := r.ready[:min(len(r.ready), r.batchSize())]
	return r.batchSize() > 1 && !r.parcel.isToppedUp && !inHand[0].Manual &&
		(r.more && len(inHand) < r.batchSize() || slices.ContainsFunc(inHand, func(task store.Task) bool { return task.Event.Data == nil }))
}

func (r *runner) takeProcessor() bool {
	if p := &r.parcel; p.workingSince.IsZero() {
		var err error
		if p.processor, err = r.budget.signing.Acquire(r.ctx, r.orgID, 1); err != nil {
			return false
		}
		p.workingSince = time.Now()
	}
	return true
}

// pack moves the next tasks into the parcel, with their bodies. It takes none if the node has no room for the first.
func (r *runner) pack() {
	// One turn at a processor is short, and so is a read of the log that makes the batch again.
	const longestWork, largeBatch = 50 * time.Millisecond, 4 * store.MaxTaskData
	p, webhook := &r.parcel, new(*r.webhook)        // the runner goes on changing its own
	sentAt := time.Now().Truncate(time.Millisecond) // as it is stored
	for len(p.tasks) < r.batchSize() && (p.workingSince.IsZero() || len(p.tasks) == 0 || time.Since(p.workingSince) < longestWork) {
		next := r.next(false)
		if next == nil || len(p.tasks) > 0 && (next.Manual || next.Event.Data == nil || !p.hasRoomFor(next)) {
			break
		}
		task := *next
		if task.Event.Data == nil {
			task.Event = r.payload.event
		}
		part, err := r.shape(profile.Delivery{
			Event: task.Event, Webhook: webhook, DeliveryID: task.Delivery.ID, Sequence: task.Delivery.Sequence, Attempt: task.Delivery.Attempts + 1, SentAt: sentAt,
		})
		bytes := p.bytes
		if err == nil && webhook.Batch.IsOn() {
			bytes += max(part.SizeInBatch(), task.Event.Size())
		} else if webhook.Transform.Body != "" {
			bytes += part.Body.Len()
		}
		if errors.Is(err, expr.ErrHeavy) || len(p.tasks) > 0 && (err != nil || bytes > hook.MaxBatchBytes || bytes > store.MaxTaskData && !r.reserve()) {
			break
		}
		if next.Event.Data == nil {
			p.payload, r.payload = r.payload, nil
		}
		r.dropNext()
		if p.tasks, p.parts, p.failure, p.bytes = append(p.tasks, task), append(p.parts, part), err, bytes; err != nil || task.Manual {
			break
		}
	}
	if p.memory.Shrink(int64(2 * p.bytes / requestBytes)); p.bytes > largeBatch {
		r.takeProcessor() // without which the runner is stopping
	}
}

// shape fails with [expr.ErrHeavy] only where there is no room for what a transformation might build.
func (r *runner) shape(delivery profile.Delivery) (render.Part, error) {
	part, err := render.Shape(r.profile, delivery, expr.Light)
	if errors.Is(err, expr.ErrHeavy) && r.reserve() && r.takeProcessor() {
		return render.Shape(r.profile, delivery, expr.Full)
	}
	return part, err
}
