package dispatch

import (
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

var readAt = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// lookaheadAfter returns a lookahead that has read a page at revision 1.
func lookaheadAfter(ordering hook.Ordering, page store.QueuePage) *lookahead {
	l := newLookahead()
	l.maxBytes = maxLookaheadBytes
	page.Webhook = &hook.Webhook{
		Ordering:    ordering,
		MaxInFlight: 2,
		Queue:       hook.Queue{Status: hook.Enabled, Revision: 1},
	}
	l.replace(&page, readAt, readAt)
	return &l
}

func tasksOf(sizes ...int) []store.Task {
	tasks := make([]store.Task, len(sizes))
	for i, size := range sizes {
		tasks[i] = store.Task{
			Delivery: hook.Delivery{ID: int64(i + 1), Sequence: int64(i + 1), LeadsLane: true},
			Event:    &hook.Event{Data: make([]byte, size)},
		}
	}
	return tasks
}

func TestAFreshDeliveryIsSentWithoutARead(t *testing.T) {
	later := readAt.Add(2 * rereadAfter)
	cases := map[string]struct {
		ordering      hook.Ordering
		revision      int64
		size          int
		wantRead      bool
		wantConfirmed bool
	}{
		"nothing has changed":                       {hook.Strict, 1, 10, false, true},
		"the webhook has changed":                   {hook.Strict, 2, 10, true, false},
		"a lost update may have freed another lane": {hook.PerObject, 1, 10, true, true},
		"the event does not fit":                    {hook.Strict, 1, maxLookaheadBytes, true, true},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			l := lookaheadAfter(c.ordering, store.QueuePage{})
			l.applyUpdates(&updates{revision: c.revision, asOf: later, lastSequence: 1, fresh: tasksOf(c.size)})
			expect.Equal(t, l.stale || !l.nextReadAt(later).IsZero(), c.wantRead)
			expect.Equal(t, l.confirmedAt.Equal(later), c.wantConfirmed)
		})
	}
}

func TestWhenTheQueueIsReadAgain(t *testing.T) {
	now := readAt.Add(time.Millisecond)
	inAnHour := readAt.Add(time.Hour)
	cases := map[string]struct {
		page store.QueuePage
		want time.Time
	}{
		"never, if nothing else is queued":     {store.QueuePage{}, time.Time{}},
		"at once, if only the store has tasks": {store.QueuePage{More: true}, now},
		"not while there are tasks to send":    {store.QueuePage{More: true, Tasks: tasksOf(1)}, time.Time{}},
		"when a retry falls due":               {store.QueuePage{RetryAt: inAnHour, Tasks: tasksOf(1)}, inAnHour},
		"for a due retry, if nothing else is":  {store.QueuePage{RetryAt: readAt}, readAt},
		"for a due retry, only after some sends": {
			store.QueuePage{RetryAt: readAt, Tasks: tasksOf(1)},
			readAt.Add(sendBeforeRereading),
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			expect.Equal(t, lookaheadAfter(hook.Unordered, c.page).nextReadAt(now), c.want)
		})
	}
}

func TestAWaitingRunnerKeepsOnlyItsShare(t *testing.T) {
	cases := map[string]struct {
		sizes     []int
		keepFirst bool
		want      int
	}{
		"everything fits":                      {[]int{1000, 1000}, false, 2},
		"the end does not fit":                 {[]int{1000, 9000, 1000}, false, 1},
		"the first does not fit":               {[]int{9000, 1000}, false, 0},
		"an unused slot has room for one task": {[]int{9000, 1000}, true, 1},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			l := lookaheadAfter(hook.Strict, store.QueuePage{Tasks: tasksOf(c.sizes...)})
			l.maxBytes = 4000
			l.trim(c.keepFirst)
			expect.Equal(t, len(l.ready), c.want)
			expect.Equal(t, l.more, c.want < len(c.sizes))
		})
	}
}

func TestAMailboxDropsTheEventsThatDoNotFit(t *testing.T) {
	var m mailbox
	m.put(&store.QueueChange{LastSequence: 3, Fresh: tasksOf(1000, 9000, 1000)}, 4000)
	mail := m.take()
	expect.Equal(t, len(mail.fresh), 1)
	expect.Equal(t, mail.lastSequence, 3) // This makes the runner read the others.
}
