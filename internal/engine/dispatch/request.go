package dispatch

import (
	"errors"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/store"
)

const (
	// maxBuildTime limits the time for building a batch with expensive transformations. The limit keeps each turn on
	// a processor short. It also bounds a later read of the log, which builds the batch again.
	maxBuildTime = 50 * time.Millisecond
	// largeBatchBytes is the size above which signing a batch needs a processor from the budget.
	largeBatchBytes = 4 * store.MaxTaskData
)

// request is a request that is being built. It has the tasks, their rendered bodies, and the resources reserved for
// them.
type request struct {
	// progress is ready when the request is built, and denied if the node had no room to build it.
	progress progress
	tasks    []store.Task
	parts    []render.Part
	// renderErr is why the only task has no body.
	renderErr error
	bytes     int

	// topUp is ready if the runner has read more than it may keep, to fill this request's batch.
	topUp progress
	// payload is the shared data of a large task.
	payload *payload

	// extraSlot is needed when the webhook has another request in flight.
	extraSlot         limit.Grant
	extraSlotProgress progress
	// batchMemory covers what the request has beyond [store.MaxTaskData].
	batchMemory    limit.Grant
	hasBatchMemory bool
	// processor is kept from processorSince until the heavy work on the request is done.
	processor      limit.Grant
	processorSince time.Time
}

// buildRequest moves the next tasks from the lookahead into the request, and renders their bodies.
func (r *runner) buildRequest() {
	q := &r.request
	// The request gets its own copy, because the runner goes on changing the lookahead's webhook.
	webhook := new(*r.queue.webhook)
	// The time is signed, so it must be exactly as it will be stored.
	sentAt := time.Now().Truncate(time.Millisecond)

	for len(q.tasks) < r.queue.batchSize() {
		next := r.queue.next(false)
		if next == nil || !q.accepts(next) {
			break
		}
		if added := r.addTask(*next, webhook, sentAt); !added {
			break
		}
		r.queue.removeNext()
	}

	q.progress = ready
	if len(q.tasks) == 0 {
		q.progress = denied
	}
	q.batchMemory.Shrink(batchWeight(q.bytes))
	if q.bytes > largeBatchBytes {
		r.takeProcessor()
	}
}

// accepts reports whether a task may join the tasks that the request has.
func (q *request) accepts(next *store.Task) bool {
	if len(q.tasks) == 0 {
		return true
	}
	// These tasks go alone: a redelivery, a task whose body failed, and a task whose data is not in memory.
	if q.tasks[0].Manual || next.Manual || q.renderErr != nil || isLarge(next) {
		return false
	}
	if q.hasProcessor() && time.Since(q.processorSince) >= maxBuildTime {
		return false
	}

	// A delivery remembers the size at which its batch was split.
	size := len(q.tasks) + 1
	for i := range q.tasks {
		if !q.tasks[i].Delivery.AllowsBatchOf(size) {
			return false
		}
	}
	return next.Delivery.AllowsBatchOf(size)
}

// addTask renders a task's body and adds the task to the request. It reports false if the task must wait
// for a later request. A first task whose body fails is added, so that the failure is recorded as its attempt.
func (r *runner) addTask(task store.Task, webhook *hook.Webhook, sentAt time.Time) bool {
	q := &r.request
	usesPayload := isLarge(&task)
	if usesPayload {
		task.Event = r.payload.event
	}

	part, renderErr := r.renderBody(profile.Delivery{
		Event:      task.Event,
		Webhook:    webhook,
		DeliveryID: task.Delivery.ID,
		Sequence:   task.Delivery.Sequence,
		Attempt:    task.Delivery.Attempts + 1,
		SentAt:     sentAt,
	})
	if errors.Is(renderErr, expr.ErrHeavy) {
		return false
	}

	bytes := q.bytes
	if renderErr == nil && webhook.Batch.IsOn() {
		bytes += max(part.SizeInBatch(), task.Event.Size())
	} else if webhook.Transform.Body != "" {
		bytes += part.Body.Len()
	}
	if len(q.tasks) > 0 && (renderErr != nil || !r.batchMayGrowTo(bytes)) {
		return false
	}

	if usesPayload {
		q.payload = r.payload
		r.payload = nil
	}
	q.tasks = append(q.tasks, task)
	q.parts = append(q.parts, part)
	q.renderErr = renderErr
	q.bytes = bytes
	return true
}

// renderBody renders the body of one delivery. It returns [expr.ErrHeavy] only if an expensive transformation cannot
// get the memory or the processor that it needs.
func (r *runner) renderBody(delivery profile.Delivery) (render.Part, error) {
	part, err := render.Shape(r.profile, delivery, expr.Light)
	if errors.Is(err, expr.ErrHeavy) && r.reserveBatchMemory() && r.takeProcessor() {
		return render.Shape(r.profile, delivery, expr.Full)
	}
	return part, err
}

func (r *runner) batchMayGrowTo(bytes int) bool {
	if bytes > hook.MaxBatchBytes {
		return false
	}
	return bytes <= store.MaxTaskData || r.reserveBatchMemory()
}

// reserveBatchMemory reports whether the request has, or can get, the memory for a whole batch.
func (r *runner) reserveBatchMemory() bool {
	q := &r.request
	if !q.hasBatchMemory {
		pool := r.dispatcher.limits.ExtraSendSlots
		q.batchMemory, q.hasBatchMemory = pool.TryAcquire(r.orgID, batchWeight(hook.MaxBatchBytes))
	}
	return q.hasBatchMemory
}

func (r *runner) takeExtraSlot() {
	slot, ok := r.dispatcher.limits.ExtraSendSlots.TryAcquire(r.orgID, requestWeight(r.queue.next(false)))
	if !ok {
		r.request.extraSlotProgress = denied
		return
	}
	r.request.extraSlot = slot
	r.request.extraSlotProgress = ready
}

// takeProcessor waits for a processor. It reports false only if the server is stopping.
func (r *runner) takeProcessor() bool {
	q := &r.request
	if q.hasProcessor() {
		return true
	}
	processor, err := r.dispatcher.limits.SendProcessors.Acquire(r.ctx, r.orgID, 1)
	if err != nil {
		return false
	}
	q.processor = processor
	q.processorSince = time.Now()
	return true
}

// dropRequest gives up the next request. The tasks that it took from the lookahead are read again.
func (r *runner) dropRequest() {
	if len(r.request.tasks) > 0 || r.request.topUp == ready {
		r.queue.clear()
	}
	r.request.release()
	r.request = request{}
}

func (q *request) hasProcessor() bool {
	return !q.processorSince.IsZero()
}

// releaseProcessor releases the processor after a delay that equals the time it was in use. The delay accounts for
// sending, which also uses CPU time.
func (q *request) releaseProcessor() {
	if !q.hasProcessor() {
		return
	}
	processor := q.processor
	time.AfterFunc(time.Since(q.processorSince), processor.Release)
	q.processor = limit.Grant{}
	q.processorSince = time.Time{}
}

func (q *request) release() {
	q.releaseProcessor()
	q.payload.release()
	q.extraSlot.Release()
	q.batchMemory.Release()
}
