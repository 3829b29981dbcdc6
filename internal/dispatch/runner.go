package dispatch

import (
	"context"
	"errors"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination"
	"github.com/arauto-webhooks/arauto/internal/fair"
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
	first   fair.Grant
	sending bool
	// payload is the data of the next large task, from when it is asked for until that task starts.
	payload       *payload
	awaitsPayload bool
	// largeBytes is the large data in flight.
	largeBytes int
	// processor is held, if signing is set, from before the last checks until a large task has been signed.
	processor fair.Grant
	signing   bool
	// deleted ends the runner as soon as nothing is in flight.
	deleted bool
	// mayBeDue is set while the stored due time may be earlier than the next send.
	mayBeDue bool
	// restUntil keeps a sending that left no record from being repeated at once.
	restUntil time.Time
}

func newRunner(d *Dispatcher, lease *lease, orgID, webhookRef int64) *runner {
	return &runner{
		ctx: fair.With(d.starting, &fair.Account{OrgID: orgID}), Dispatcher: d, lease: lease, orgID: orgID, webhookRef: webhookRef,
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
			wait, idle = r.linger(), len(r.inFlight) == 0 && r.payload == nil
		}
		if idle && !stopping {
			r.park()
		}
		if len(r.inFlight) == 0 && stopping && r.retire(r) {
			return
		}

		// While a request is out its result wakes the runner, which saves a timer and a shared channel.
		var expired <-chan time.Time
		var stop <-chan struct{}
		if len(r.inFlight) == 0 || !wakeAt.IsZero() {
			timer.Reset(wait)
			expired = timer.C
		}
		if len(r.inFlight) == 0 {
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
		if r.needsReading(now) {
			if err := r.read(now); err != nil {
				return now.Add(errorPause)
			}
			continue
		}
		if r.awaitsPayload && r.webhook.Concurrency() == 1 {
			break
		}
		task := r.next(r.awaitsPayload || r.largeBytes >= r.budget.largePerWebhook)
		if task == nil {
			if r.needsReading(now) {
				continue
			}
			return r.retryAt
		}
		if notBefore := r.webhook.NotBefore(now); notBefore.After(now) {
			return notBefore
		}
		if now.Sub(r.confirmedAt) > trustFor {
			if err := r.confirm(now); err != nil {
				return now.Add(errorPause)
			}
			now = time.Now()
		}
		switch isHeld, err := r.holds.cover(r.orgID); {
		case err != nil:
			return now.Add(errorPause)
		case isHeld: // the poll brings it back once the hold has ended
			return time.Time{}
		case r.stale: // it is read again
		case !r.Leases.cover(r.profile.Timeout):
			return now.Add(errorPause / 10)
		case r.mustStop(): // the lease may be a new one, without this partition
		case !r.makeRoom(task): // it has waited, so anything may have changed
		case len(r.inFlight) == 0:
			r.start(now, fair.Grant{})
		default:
			extra, hasRoom := r.budget.extraRequests.TryAcquire(r.orgID, weightOf(task))
			if !hasRoom {
				return time.Time{} // one of its own results will make room
			}
			r.start(now, extra)
		}
	}
	return time.Time{}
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
	case isLarge && !r.signing: // signing a megabyte for a hundred webhooks would take every processor
		var err error
		r.processor, err = r.budget.signing.Acquire(r.ctx, r.orgID, 1)
		r.signing = err == nil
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
	r.processor.Release()
	if r.signing = false; len(r.inFlight) == 0 {
		r.first.Release()
		r.sending = false
	}
	if len(r.inFlight) == 0 && !r.awaitsPayload || r.mustStop() {
		r.dropPayload()
	}
}

func (r *runner) read(now time.Time) error {
	backlog, err := r.Store.Backlog(r.ctx, r.webhookRef, r.room, int(r.heldBytes.Load()), r.taken())
	if err == nil {
		var profileErr error
		r.send, err = r.Destinations.Open(backlog.Webhook)
		r.profile, profileErr = r.Profiles.Find("profile", backlog.Webhook.Profile)
		err = errors.Join(err, profileErr)
	}
	if err != nil {
		return r.failed(err)
	}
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
func (r *runner) start(now time.Time, extra fair.Grant) {
	webhook := *r.webhook // the runner goes on changing its own
	attempt := &attempt{
		Dispatcher: r.Dispatcher, task: r.begin(now), webhook: &webhook, profile: r.profile, send: r.send, snapshot: r.snapshot,
		fence: r.lease.currentFence(), grantedAt: now,
	}
	if attempt.task.Event.Data == nil {
		event := *attempt.task.Event
		event.Data, r.largeBytes = r.payload.data, r.largeBytes+len(r.payload.data)
		attempt.task.Event, attempt.payload, r.payload = &event, r.payload, nil
	}
	attempt.processor, r.processor, r.signing = r.processor, fair.Grant{}, false
	if r.webhook.Ordering.HasOneLane() { // it has nothing else to do meanwhile, and a new goroutine would have to grow its stack
		r.finish(attempt.run())
		return
	}
	go func() {
		result := attempt.run()
		extra.Release()
		r.results <- result
	}()
}

func (r *runner) finish(result *result) {
	r.largeBytes -= result.largeBytes
	if r.settle(result); result.rest > 0 {
		r.restUntil = time.Now().Add(result.rest)
	}
	if len(r.inFlight) == 0 { // so that webhooks that wait for a place get one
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
