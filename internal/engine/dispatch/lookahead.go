package dispatch

import (
	"cmp"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// minRoom is how many tasks are held for a receiver that has not just succeeded.
// Each success adds one, so memory goes to the queues that move.
const minRoom = 16

// rereadAfter bounds the delay when an update is lost, as it is with a commit whose answer never came.
const rereadAfter = 10 * time.Second

// lookahead is a runner's copy of the start of its queue. It does no I/O.
type lookahead struct {
	webhook *hook.Webhook
	// stale means that the copy must be read again before anything is sent.
	stale bool
	// confirmedAt is when the store last showed the webhook to be as it is here.
	confirmedAt time.Time
	readAt      time.Time

	ready []store.Task
	// blocked are due, but their lane has a request in flight, or their data is large and waits for room.
	blocked []store.Task
	// more means that the store may have due tasks behind the ready ones.
	more    bool
	retryAt time.Time
	// waiting are lanes whose head waits for a retry, so that nothing that joins them is due.
	waiting map[hook.Lane]bool
	room    int
	// taskBytes is the mean footprint of the tasks that were last read.
	taskBytes int

	// requests is how many are in flight, with these deliveries and in these lanes.
	requests int
	inFlight map[int64]hook.Lane
	busy     map[hook.Lane]bool

	// halvedTo, unless zero, caps a batch since the receiver found one too large. It doubles again after some successes.
	halvedTo, successes int
}

func newLookahead() lookahead {
	return lookahead{stale: true, room: minRoom, inFlight: map[int64]hook.Lane{}, busy: map[hook.Lane]bool{}}
}

// isFull also bounds the deliveries in flight, which every read has to pass over.
func (l *lookahead) isFull() bool {
	return l.requests > 0 && (l.requests >= l.webhook.Concurrency() || len(l.inFlight) >= 2*hook.MaxBatchEvents)
}

// batchSize is how many deliveries the next request may carry.
func (l *lookahead) batchSize() int {
	if l.webhook == nil {
		return 1
	}
	return max(1, min(l.webhook.Batch.MaxEvents, cmp.Or(l.halvedTo, hook.MaxBatchEvents)))
}

// capacity is how many tasks may be held.
func (l *lookahead) capacity() int { return max(l.room, l.batchSize()) }

// portion asks for about as many tasks as will fit, since any more would be read only to be dropped.
func (l *lookahead) portion(maxBytes int) store.Portion {
	fit := max(minRoom, l.batchSize(), maxBytes/max(1, l.taskBytes))
	return store.Portion{Tasks: min(l.capacity(), fit), Bytes: maxBytes}
}

// fillsUntil is how long a task waits for its batch to fill. The sequences show how many have come since, wherever they are.
func (l *lookahead) fillsUntil(first *store.Task) time.Time {
	wait, delivery := l.webhook.Batch.MaxWaitMS, &first.Delivery
	if wait == 0 || delivery.Attempts > 0 || first.Manual || l.webhook.Queue.LastSequence-delivery.Sequence+1 >= int64(l.batchSize()) {
		return time.Time{}
	}
	return delivery.ChangedAt.Add(time.Duration(wait) * time.Millisecond)
}

func (l *lookahead) needsReading(now time.Time) bool {
	retryIsDue := !l.retryAt.IsZero() && !now.Before(l.retryAt)
	// Where one request goes at a time, the task in hand need not wait for a look at what may have been missed.
	mayHaveMissedUpdates := now.Sub(l.readAt) > rereadAfter && (len(l.ready) == 0 || l.webhook.Concurrency() > 1)
	return l.stale || retryIsDue || mayHaveMissedUpdates || len(l.ready) == 0 && l.more
}

// taken has the deliveries that a read must pass over.
func (l *lookahead) taken() map[int64]bool {
	if l.stale {
		l.blocked = nil
	}
	ids := make(map[int64]bool, len(l.inFlight)+len(l.blocked))
	for id := range l.inFlight {
		ids[id] = true
	}
	for _, task := range l.blocked {
		ids[task.Delivery.ID] = true
	}
	return ids
}

// replace takes in a read that began at readAt.
func (l *lookahead) replace(backlog *store.QueuePage, readAt time.Time) {
	queue := &backlog.Webhook.Queue
	l.stale = false
	if l.webhook != nil {
		// Attempts in flight are not in the store yet.
		queue.LastAttemptAt = hook.Latest(queue.LastAttemptAt, l.webhook.Queue.LastAttemptAt)
		l.stale = len(l.blocked) > 0 && queue.Revision != l.webhook.Queue.Revision
	}
	l.webhook, l.confirmedAt, l.readAt = backlog.Webhook, readAt, readAt
	l.ready, l.more, l.retryAt = backlog.Tasks, backlog.More, backlog.RetryAt
	l.taskBytes = 0
	for _, task := range l.ready {
		l.taskBytes += store.MemorySize(task.Event) / len(l.ready)
	}
	l.waiting = map[hook.Lane]bool{}
	for _, lane := range backlog.Waiting {
		l.waiting[lane] = true
	}
}

func (l *lookahead) absorb(updates updates, maxBytes int) {
	if l.stale = l.stale || updates.revision > l.webhook.Queue.Revision; l.stale || l.webhook.Queue.Status != hook.Enabled {
		return
	}
	queue := &l.webhook.Queue
	l.confirmedAt = hook.Latest(l.confirmedAt, updates.asOf)
	l.more = l.more || updates.unblocked
	bytes := 0
	for i := 0; len(updates.fresh) > 0 && i < len(l.ready); i++ {
		bytes += l.ready[i].Event.Size()
	}
	for _, task := range updates.fresh {
		if task.Delivery.Sequence <= queue.LastSequence {
			continue
		}
		if l.more || task.Delivery.Sequence != queue.LastSequence+1 || len(l.ready) >= l.capacity() || bytes >= maxBytes {
			break
		}
		if queue.LastSequence++; !task.Delivery.AwaitsMark() && !l.waiting[l.laneOf(&task)] {
			l.ready, bytes = append(l.ready, task), bytes+task.Event.Size()
		}
		// Only a read can tell whether it may go in a batch with its lane's head.
		l.more = task.Delivery.AwaitsMark() && l.webhook.Batch.IsOn()
	}
	if updates.lastSequence > queue.LastSequence {
		l.more, queue.LastSequence = true, updates.lastSequence
	}
}

func (l *lookahead) laneOf(task *store.Task) hook.Lane {
	return l.webhook.Ordering.Lane(task.Delivery.ID, task.Event.Object)
}

// next returns the task to send next, if any. It sets aside those whose lane is busy, and with skipLarge those whose data is not here.
func (l *lookahead) next(skipLarge bool) *store.Task {
	for ; len(l.ready) > 0; l.dropNext() {
		task := &l.ready[0]
		lane := l.laneOf(task)
		waits := l.busy[lane] || skipLarge && task.Event.Data == nil ||
			task.Delivery.AwaitsMark() && slices.ContainsFunc(l.blocked, func(other store.Task) bool { return other.Delivery.ObjectLane == lane })
		if !waits {
			return task
		}
		if len(l.blocked) >= maxHeldTasks {
			break
		}
		l.blocked = append(l.blocked, *task)
	}
	return nil
}

func (l *lookahead) unblock() { l.ready, l.blocked = slices.Insert(l.ready, 0, l.blocked...), nil }

func (l *lookahead) dropNext() {
	l.ready[0] = store.Task{} // lets its event be freed
	l.ready = l.ready[1:]
}

// begin marks a request as in flight, whose tasks have been taken from the ready ones.
func (l *lookahead) begin(tasks []store.Task, now time.Time) {
	for i := range tasks {
		lane := l.laneOf(&tasks[i])
		l.inFlight[tasks[i].Delivery.ID], l.busy[lane] = lane, true
	}
	l.requests++
	l.webhook.Queue.LastAttemptAt = now
}

// resize follows what a receiver said of a batch's size.
func (l *lookahead) resize(result *result) {
	const successesToDouble = 16
	if result.tooLarge && len(result.deliveries) > 1 {
		l.halvedTo, l.successes = len(result.deliveries)/2, 0
	} else if !result.succeeded {
		l.successes = 0
	} else if l.successes++; l.successes%successesToDouble == 0 {
		l.halvedTo = min(2*l.halvedTo, hook.MaxBatchEvents)
	}
}

// settle takes in the end of an attempt.
func (l *lookahead) settle(result *result) {
	lane := l.inFlight[result.deliveries[0].ID]
	for _, delivery := range result.deliveries {
		delete(l.busy, l.inFlight[delivery.ID])
		delete(l.inFlight, delivery.ID)
	}
	l.requests--
	l.resize(result)
	if l.unblock(); result.recorded == nil {
		l.stale = true
		return
	}
	queue, delivery := &result.recorded.Queue, result.recorded.Deliveries[0]
	l.webhook.Queue.RetryAfterUntil = hook.Latest(l.webhook.Queue.RetryAfterUntil, queue.RetryAfterUntil)
	if queue.Revision != l.webhook.Queue.Revision || queue.Status != hook.Enabled || result.manual || delivery.Redeliveries > 0 || len(result.deliveries) > 1 && !result.succeeded {
		l.stale = true
		return
	}
	l.confirmedAt = hook.Latest(l.confirmedAt, result.reportedAt)
	if delivery.Status == hook.Succeeded {
		l.room = min(l.room+len(result.deliveries), maxHeldTasks)
		return
	}
	if l.room = minRoom; delivery.Status == hook.Pending {
		l.ready = slices.DeleteFunc(l.ready, func(task store.Task) bool {
			isInLane := l.laneOf(&task) == lane
			// What was redelivered or put back meanwhile does not wait for this retry.
			l.stale = l.stale || isInLane && (task.Manual || task.Delivery.ID < delivery.ID)
			return isInLane
		})
		l.waiting[lane], l.retryAt = true, hook.Earliest(l.retryAt, delivery.NextAttemptAt)
	}
}
