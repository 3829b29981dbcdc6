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
	JitterFraction float64
}

// Effect is what an outcome did that someone may have to be told of.
type Effect struct {
	Exhausted int  // deliveries
	Stopped   bool // the webhook
}

// Apply moves the deliveries of one request, in lane order, and their queue to the state that follows the outcome.
// However many they are, a failure counts once against the webhook.
func (o *Outcome) Apply(queue *Queue, deliveries ...*Delivery) (effect Effect) {
	attempt, wasReason := &o.Attempt, queue.Reason
	now := attempt.StartedAt.Add(attempt.Duration)
	isBusy := now.Sub(queue.LastAttemptAt).Abs() < BusyWithin
	queue.LastAttemptAt = Earliest(Latest(queue.LastAttemptAt, attempt.StartedAt), now)

	isSplit := o.splits(deliveries)
	switch {
	case attempt.Succeeded():
		o.countSuccess(queue, deliveries[0], now)
	case isSplit:
		o.applyRetryAfter(queue, now)
	default:
		o.applyFailure(queue, now)
	}

	var failed []*Delivery
	for _, delivery := range deliveries {
		wasPending, owed := delivery.Status == Pending, delivery.Redeliveries
		delivery.Attempts++
		delivery.ChangedAt = now
		if attempt.Manual {
			delivery.Redeliveries = max(0, owed-1)
		}
		if isSplit {
			delivery.BatchLimit = int64(len(deliveries) / 2)
		}
		switch {
		case attempt.Succeeded():
			delivery.Finish(Succeeded, now)
			if wasPending {
				delivery.Redeliveries = 0 // a "try now" has nothing left to try
			}
		case attempt.Manual, !wasPending, isSplit:
		case attempt.Permanent: // which says nothing of the receiver
			delivery.Finish(Exhausted, now)
		default:
			o.reschedule(queue, delivery, now)
			failed = append(failed, delivery)
		}
		if wasPending && delivery.Status != Pending {
			queue.Pending--
		}
		if wasPending && delivery.Status == Exhausted {
			effect.Exhausted++
		}
		queue.Redeliveries -= owed - delivery.Redeliveries
	}
	if failed != nil {
		o.leaveWaitToHeads(failed)
		o.countFailure(queue, effect.Exhausted > 0, now)
	}
	if queue.IsDrained() && !isBusy {
		queue.DueAt = time.Time{}
	}
	effect.Stopped = queue.Reason != wasReason
	return effect
}

func (o *Outcome) countSuccess(queue *Queue, first *Delivery, now time.Time) {
	queue.Failures = 0
	queue.Exhaustions = 0
	queue.LastCountedAt = time.Time{}
	queue.LastSuccessAt = now
	// Sending an old delivery again does not move a single lane, whose head is failing as before.
	isRedelivery := o.Attempt.Manual && first.Status != Pending
	if isRedelivery && o.Ordering.HasOneLane() && queue.Pending > 0 {
		return
	}
	queue.FailingSince = time.Time{}
	queue.LastError = ""
}

func (o *Outcome) isGone() bool { return o.Attempt.Gone && !o.Policy.IgnoresGone }

// applyFailure notes the error, and does what the receiver asked for in its response.
func (o *Outcome) applyFailure(queue *Queue, now time.Time) {
	queue.LastError = o.Attempt.Failure()
	o.applyRetryAfter(queue, now)
	if o.isGone() && queue.Status != Disabled {
		queue.Stop(Disabled, Gone, now)
	}
}

func (o *Outcome) applyRetryAfter(queue *Queue, now time.Time) {
	if o.Attempt.RetryAfter > 0 {
		queue.RetryAfterUntil = Latest(queue.RetryAfterUntil, now.Add(o.Attempt.RetryAfter))
	}
}

func (o *Outcome) reschedule(queue *Queue, delivery *Delivery, now time.Time) {
	switch {
	case delivery.Step < len(o.Policy.Schedule):
		delivery.NextAttemptAt = Latest(now.Add(o.retryDelay(delivery.Step)), queue.RetryAfterUntil)
		delivery.Step++
	case o.isGone(): // a disabled webhook keeps what is pending, even on its last attempt
	default:
		delivery.Finish(Exhausted, now)
	}
}

// leaveWaitToHeads has only the first of each lane wait, so that whatever hurries a lane's head hurries its batch.
func (o *Outcome) leaveWaitToHeads(failed []*Delivery) {
	hasHead := map[Lane]bool{}
	for _, delivery := range failed {
		if delivery.Status != Pending || o.Ordering == Unordered {
			continue
		}
		if hasHead[delivery.ObjectLane] {
			delivery.NextAttemptAt = AtOnce
		}
		hasHead[delivery.ObjectLane] = true
	}
}

func (o *Outcome) countFailure(queue *Queue, exhausted bool, now time.Time) {
	if queue.FailingSince.IsZero() {
		queue.TimeOnHold = 0
	}
	queue.FailingSince = Earliest(queue.FailingSince, now)
	if o.counts(queue, now) {
		queue.Failures++
		queue.LastCountedAt = now
	}
	if exhausted {
		queue.Exhaustions++
	}
	switch {
	case queue.Status != Enabled:
	case exhausted && o.Policy.DisableAfter > 0 && now.Sub(queue.FailingSince)-queue.TimeOnHold >= o.Policy.DisableAfter:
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

func (o *Outcome) retryDelay(step int) time.Duration {
	delay := time.Duration(float64(o.Policy.Schedule[step]) * (1 + o.Policy.Jitter*(2*o.JitterFraction-1)))
	// A runner keeps this time in memory, and must agree with the database, which stores microseconds.
	return delay.Truncate(time.Microsecond)
}

func reached(count, limit int) bool { return limit > 0 && count >= limit }
