package dispatch

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/arauto-webhooks/arauto/internal/alert"
	"github.com/arauto-webhooks/arauto/internal/destination"
	"github.com/arauto-webhooks/arauto/internal/fair"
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
	task      store.Task
	webhook   *hook.Webhook
	profile   *profile.Profile
	send      destination.Send
	snapshot  *store.Snapshot
	fence     store.Fence
	grantedAt time.Time
	// Only large data has these.
	payload   *payload
	processor fair.Grant
}

// result is the end of an attempt, as its runner hears of it.
type result struct {
	deliveryID int64
	manual     bool
	reportedAt time.Time
	recorded   *store.Recorded // nil if the outcome was not stored
	// rest is how long the runner must then wait.
	rest       time.Duration
	largeBytes int
}

func (a *attempt) run() (ended *result) {
	if a.payload != nil {
		defer func() { ended.largeBytes = len(a.task.Event.Data) }()
	}
	delivery := &a.task.Delivery
	var made hook.Attempt
	began := time.Now()
	signedAt := began.Truncate(time.Millisecond) // as it is stored
	message, err := render.Message(a.Profiles, &profile.Delivery{
		Event: a.task.Event, Webhook: a.webhook, DeliveryID: delivery.ID, Sequence: delivery.Sequence,
		Attempt: delivery.Attempts + 1, SentAt: signedAt,
	})
	if a.payload != nil { // as long again is left for sending it, which takes a processor too
		time.AfterFunc(time.Since(began), a.processor.Release)
	} else {
		a.processor.Release()
	}
	if err == nil {
		made = a.send(context.Background(), message, a.grantedAt, a.profile.Timeout)
		made.Sent = hook.Sending{SnapshotID: a.snapshot.ID, SignedAt: signedAt, Checksum: message.Body.Checksum()}
	} else {
		made = hook.Attempt{StartedAt: time.Now(), Fault: "render", Error: err.Error()}
	}
	if a.payload.release(); made.Fault == hook.OwnFault {
		a.stalled(made.Error)
		return &result{deliveryID: delivery.ID, rest: errorPause}
	}
	made.Number, made.Manual = delivery.Attempts+1, a.task.Manual
	a.Metrics.Attempted(&made, a.task.Event)
	a.Traces.Attempted(&made, a.task.Event, a.webhook.ID, delivery)

	result := &result{deliveryID: delivery.ID, manual: a.task.Manual, reportedAt: time.Now()}
	result.recorded, result.rest = a.record(store.Report{
		Delivery: *delivery, Revision: a.webhook.Queue.Revision, Snapshot: a.snapshot, Fence: a.fence, Then: alert.AfterAttempt,
		Outcome: hook.Outcome{Attempt: made, Policy: &a.profile.Policy, Ordering: a.webhook.Ordering, Chance: rand.Float64()},
	})
	if !made.Succeeded() {
		a.Log.Info("attempt failed", "org", a.webhook.OrgID, "webhook", a.webhook.ID, "delivery", delivery.ID,
			"attempt", made.Number, "reason", hook.WithoutLocation(made.Failure()))
	}
	return result
}

// record tries until the outcome is stored: it is the write that is repeated, never the sending.
func (a *attempt) record(report store.Report) (_ *store.Recorded, rest time.Duration) {
	graceLeft, isPlain := recordGrace, false
	for pause := 50 * time.Millisecond; graceLeft > 0; pause = min(2*pause, errorPause) {
		recorded, err := a.Store.Record(context.Background(), report)
		switch {
		case err == nil, hook.CodeOf(err) == hook.CodeNotFound:
			return recorded, 0
		case hook.IsTransient(err):
			if !report.Again {
				a.Log.Error("cannot record an attempt; trying again", "webhook", a.webhook.ID, "delivery", report.Delivery.ID, "error", err)
			}
			time.Sleep(pause)
		case !isPlain: // the receiver's words are all that can be wrong with an outcome, as in a database that is not UTF-8
			report.Outcome.Attempt, isPlain = report.Outcome.Attempt.InASCII(), true
		default:
			a.Log.Error("the database refuses an attempt's outcome; it will be sent again later", "webhook", a.webhook.ID, "delivery", report.Delivery.ID, "error", err)
			return nil, unstorablePause
		}
		if report.Again = true; a.starting.Err() != nil {
			graceLeft -= pause
		}
	}
	a.Log.Error("stopping with an attempt unrecorded; it will be sent again", "webhook", a.webhook.ID, "delivery", report.Delivery.ID)
	return nil, 0
}
