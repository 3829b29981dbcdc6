package dispatch

import (
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// A runner keeps no more than this of a backlog in memory.
const (
	maxHeldJobs  = 256
	maxHeldBytes = 1 << 20
)

// news is all that has happened to a queue since its runner last looked.
type news struct {
	// revision is the highest that the queue had had by asOf.
	revision     int64
	asOf         time.Time
	lastSequence int64
	unblocked    bool
	// fresh may have gaps, where there was no room. The sequences show them.
	fresh      []store.Job
	freshBytes int
}

// mailbox lets a commit leave news for a runner without waiting for it.
type mailbox struct {
	signal chan struct{}
	mu     sync.Mutex
	news   news
}

func (m *mailbox) put(change *store.QueueChange) {
	m.mu.Lock()
	m.news.revision = max(m.news.revision, change.Revision)
	m.news.asOf = hook.Latest(m.news.asOf, change.AsOf)
	m.news.lastSequence = max(m.news.lastSequence, change.LastSequence)
	m.news.unblocked = m.news.unblocked || change.Unblocked
	for _, job := range change.Fresh {
		if len(m.news.fresh) >= maxHeldJobs || m.news.freshBytes >= maxHeldBytes {
			break
		}
		m.news.fresh = append(m.news.fresh, job)
		m.news.freshBytes += len(job.Event.Data)
	}
	m.mu.Unlock()
	select {
	case m.signal <- struct{}{}:
	default:
	}
}

func (m *mailbox) take() news {
	m.mu.Lock()
	defer m.mu.Unlock()
	taken := m.news
	m.news = news{}
	return taken
}
