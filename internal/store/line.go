package store

import (
	"slices"
	"time"
)

// Publishes are weighed in bytes, with a floor for the rows that even a tiny event costs.
const (
	eventWeight      = 2 << 10
	maxGroupWeight   = 4 << 20
	maxWaitingWeight = 128 << 20

	// An org's part of a group is small, so that groups stay short for the others while one org
	// floods. It grows with the time that a group takes, so that a slow disk does not throttle it.
	minOrgPart, orgPartPerMillisecond = 32 << 10, 16 << 10
)

// line is the publishes that wait for a committer. It decides whose turn it is.
type line struct {
	waiting           []*publishing
	weight, maxWeight int
	// tookBulk is set when the last group had a publish larger than an org's part.
	tookBulk bool
}

// join reports whether there was room. The last quarter is kept for orgs that have nothing waiting.
func (l *line) join(p *publishing) bool {
	weight := l.weight + p.weight
	if weight > l.maxWeight || weight > l.maxWeight*3/4 &&
		slices.ContainsFunc(l.waiting, func(ahead *publishing) bool { return ahead.orgIDs[0] == p.orgIDs[0] }) {
		return false
	}
	l.waiting, l.weight = append(l.waiting, p), weight
	return true
}

// take returns the next group's publishes. It passes over an org's once that org has had
// its part. Outcomes and small publishes that waited out a bulky group get a quick one before the next.
func (l *line) take(lastTook time.Duration, outcomesWait bool) (taken []*publishing) {
	part := max(minOrgPart, int(lastTook.Milliseconds())*orgPartPerMillisecond)
	bulkWaits := l.tookBulk && (outcomesWait || slices.ContainsFunc(l.waiting, func(p *publishing) bool { return !p.isBulk() }))
	weight, byOrg := 0, map[int64]int{}
	l.waiting = slices.DeleteFunc(l.waiting, func(p *publishing) bool {
		if weight >= maxGroupWeight || byOrg[p.orgIDs[0]] >= part || bulkWaits && p.isBulk() {
			return false
		}
		weight += p.weight
		byOrg[p.orgIDs[0]] += p.weight / len(p.orgIDs)
		taken = append(taken, p)
		return true
	})
	l.weight, l.tookBulk = l.weight-weight, slices.ContainsFunc(taken, (*publishing).isBulk)
	return taken
}

func (p *publishing) isBulk() bool { return p.weight > minOrgPart*len(p.orgIDs) }
