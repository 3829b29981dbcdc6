package dispatch

import (
	"errors"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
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
	// sending is set while it counts as one of the webhooks with a request in flight.
	sending bool
	// deleted ends the runner as soon as nothing is in flight.
	deleted bool
	// mayBeDue is set while the stored due time may be earlier than the next send.
	mayBeDue bool
	// restUntil keeps an attempt whose outcome can never be stored from being repeated at once.
	restUntil time.Time
}

func newRunner(d *Dispatcher, lease *lease, orgID, webhookRef int64) *runner {
	return &runner{
		Dispatcher: d, lease: lease, orgID: orgID, webhookRef: webhookRef,
		mailbox: mailbox{signal: make(chan struct{}, 1)}, results: make(chan *result), lookahead: newLookahead(),
	}
}

func (r *runner) run() {
	timer := time.NewTimer(r.linger())
	defer timer.Stop()
	for {
		wakeAt := r.advance()
		stopping := r.mustStop()
		wait, idle := time.Until(wakeAt), false
		if wakeAt.IsZero() || wait > r.linger() {
			wait, idle = r.linger(), len(r.inFlight) == 0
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
		select {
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
	defer r.releaseIfIdle()
	for !r.mustStop() {
		r.absorb(r.mailbox.take())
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
		job := r.next()
		if job == nil {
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
		switch {
		case r.stale:
		case !r.Leases.Outlast(r.profile.Timeout + leaseMargin):
			return now.Add(errorPause)
		case r.mustStop(): // the lease may be a new one, without this partition
		case len(r.inFlight) > 0:
			release := r.slots.tryExtra(r.orgID, len(job.Event.Data))
			if release == nil {
				return time.Time{} // one of its own results will make room
			}
			r.start(now, release)
		case r.sending || r.slots.senders.TryAcquire(1):
			r.sending = true
			r.start(now, func() {})
		default:
			r.sending = r.slots.senders.Acquire(r.starting, 1) == nil // and then look again, since anything may have changed
		}
	}
	return time.Time{}
}

func (r *runner) mustStop() bool { return r.starting.Err() != nil || r.deleted || r.lease.hasEnded() }

func (r *runner) releaseIfIdle() {
	if r.sending && len(r.inFlight) == 0 {
		r.sending = false
		r.slots.senders.Release(1)
	}
}

func (r *runner) read(now time.Time) error {
	backlog, err := r.Store.Backlog(r.starting, r.webhookRef, r.room, r.taken())
	if err == nil {
		var profileErr error
		r.send, err = r.Destinations.Open(backlog.Webhook)
		r.profile, profileErr = r.Profiles.Find("profile", backlog.Webhook.Profile)
		err = errors.Join(err, profileErr)
	}
	if err != nil {
		return r.failed(err)
	}
	r.replace(backlog, now)
	queue := &backlog.Webhook.Queue
	r.mayBeDue = isPolled(queue) && queue.DueAt.Before(now.Add(r.linger()))
	return nil
}

// confirm checks that nobody has changed the webhook, which is cheaper than reading it again.
func (r *runner) confirm(now time.Time) error {
	revision, err := r.Store.Revision(r.starting, r.webhookRef)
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
func (r *runner) start(now time.Time, release func()) {
	webhook := *r.webhook // the runner goes on changing its own
	attempt := &attempt{
		Dispatcher: r.Dispatcher, job: r.begin(now), webhook: &webhook, profile: r.profile, send: r.send,
		fence: r.lease.currentFence(), grantedAt: now,
	}
	if r.webhook.Ordering.HasOneLane() { // it has nothing else to do meanwhile, and a new goroutine would have to grow its stack
		r.finish(attempt.run())
		return
	}
	go func() {
		result := attempt.run()
		release()
		r.results <- result
	}()
}

func (r *runner) finish(result *result) {
	if r.settle(result); result.unstorable {
		r.restUntil = time.Now().Add(unstorablePause)
	}
	r.releaseIfIdle()
	r.mayBeDue = result.recorded == nil || isPolled(&result.recorded.Queue)
}

func isPolled(queue *hook.Queue) bool { return !queue.DueAt.IsZero() && !queue.IsDrained() }

// park tells the store that nothing can be sent soon, so that the poll leaves the webhook alone.
func (r *runner) park() {
	if !r.mayBeDue || r.deleted {
		return
	}
	if err := r.Store.Park(r.starting, r.orgID, r.webhookRef); err != nil {
		_ = r.failed(err)
	}
	r.mayBeDue = false
}
