package dispatch

import "time"

// This file has the actions of a runner that cannot start a request.
//
// A waiting runner takes memory, so it needs either a slot or an idle place. A runner that has neither ends.
// Nothing is lost by that: the waiting list, the poll or the next commit starts a new runner.

// wait blocks until something happens, or until a time unless that is zero.
func (r *runner) wait(until time.Time) {
	r.dropUnused()

	// A runner keeps its slot while its large data loads. Otherwise it would need a slot again when the
	// data is there, and would have to drop the data to wait for that slot.
	needsSlot := r.queue.requests > 0 || r.awaitsPayload && r.slot != nil
	if !needsSlot && !r.tradeSlotForIdlePlace() {
		r.end()
		return
	}
	r.block(until)
}

// backOff is like wait, but a runner that gets no idle place keeps its slot and stays.
func (r *runner) backOff(until time.Time) {
	r.dropUnused()

	if r.queue.requests == 0 && !r.tradeSlotForIdlePlace() && r.slot == nil {
		r.end()
		return
	}
	r.block(until)
}

// idle parks the queue, and ends the runner unless an update arrives soon. While the runner waits, a commit can pass
// new deliveries to it directly, which saves a read.
func (r *runner) idle() {
	r.dropUnused()

	// A runner without an idle place keeps its slot while it parks, so the number of parking runners is bounded too.
	mayStay := r.tradeSlotForIdlePlace()
	r.park()
	if mayStay && !r.deleted {
		if timedOut := r.block(time.Time{}); !timedOut {
			return
		}
	}
	r.end()
}

// end ends the runner, unless mail has come in the meantime.
func (r *runner) end() {
	r.dropRequest()
	r.dropPayload()
	if r.dispatcher.scheduler.retire(r) {
		r.idlePlace.Release()
		r.ended = true
	}
}

// dropUnused releases the resources that the runner has reserved for a request that cannot start now.
func (r *runner) dropUnused() {
	r.dropRequest()
	if r.mustStop() || r.queue.requests == 0 && !r.awaitsPayload {
		r.dropPayload()
	}
}

// tradeSlotForIdlePlace gives the runner's slot back, if the runner has or can get an idle place.
func (r *runner) tradeSlotForIdlePlace() bool {
	if !r.hasIdlePlace {
		r.idlePlace, r.hasIdlePlace = r.dispatcher.limits.IdleRunners.TryAcquire(r.orgID, 1)
	}
	if !r.hasIdlePlace {
		return false
	}

	if r.slot != nil {
		r.dispatcher.scheduler.returnSlot(r.orgID, r.slot)
		r.slot = nil
		r.slotProgress = missing
	}
	return true
}

// block waits for mail, a result, large data, the server's stop or a time. It reports whether the time ran out.
func (r *runner) block(until time.Time) (timedOut bool) {
	// A slot that no request is using has room for one task, however large the task is.
	keepFirst := r.slot != nil && r.queue.requests == 0
	r.queue.trim(keepFirst)

	// While a request is in flight its result wakes the runner, which saves a timer and a shared channel.
	var timeout <-chan time.Time
	if r.queue.requests == 0 || !until.IsZero() {
		timeout = r.setTimer(until)
	}
	var stop <-chan struct{}
	if r.queue.requests == 0 {
		stop = r.dispatcher.accepting.Done()
	}
	var loaded <-chan struct{}
	if r.awaitsPayload {
		loaded = r.payload.loaded
	}

	select {
	case <-r.mailbox.arrived:
	case result := <-r.results:
		r.finishAttempt(result)
	case <-loaded:
		r.awaitsPayload = false
		r.queue.unblock()
	case <-stop:
	case <-timeout:
		return true
	}
	return false
}

// setTimer returns a channel that fires at the given time. The delay is capped at the linger time, because the end of
// a lease sends no signal.
func (r *runner) setTimer(until time.Time) <-chan time.Time {
	delay := r.dispatcher.linger()
	if !until.IsZero() {
		delay = min(delay, time.Until(until))
	}

	if r.timer == nil {
		r.timer = time.NewTimer(delay)
	} else {
		r.timer.Reset(delay)
	}
	return r.timer.C
}
