package dispatch

import (
	"sync"

	"golang.org/x/sync/semaphore"
)

// A hung receiver costs a goroutine, a socket and its request's body, so the caps are large.
const (
	maxSenders = 10_000
	// An extra request takes one slot, and another for each slotBytes of data.
	extraSlots, orgExtraSlots = 8_000, 2_000
	slotBytes                 = 32 << 10
)

// slots caps the requests in flight. A webhook's first request counts apart from
// its others, so that however much hangs elsewhere, it can still send one at a time.
type slots struct {
	// senders are the webhooks with a request in flight. An org has too few webhooks to take many.
	senders *semaphore.Weighted

	mu         sync.Mutex
	extra      int
	extraByOrg map[int64]int
}

func newSlots() *slots {
	return &slots{senders: semaphore.NewWeighted(maxSenders), extraByOrg: map[int64]int{}}
}

// tryExtra takes the slots for a request beyond a webhook's first, or returns nil if there are none.
func (s *slots) tryExtra(orgID int64, dataBytes int) (release func()) {
	weight := 1 + dataBytes/slotBytes
	if !s.add(orgID, weight) {
		return nil
	}
	return func() { s.add(orgID, -weight) }
}

func (s *slots) add(orgID int64, weight int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.extra+weight > extraSlots || s.extraByOrg[orgID]+weight > orgExtraSlots {
		return false
	}
	s.extra += weight
	if s.extraByOrg[orgID] += weight; s.extraByOrg[orgID] == 0 {
		delete(s.extraByOrg, orgID)
	}
	return true
}
