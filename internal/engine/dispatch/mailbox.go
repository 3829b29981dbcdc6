package dispatch

import (
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// mailbox lets a commit leave updates for a runner without waiting for the runner.
type mailbox struct {
	// arrived is signalled when there are updates to take.
	arrived chan struct{}

	mu      sync.Mutex
	updates updates
}

// updates accumulates the changes since the runner last emptied its mailbox.
type updates struct {
	// revision is the highest revision that the queue had reached at the time asOf.
	revision     int64
	asOf         time.Time
	lastSequence int64
	// unblocked says that an earlier delivery has become the head of its lane.
	unblocked bool
	// fresh are the new deliveries that there was room for. Their sequences show where some were left out.
	fresh      []store.Task
	freshBytes int
	// slot is the slot that the runner was waiting for, or nil.
	slot *limit.Grant
}

// put adds a change. It keeps fresh deliveries only up to maxBytes: the runner reads the others from the store.
func (m *mailbox) put(change *store.QueueChange, maxBytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()

	u := &m.updates
	u.revision = max(u.revision, change.Revision)
	u.asOf = hook.Latest(u.asOf, change.AsOf)
	u.lastSequence = max(u.lastSequence, change.LastSequence)
	u.unblocked = u.unblocked || change.Unblocked

	for i := range change.Fresh {
		size := taskSize(&change.Fresh[i])
		if len(u.fresh) >= maxLookaheadTasks || u.freshBytes+size > maxBytes {
			break
		}
		u.fresh = append(u.fresh, change.Fresh[i])
		u.freshBytes += size
	}
	signal(m.arrived)
}

func (m *mailbox) putSlot(slot *limit.Grant) {
	m.mu.Lock()
	defer m.mu.Unlock()

	m.updates.slot = slot
	signal(m.arrived)
}

// take empties the mailbox, and clears its signal.
func (m *mailbox) take() updates {
	m.mu.Lock()
	defer m.mu.Unlock()

	select {
	case <-m.arrived:
	default:
	}
	taken := m.updates
	m.updates = updates{}
	return taken
}

func (m *mailbox) hasMail() bool {
	return len(m.arrived) > 0
}
