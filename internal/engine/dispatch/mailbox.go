package dispatch

import (
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// A runner keeps no more than this of a backlog in memory.
const (
	maxHeldTasks = 256
	maxHeldBytes = 1 << 20
)

// updates are all that has happened to a queue since its runner last looked.
type updates struct {
	// revision is the highest that the queue had had by asOf.
	revision     int64
	asOf         time.Time
	lastSequence int64
	unblocked    bool
	// fresh may have gaps, where there was no room. The sequences show them.
	fresh      []store.Task
	freshBytes int
}

// mailbox lets a commit leave updates for a runner without waiting for it.
type mailbox struct {
	signal  chan struct{}
	mu      sync.Mutex
	updates updates
}

func (m *mailbox) put(change *store.QueueChange, maxBytes int) {
	m.mu.Lock()
	m.updates.revision = max(m.updates.revision, change.Revision)
	m.updates.asOf = hook.Latest(m.updates.asOf, change.AsOf)
	m.updates.lastSequence = max(m.updates.lastSequence, change.LastSequence)
	m.updates.unblocked = m.updates.unblocked || change.Unblocked
	for _, task := range change.Fresh {
		if len(m.updates.fresh) >= maxHeldTasks || m.updates.freshBytes >= maxBytes {
			break
		}
		m.updates.fresh = append(m.updates.fresh, task)
		m.updates.freshBytes += task.Event.Size()
	}
	m.mu.Unlock()
	select {
	case m.signal <- struct{}{}:
	default:
	}
}

func (m *mailbox) take() updates {
	m.mu.Lock()
	defer m.mu.Unlock()
	taken := m.updates
	m.updates = updates{}
	return taken
}
