package dispatch

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// A hung receiver costs a goroutine, a socket and its request's body, so the caps
// are large. A request takes one slot, and another for each slotBytes of data.
const (
	totalSlots = 10_000
	orgSlots   = 2_000
	slotBytes  = 32 << 10
)

// slots caps the requests in flight, in all and for each org.
type slots struct {
	total *semaphore.Weighted
	mu    sync.Mutex
	orgs  map[int64]*orgShare
}

type orgShare struct {
	*semaphore.Weighted
	users int
}

type slot struct {
	slots  *slots
	orgID  int64
	share  *orgShare
	weight int64
}

func newSlots() *slots {
	return &slots{total: semaphore.NewWeighted(totalSlots), orgs: map[int64]*orgShare{}}
}

// acquire returns a slot, or nil if ctx ended, and reports whether it had to wait.
func (s *slots) acquire(ctx context.Context, orgID int64, dataBytes int) (_ *slot, waited bool) {
	s.mu.Lock()
	share := s.orgs[orgID]
	if share == nil {
		share = &orgShare{Weighted: semaphore.NewWeighted(orgSlots)}
		s.orgs[orgID] = share
	}
	share.users++
	s.mu.Unlock()

	acquired := &slot{slots: s, orgID: orgID, share: share, weight: int64(1 + dataBytes/slotBytes)}
	for _, limit := range []*semaphore.Weighted{share.Weighted, s.total} {
		if limit.TryAcquire(acquired.weight) {
			continue
		}
		// The context ends only when the dispatcher stops, and then the counts no longer matter.
		if waited = true; limit.Acquire(ctx, acquired.weight) != nil {
			return nil, true
		}
	}
	return acquired, waited
}

func (s *slot) release() {
	if s == nil {
		return
	}
	s.slots.total.Release(s.weight)
	s.share.Release(s.weight)
	s.slots.mu.Lock()
	defer s.slots.mu.Unlock()
	if s.share.users--; s.share.users == 0 {
		delete(s.slots.orgs, s.orgID)
	}
}
