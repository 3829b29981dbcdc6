package dispatch

import (
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestAFreshDeliveryIsSentWithoutARead(t *testing.T) {
	readAt := time.Now()
	later := readAt.Add(2 * rereadAfter)
	hearing := func(ordering hook.Ordering, revision int64) *front {
		f := newFront()
		f.replace(&store.Backlog{Webhook: &hook.Webhook{Ordering: ordering, Queue: hook.Queue{Status: hook.Enabled, Revision: 1}}}, readAt)
		job := store.Job{Delivery: hook.Delivery{Sequence: 1, LeadsLane: true}, Event: new(hook.Event)}
		f.absorb(news{revision: revision, asOf: later, lastSequence: 1, fresh: []store.Job{job}})
		return &f
	}
	unchanged, changed := hearing(hook.Strict, 1), hearing(hook.Strict, 2)
	expect.Equal(t, []bool{unchanged.needsReading(later), unchanged.confirmedAt.Equal(later)}, []bool{false, true})
	expect.Equal(t, []bool{changed.needsReading(later), changed.confirmedAt.Equal(later)}, []bool{true, false})
	// Here lost news may have unblocked another lane.
	expect.Equal(t, hearing(hook.PerObject, 1).needsReading(later), true)
}
