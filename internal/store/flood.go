package store

import (
	"sync/atomic"
	"time"
)

// floodLasts keeps an org from changing committers between one burst and the next.
const floodLasts = time.Second

// floods notices the orgs that have more waiting than their part of a group.
// Orgs that share a place are taken for one, which at worst slows the quieter.
type floods [4096]struct{ weight, until atomic.Int64 }

// add counts weight as waiting. A negative one takes it back.
func (f *floods) add(orgID int64, weight int) {
	place := &f[uint64(orgID)%uint64(len(f))]
	if place.weight.Add(int64(weight)) > minOrgPart {
		place.until.Store(time.Now().Add(floodLasts).UnixNano())
	}
}

func (f *floods) includes(orgID int64) bool {
	place := &f[uint64(orgID)%uint64(len(f))]
	return place.weight.Load() > minOrgPart || place.until.Load() > time.Now().UnixNano()
}
