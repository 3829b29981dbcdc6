package dispatch

import (
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// minRoom is how many jobs are held for a receiver that has not just succeeded.
// Each success adds one, so memory goes to the queues that move.
const minRoom = 4

// rereadAfter bounds the delay when news is lost, as it is with a commit whose answer never came.
const rereadAfter = 10 * time.Second

// front is a runner's copy of the front of its queue. It does no I/O.
type front struct {
	webhook *hook.Webhook
	// stale means that the copy must be read again before anything is sent.
	stale bool
	// confirmedAt is when the store last showed the webhook to be as it is here.
	confirmedAt time.Time
	readAt      time.Time

	ready []store.Job
	// blocked are due, but their lane has a request in flight.
	blocked []store.Job
	// more means that the store may have due jobs behind the ready ones.
	more    bool
	retryAt time.Time
	room    int

	inFlight map[int64]hook.Lane // by delivery id
}

func newFront() front { return front{stale: true, room: minRoom, inFlight: map[int64]hook.Lane{}} }

func (f *front) isStrict() bool { return f.webhook.Ordering == hook.Strict }

func (f *front) isFull() bool {
	return len(f.inFlight) > 0 && (f.isStrict() || len(f.inFlight) >= f.webhook.MaxInFlight)
}

func (f *front) needsReading(now time.Time) bool {
	retryIsDue := !f.retryAt.IsZero() && !now.Before(f.retryAt)
	// A strict lane whose head waits for a retry has nothing else to offer.
	headWaits := f.webhook != nil && f.isStrict() && !f.retryAt.IsZero()
	// Lost news cannot hide anything that goes before a strict lane's next job, so that job need not wait for a read.
	mayHaveMissedNews := now.Sub(f.readAt) > rereadAfter && (len(f.ready) == 0 || !f.isStrict())
	return f.stale || retryIsDue || mayHaveMissedNews || len(f.ready) == 0 && f.more && !headWaits
}

// taken lists the deliveries that a read must pass over.
func (f *front) taken() []int64 {
	if f.stale {
		f.blocked = nil
	}
	ids := make([]int64, 0, len(f.inFlight)+len(f.blocked))
	for id := range f.inFlight {
		ids = append(ids, id)
	}
	for _, job := range f.blocked {
		ids = append(ids, job.Delivery.ID)
	}
	return ids
}

// replace takes in a read that began at readAt.
func (f *front) replace(backlog *store.Backlog, readAt time.Time) {
	queue := &backlog.Webhook.Queue
	f.stale = false
	if f.webhook != nil {
		// Attempts in flight are not in the store yet.
		queue.LastAttemptAt = hook.Latest(queue.LastAttemptAt, f.webhook.Queue.LastAttemptAt)
		f.stale = len(f.blocked) > 0 && queue.Revision != f.webhook.Queue.Revision
	}
	f.webhook, f.confirmedAt, f.readAt = backlog.Webhook, readAt, readAt
	f.ready, f.more, f.retryAt = backlog.Jobs, backlog.More, backlog.RetryAt
}

func (f *front) absorb(news news) {
	if f.stale = f.stale || news.revision > f.webhook.Queue.Revision; f.stale || f.webhook.Queue.Status != hook.Enabled {
		return
	}
	queue := &f.webhook.Queue
	f.confirmedAt = hook.Latest(f.confirmedAt, news.asOf)
	f.more = f.more || news.unblocked || f.isStrict() && !f.retryAt.IsZero()
	bytes := 0
	for i := 0; len(news.fresh) > 0 && i < len(f.ready); i++ {
		bytes += len(f.ready[i].Event.Data)
	}
	for _, job := range news.fresh {
		if job.Delivery.Sequence <= queue.LastSequence {
			continue
		}
		if f.more || job.Delivery.Sequence != queue.LastSequence+1 || len(f.ready) >= f.room || bytes >= maxHeldBytes {
			break
		}
		if queue.LastSequence++; f.isStrict() || job.Delivery.LeadsLane {
			f.ready, bytes = append(f.ready, job), bytes+len(job.Event.Data)
		}
	}
	if news.lastSequence > queue.LastSequence {
		f.more, queue.LastSequence = true, news.lastSequence
	}
}

func (f *front) laneOf(job *store.Job) hook.Lane {
	return f.webhook.Ordering.Lane(job.Delivery.ID, job.Event.Object)
}

// next returns the job to send next, if any, setting aside those whose lane is busy.
func (f *front) next() *store.Job {
	for ; len(f.ready) > 0; f.dropNext() {
		job := &f.ready[0]
		lane, busy := f.laneOf(job), false
		for _, other := range f.inFlight {
			busy = busy || other == lane
		}
		if !busy {
			return job
		}
		if len(f.blocked) >= maxHeldJobs {
			break
		}
		f.blocked = append(f.blocked, *job)
	}
	return nil
}

func (f *front) dropNext() {
	f.ready[0] = store.Job{} // lets its event be freed
	f.ready = f.ready[1:]
}

// begin marks the next job as in flight and returns it.
func (f *front) begin(now time.Time) store.Job {
	job := f.ready[0]
	f.dropNext()
	f.inFlight[job.Delivery.ID] = f.laneOf(&job)
	f.webhook.Queue.LastAttemptAt = now
	return job
}

// settle takes in the end of an attempt.
func (f *front) settle(result *result) {
	delete(f.inFlight, result.deliveryID)
	f.ready, f.blocked = slices.Insert(f.ready, 0, f.blocked...), nil
	if result.recorded == nil {
		f.stale = true
		return
	}
	queue, delivery := &result.recorded.Queue, &result.recorded.Delivery
	f.webhook.Queue.HeldUntil = hook.Latest(f.webhook.Queue.HeldUntil, queue.HeldUntil)
	if queue.Revision != f.webhook.Queue.Revision || queue.Status != hook.Enabled || result.manual || delivery.Redeliveries > 0 {
		f.stale = true
		return
	}
	f.confirmedAt = hook.Latest(f.confirmedAt, result.reportedAt)
	if delivery.Status == hook.Succeeded {
		f.room = min(f.room+1, maxHeldJobs)
		return
	}
	f.room = minRoom
	if f.isStrict() {
		f.stale = true
	} else {
		f.retryAt = hook.Earliest(f.retryAt, delivery.NextAttemptAt)
	}
}
