package dispatch

import (
	"context"
	"errors"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination"
	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/store"
)

const (
	// trustFor is how long a copy of the webhook is used unconfirmed. It bounds how
	// late a change made on another node takes effect.
	trustFor = 500 * time.Millisecond
	// errorPause keeps a runner from hammering a store that fails.
	errorPause = time.Second
	// unstorablePause keeps a runner from hammering a receiver when the store refuses the outcome for good.
	unstorablePause = 10 * time.Minute
)

// runner sends one webhook's deliveries.
type runner struct {
	*Dispatcher
	lease             *lease // nil outside a cluster
	orgID, webhookRef int64
	mailbox           mailbox
	results           chan *result

	lookahead
	profile *profile.Profile
	send    destination.Send
	// snapshot is of the webhook and the profile that are in use.
	snapshot *store.Snapshot
	// ctx charges its reads to its org, and ends when no attempt may start.
	ctx context.Context
	// first is its place among the webhooks with a request in flight, if sending is set.
	first   limit.Grant
	sending bool
	// payload is the data of the next large task, from when it is asked for until that task starts.
	payload       *payload
	awaitsPayload bool
	// largeBytes is the large data in flight.
	largeBytes int
	// parcel is the next request. It lasts no longer than one call of advance.
	parcel parcel

	// deleted ends the runner as soon as nothing is in flight.
	deleted bool
	// mayBeDue is set while the stored due time may be earlier than the next send.
	mayBeDue bool
	// restUntil keeps a sending that left no record from being repeated at once.
	restUntil time.Time
}

func newRunner(d *Dispatcher, lease *lease, orgID, webhookRef int64) *runner {
	return &runner{
		ctx: limit.With(d.starting, &limit.Account{OrgID: orgID}), Dispatcher: d, lease: lease, orgID: orgID, webhookRef: webhookRef,
		mailbox: mailbox{signal: make(chan struct{}, 1)}, results: make(chan *result), lookahead: newLookahead(),
	}
}

func (r *runner) run() {
	timer := time.NewTimer(r.linger())
	defer timer.Stop()
	defer r.dropPayload()
	for {
		wakeAt := r.advance()
		stopping := r.mustStop()
		wait, idle := time.Until(wakeAt), false
		if wakeAt.IsZero() || wait > r.linger() {
			wait, idle = r.linger(), r.requests == 0 && r.payload == nil
		}
		if idle && !stopping {
			r.park()
		}
		if r.requests == 0 && stopping && r.retire(r) {
			return
		}

		// While a request is out its result wakes the runner, which saves a timer and a shared channel.
		var expired <-chan time.Time
		var stop <-chan struct{}
		if r.requests == 0 || !wakeAt.IsZero() {
			timer.Reset(wait)
			expired = timer.C
		}
		if r.requests == 0 {
			stop = r.starting.Done()
		}
		var loaded <-chan struct{}
		if r.awaitsPayload {
			loaded = r.payload.loaded
		}
		select {
		case <-loaded:
			r.awaitsPayload = false
			r.unblock()
		case result := <-r.results:
			r.finish(result)
		case <-r.mailbox.signal:
		case <-stop:
		case <-expired:
			if idle && r.retire(r) {
				return
			}
		}
	}
}

// advance starts every attempt that may start now. It returns when to look again,
// or zero if only an update or a result can change anything.
func (r *runner) advance() time.Time {
	defer r.releaseUnused()
	for !r.mustStop() {
		r.absorb(r.mailbox.take(), int(r.heldBytes.Load()))
		if r.isFull() && !r.stale { // a change may have raised the cap
			break
		}
		now := time.Now()
		if now.Before(r.restUntil) {
			return now.Add(errorPause)
		}
		isPacked := len(r.parcel.tasks) > 0
		if isPacked && r.stale {
			r.dropParcel()
			continue
		}
		if !isPacked && r.needsReading(now) {
			if err := r.read(now); err != nil {
				return now.Add(errorPause)
			}
			continue
		}
		var task *store.Task
		if !isPacked {
			if r.awaitsPayload && r.webhook.Concurrency() == 1 {
				break
			}
			if task = r.next(r.awaitsPayload || r.largeBytes >= r.budget.largePerWebhook); task == nil && r.needsReading(now) {
				continue
			} else if task == nil {
				return r.retryAt
			}
			if notBefore := r.webhook.NotBefore(now); notBefore.After(now) {
				return notBefore
			}
			if until := r.fillsUntil(task); until.After(now) && until.Before(now.Add(2*time.Minute)) { // or the clock was set back
				return hook.Earliest(hook.Earliest(until, r.retryAt), now.Add(r.linger()))
			}
		}
		switch isCleared, retryAt := r.clear(&now); {
		case !isCleared:
			return retryAt
		case r.stale, r.mustStop(): // the lease may be a new one, without this partition
		case isPacked:
			r.start(now)
		case r.wantsToppingUp() && r.reserve():
			r.parcel.isToppedUp = true
			if err := r.read(now); err != nil {
				return now.Add(errorPause)
			}
		case !r.makeRoom(task): // it has waited, so anything may have changed
		case r.requests > 0 && !r.takeExtra(task):
			return time.Time{} // one of its own results will make room
		default:
			if r.pack(); len(r.parcel.tasks) == 0 {
				return now.Add(errorPause / 10)
			} else if r.webhook.Transform.Body == "" && r.parcel.bytes <= store.MaxTaskData { // which took no time
				r.start(now)
			}
		}
	}
	return time.Time{}
}

// clear makes the last checks before a request: that the copy is good, that no hold is on, and that the lease will last.
// If one forbids it, it says when to look again. It moves now on where it had to wait.
func (r *runner) clear(now *time.Time) (isCleared bool, retryAt time.Time) {
	if now.Sub(r.confirmedAt) > trustFor {
		if err := r.confirm(*now); err != nil {
			return false, now.Add(errorPause)
		}
		*now = time.Now()
	}
	switch isHeld, err := r.holds.cover(r.orgID); {
	case err != nil:
		return false, now.Add(errorPause)
	case isHeld: // the poll brings it back once the hold has ended
		return false, time.Time{}
	}
	return r.stale || r.Leases.cover(r.profile.Timeout), now.Add(errorPause / 10)
}

func (r *runner) takeExtra(task *store.Task) bool {
	if p := &r.parcel; !p.hasExtra {
		p.extra, p.hasExtra = r.budget.extraRequests.TryAcquire(r.orgID, weightOf(task))
	}
	return r.parcel.hasExtra
}

// dropParcel gives up the next request. Whatever it took from the copy is read again.
func (r *runner) dropParcel() {
	if len(r.parcel.tasks) > 0 || r.parcel.isToppedUp {
		r.ready, r.blocked, r.stale = nil, nil, true
	}
	r.parcel.release()
	r.parcel = parcel{}
}

// makeRoom reports whether the task has all that it needs. If not, it asks or waits for the next thing, always in the same order.
func (r *runner) makeRoom(task *store.Task) bool {
	isLarge := task.Event.Data == nil
	switch {
	case isLarge && (r.payload == nil || r.payload.ref != task.Event.Ref):
		r.dropPayload()
		r.payload, r.awaitsPayload = r.payloads.use(task.Event), true
	case isLarge && r.payload.err != nil:
		if !r.mustStop() && hook.CodeOf(r.payload.err) != hook.CodeNotFound {
			r.Log.Error("cannot read an event's data", "org", r.orgID, "error", r.payload.err)
		}
		r.dropPayload()
		r.stale, r.restUntil = true, time.Now().Add(errorPause)
	case !r.sending:
		if r.first, r.sending = r.budget.firstRequests.TryAcquire(r.orgID, weightOf(task)); r.sending {
			return r.makeRoom(task)
		}
		var err error
		r.first, err = r.budget.firstRequests.Acquire(r.ctx, r.orgID, weightOf(task))
		r.sending = err == nil
	case isLarge && r.parcel.workingSince.IsZero(): // signing a megabyte for a hundred webhooks would take every processor
		r.takeProcessor()
	default:
		return true
	}
	return false
}

func (r *runner) dropPayload() {
	r.payload.release()
	r.payload, r.awaitsPayload = nil, false
}

func (r *runner) mustStop() bool { return r.starting.Err() != nil || r.deleted || r.lease.hasEnded() }

// releaseUnused gives back what the runner would otherwise hold while it waits.
func (r *runner) releaseUnused() {
	if r.dropParcel(); r.requests == 0 {
		r.first.Release()
		r.sending = false
	}
	if r.requests == 0 && !r.awaitsPayload || r.mustStop() {
		r.dropPayload()
	}
}

func (r *runner) read(now time.Time) error {
	portion := r.portion(int(r.heldBytes.Load()))
	if r.parcel.isToppedUp {
		portion = store.Portion{Tasks: r.batchSize(), Bytes: hook.MaxBatchBytes + r.batchSize()<<10, WithLarge: true}
	}
	backlog, err := r.Store.Backlog(r.ctx, r.webhookRef, portion, r.taken())
	if err == nil {
		var profileErr error
		r.send, err = r.Destinations.Open(backlog.Webhook)
		r.profile, profileErr = r.Profiles.Find("profile", backlog.Webhook.Profile)
		err = errors.Join(err, profileErr)
	}
	if err != nil {
		return r.failed(err)
	}
	r.profile = r.profile.For(backlog.Webhook)
	if r.webhook == nil || r.webhook.Queue.Revision != backlog.Webhook.Queue.Revision {
		r.snapshot = r.Store.NewSnapshot(r.webhookRef, render.Snapshot(r.profile, backlog.Webhook))
	}
	r.replace(backlog, now)
	queue := &backlog.Webhook.Queue
	r.mayBeDue = isPolled(queue) && queue.DueAt.Before(now.Add(r.linger()))
	return nil
}

// confirm checks that nobody has changed the webhook, which is cheaper than reading it again.
func (r *runner) confirm(now time.Time) error {
	revision, err := r.Store.Revision(r.ctx, r.webhookRef)
	if err != nil {
		return r.failed(err)
	}
	r.stale, r.confirmedAt = revision != r.webhook.Queue.Revision, now
	return nil
}

func (r *runner) failed(err error) error {
	r.stale = true
	if r.deleted = hook.CodeOf(err) == hook.CodeNotFound; !r.deleted && r.starting.Err() == nil {
		r.Log.Error("cannot read a webhook's queue", "org", r.orgID, "error", err)
	}
	return err
}

// start takes a now from before the lease was checked, so that no pause since can carry the attempt past the lease.
func (r *runner) start(now time.Time) {
	attempt := &attempt{
		Dispatcher: r.Dispatcher, parcel: r.parcel, profile: r.profile, send: r.send, snapshot: r.snapshot, fence: r.lease.currentFence(), grantedAt: now,
	}
	r.begin(attempt.tasks, now)
	if r.parcel = (parcel{}); attempt.isToppedUp && len(r.ready)+len(r.blocked) > 0 { // more than it may keep
		r.ready, r.blocked, r.stale = nil, nil, true
	}
	if attempt.payload != nil {
		r.largeBytes += attempt.payload.event.Size()
	}
	if r.webhook.Ordering.HasOneLane() { // it has nothing else to do meanwhile, and a new goroutine would have to grow its stack
		r.finish(attempt.run())
		return
	}
	go func() { r.results <- attempt.run() }()
}

func (r *runner) finish(result *result) {
	r.largeBytes -= result.largeBytes
	if r.settle(result); result.rest > 0 {
		r.restUntil = time.Now().Add(result.rest)
	}
	if r.requests == 0 { // so that webhooks that wait for a place get one
		r.first.Release()
		r.sending = false
	}
	r.mayBeDue = result.recorded == nil || isPolled(&result.recorded.Queue)
}

func isPolled(queue *hook.Queue) bool { return !queue.DueAt.IsZero() && !queue.IsDrained() }

// park tells the store that nothing can be sent soon, so that the poll leaves the webhook alone.
func (r *runner) park() {
	if !r.mayBeDue || r.deleted {
		return
	}
	if err := r.Store.Park(r.ctx, r.orgID, r.webhookRef); err != nil {
		_ = r.failed(err)
	}
	r.mayBeDue = false
}
