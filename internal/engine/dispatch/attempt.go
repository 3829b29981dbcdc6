package dispatch

import (
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination"
	"github.com/arauto-webhooks/arauto/internal/engine/alert"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// recordGrace is how long a stopping server keeps trying to store an outcome.
const recordGrace = 10 * time.Second

// attempt is one sending and the storing of its outcome.
type attempt struct {
	*Dispatcher
	parcel
	profile   *profile.Profile
	send      destination.Send
	snapshot  *store.Snapshot
	fence     store.Fence
	grantedAt time.Time
}

// result is the end of an attempt, as its runner hears of it.
type result struct {
	// deliveries are as they were before it.
	deliveries                  []hook.Delivery
	manual, succeeded, tooLarge bool
	reportedAt                  time.Time
	recorded                    *store.Recorded // nil if the outcome was not stored
	// rest is how long the runner must then wait.
	rest       time.Duration
	largeBytes int
}

func (a *attempt) run() *result {
	first, webhook := &a.tasks[0], a.parts[0].Delivery.Webhook
	ended := &result{deliveries: make([]hook.Delivery, len(a.tasks)), manual: first.Manual}
	for i := range a.tasks {
		ended.deliveries[i] = a.tasks[i].Delivery
	}
	if a.payload != nil {
		ended.largeBytes = a.payload.event.Size()
	}
	made := a.dispatch()
	if a.release(); made.Fault == hook.OwnFault {
		a.stalled(made.Error)
		ended.rest = errorPause
		return ended
	}
	for i := range a.tasks {
		task := &a.tasks[i]
		made.Number, made.Manual = task.Delivery.Attempts+1, task.Manual
		a.Metrics.Attempted(&made, task.Event)
		a.Traces.Attempted(&made, task.Event, webhook.ID, &task.Delivery)
	}
	if made.Sent.Batch != nil {
		a.Metrics.BatchSent(len(a.tasks))
	}
	a.parcel = parcel{} // so that a store that is down does not keep its memory

	ended.succeeded, ended.tooLarge, ended.reportedAt = made.Succeeded(), made.TooLarge, time.Now()
	ended.recorded, ended.rest = a.record(webhook.ID, store.Report{
		Deliveries: ended.deliveries, Revision: webhook.Queue.Revision, Snapshot: a.snapshot, Fence: a.fence, Then: alert.AfterAttempt,
		Outcome: hook.Outcome{Attempt: made, Policy: &a.profile.Policy, Ordering: webhook.Ordering, JitterFraction: a.Jitter(&ended.deliveries[0])},
	})
	if delivery := &ended.deliveries[0]; !made.Succeeded() {
		a.Log.Info("attempt failed", "org", webhook.OrgID, "webhook", webhook.ID, "delivery", delivery.ID,
			"attempt", delivery.Attempts+1, "reason", hook.WithoutLocation(made.Failure()))
	}
	return ended
}

// dispatch signs the parcel and sends it, unless it has no body.
func (a *attempt) dispatch() hook.Attempt {
	if a.failure != nil {
		return render.Unsent(a.failure)
	}
	message, first := render.Assemble(a.profile, a.parts), a.parts[0].Delivery
	a.endWork()
	made := a.send(context.Background(), message, a.grantedAt, a.profile.Timeout)
	made.Sent = hook.SentRequest{SnapshotID: a.snapshot.ID, SignedAt: first.SentAt, Checksum: message.Body.Checksum()}
	if first.Webhook.Batch.IsOn() {
		members := make([]hook.BatchMember, len(a.parts))
		for i, part := range a.parts {
			members[i] = hook.BatchMember{DeliveryID: part.Delivery.DeliveryID, Attempt: part.Delivery.Attempt}
		}
		made.Sent.Batch = &hook.SentBatch{Size: len(members), First: members[0], Members: members}
	}
	return made
}

// record tries until the outcome is stored: it is the write that is repeated, never the sending.
func (a *attempt) record(webhookID string, report store.Report) (_ *store.Recorded, rest time.Duration) {
	graceLeft, isPlain := recordGrace, false
	for pause := 50 * time.Millisecond; graceLeft > 0; pause = min(2*pause, errorPause) {
		recorded, err := a.Store.Record(context.Background(), report)
		switch {
		case err == nil, hook.CodeOf(err) == hook.CodeNotFound:
			return recorded, 0
		case hook.IsTransient(err):
			if !report.Again {
				a.Log.Error("cannot record an attempt; trying again", "webhook", webhookID, "delivery", report.Deliveries[0].ID, "error", err)
			}
			time.Sleep(pause)
		case !isPlain: // the receiver's words are all that can be wrong with an outcome, as in a database that is not UTF-8
			report.Outcome.Attempt, isPlain = report.Outcome.Attempt.InASCII(), true
		default:
			a.Log.Error("the database refuses an attempt's outcome; it will be sent again later", "webhook", webhookID, "delivery", report.Deliveries[0].ID, "error", err)
			return nil, unstorablePause
		}
		if report.Again = true; a.starting.Err() != nil {
			graceLeft -= pause
		}
	}
	a.Log.Error("stopping with an attempt unrecorded; it will be sent again", "webhook", webhookID, "delivery", report.Deliveries[0].ID)
	return nil, 0
}
