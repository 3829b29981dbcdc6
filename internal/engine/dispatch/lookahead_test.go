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
	hearing := func(ordering hook.Ordering, revision int64) *lookahead {
		l := newLookahead()
		l.replace(&store.QueuePage{Webhook: &hook.Webhook{Ordering: ordering, MaxInFlight: 2, Queue: hook.Queue{Status: hook.Enabled, Revision: 1}}}, readAt)
		task := store.Task{Delivery: hook.Delivery{Sequence: 1, LeadsLane: true}, Event: new(hook.Event)}
		l.absorb(updates{revision: revision, asOf: later, lastSequence: 1, fresh: []store.Task{task}}, maxHeldBytes)
		return &l
	}
	unchanged, changed := hearing(hook.Strict, 1), hearing(hook.Strict, 2)
	expect.Equal(t, []bool{unchanged.needsReading(later), unchanged.confirmedAt.Equal(later)}, []bool{false, true})
	expect.Equal(t, []bool{changed.needsReading(later), changed.confirmedAt.Equal(later)}, []bool{true, false})
	// Here a lost update may have unblocked another lane.
	expect.Equal(t, hearing(hook.PerObject, 1).needsReading(later), true)
}
