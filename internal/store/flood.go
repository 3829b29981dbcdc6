package store

import (
	"sync"
	"time"
)

// An org floods while it is more than floodBurst ahead of a pace of floodWeightPerSecond, which is
// about 1,400 events of 1 KiB. It gets at most maxAhead ahead, so that a flood is soon forgotten.
const (
	floodWeightPerSecond = 4 << 20
	floodBurst, maxAhead = 250 * time.Millisecond, time.Second
)

// floods notices the orgs that publish fast. Orgs that share a place are taken for one, which at worst slows the quieter.
type floods struct {
	mu sync.Mutex
	// paidUntil is when each would have finished publishing, had it kept to the pace.
	paidUntil [1024]time.Time
}

func (f *floods) place(orgID int64) *time.Time {
	return &f.paidUntil[uint64(orgID)%uint64(len(f.paidUntil))]
}

func (f *floods) add(orgID int64, weight int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now, until := time.Now(), f.place(orgID)
	ahead := max(until.Sub(now), 0) + time.Duration(weight)*time.Second/floodWeightPerSecond
	*until = now.Add(min(ahead, maxAhead))
}

func (f *floods) includes(orgID int64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return time.Until(*f.place(orgID)) > floodBurst
}
