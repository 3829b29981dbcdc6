package hook

import (
	"time"
)

// Policy says how often to retry and when to give up on a webhook.
type Policy struct {
	Schedule []time.Duration // the pauses between attempts
	Jitter   float64         // the fraction by which a pause may move either way
	// A webhook is paused after this many in a row; 0 is never.
	PauseAfterFailures  int
	PauseAfterExhausted int
	// DisableAfter is how long a webhook may fail before an exhausted delivery disables it; 0 is for ever.
	DisableAfter time.Duration
	// IgnoresGone has a 410 count as any other failure.
	IgnoresGone bool
}

// Outcome is a finished attempt with all that is needed to judge it.
type Outcome struct {
	Attempt  Attempt
	Policy   *Policy
	Ordering Ordering
	// Chance, from 0 to 1, places the next pause within the jitter.
	Chance float64
}

// Effect is what an outcome did that someone may have to be told of.
type Effect struct {
	Exhausted bool // the delivery
	Stopped   bool // the webhook
}

// Apply moves a delivery and its queue to the state that follows the outcome.
func (o *Outcome) Apply(queue *Queue, delivery *Delivery) Effect {
	now := o.Attempt.StartedAt.Add(o.Attempt.Duration)
	wasPending, owed, wasReason := delivery.Status == Pending, delivery.Redeliveries, queue.Reason
	isBusy := now.Sub(queue.LastAttemptAt).Abs() < BusyWithin
	delivery.Attempts, delivery.ChangedAt = o.Attempt.Number, now
	queue.LastAttemptAt = Earliest(Latest(queue.LastAttemptAt, o.Attempt.StartedAt), now)
	if o.Attempt.Manual {
		delivery.Redeliveries = max(0, owed-1)
	}

	if o.Attempt.Succeeded() {
		if wasPending {
			delivery.Redeliveries = 0 // a "try now" has nothing left to try
		}
		delivery.Finish(Succeeded, now)
		queue.Failures, queue.Exhaustions, queue.LastSuccessAt = 0, 0, now
		queue.LastCountedAt, queue.FailingSince, queue.LastError = time.Time{}, time.Time{}, ""
	} else {
		o.fail(queue, delivery, now)
	}

	if wasPending && delivery.Status != Pending {
		queue.Pending--
	}
	queue.Redeliveries -= owed - delivery.Redeliveries
	if queue.IsDrained() && !isBusy {
		queue.DueAt = time.Time{}
	}
	return Effect{Exhausted: wasPending && delivery.Status == Exhausted, Stopped: queue.Reason != wasReason}
}

func (o *Outcome) fail(queue *Queue, delivery *Delivery, now time.Time) {
	queue.LastError = o.Attempt.Failure()
	if o.Attempt.RetryAfter > 0 {
		queue.HeldUntil = Latest(queue.HeldUntil, now.Add(o.Attempt.RetryAfter))
	}
	isGone := o.Attempt.Gone && !o.Policy.IgnoresGone
	if isGone && queue.Status != Disabled {
		queue.Stop(Disabled, Gone, now)
	}
	if o.Attempt.Manual || delivery.Status != Pending {
		return
	}

	queue.FailingSince = Earliest(queue.FailingSince, now)
	if o.counts(queue, now) {
		queue.Failures++
		queue.LastCountedAt = now
	}
	switch {
	case delivery.Step < len(o.Policy.Schedule):
		delivery.NextAttemptAt = Latest(now.Add(o.pause(delivery.Step)), queue.HeldUntil)
		delivery.Step++
	case isGone: // a disabled webhook keeps what is pending, even on its last attempt
	default:
		delivery.Finish(Exhausted, now)
		queue.Exhaustions++
	}

	switch {
	case queue.Status != Enabled:
	case delivery.Status == Exhausted && o.Policy.DisableAfter > 0 && now.Sub(queue.FailingSince) >= o.Policy.DisableAfter:
		queue.Stop(Disabled, FailingTooLong, now)
	case reached(queue.Failures, o.Policy.PauseAfterFailures):
		queue.Stop(Paused, ConsecutiveFailures, now)
	case reached(queue.Exhaustions, o.Policy.PauseAfterExhausted):
		queue.Stop(Paused, RecurringExhaustion, now)
	}
}

// counts reports whether a failure adds to the run of failures. Parallel lanes
// fail together, so with several a short outage would otherwise pause the webhook.
func (o *Outcome) counts(queue *Queue, now time.Time) bool {
	if o.Ordering.HasOneLane() || len(o.Policy.Schedule) == 0 {
		return true
	}
	return now.Sub(queue.LastCountedAt).Abs() >= o.Policy.Schedule[0]
}

func (o *Outcome) pause(step int) time.Duration {
	return time.Duration(float64(o.Policy.Schedule[step]) * (1 + o.Policy.Jitter*(2*o.Chance-1)))
}

func reached(count, limit int) bool { return limit > 0 && count >= limit }
