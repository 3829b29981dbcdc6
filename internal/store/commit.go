package store

import (
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Commit tells listeners what a transaction did that others may be waiting for.
type Commit struct {
	PublishedIn []int64 // orgs whose feed grew
	Accepted    int     // events
	Queues      []QueueChange
	// HoldsChanged says that a hold began or ended, and JobStarted that there is a new job.
	HoldsChanged, JobStarted bool
	// Elsewhere, with nothing else, says that another node has committed something.
	Elsewhere bool
}

// QueueChange says that a queue may have something new to send.
type QueueChange struct {
	WebhookRef   int64
	OrgID        int64
	Revision     int64
	LastSequence int64
	DueAt        time.Time
	// AsOf is a time at or after which the queue had this Revision. It may be zero.
	AsOf time.Time
	// Fresh holds the deliveries that the commit made, in order, to save reading them back.
	Fresh []Task
	// Unblocked is set when an earlier delivery came to lead its lane.
	Unblocked bool
}

func changeOf(queue *hook.Queue) QueueChange {
	return QueueChange{
		WebhookRef: queue.WebhookRef, OrgID: queue.OrgID,
		Revision: queue.Revision, LastSequence: queue.LastSequence, DueAt: queue.DueAt,
	}
}

// Listen has listener called after each commit, before its caller is answered.
// It must be called before the store is shared, and listener must not block.
func (s *Store) Listen(listener func(*Commit)) { s.listeners = append(s.listeners, listener) }

func (s *Store) tell(commit *Commit) {
	for _, listener := range s.listeners {
		listener(commit)
	}
}
