package ingest

import "time"

// An org's schemas and filters may take eventAllowance for each event, and patienceLimit more in all.
const eventAllowance, patienceLimit = 100 * time.Microsecond, 10 * time.Millisecond

// Patience is how long each org may hold up the events of others that are published with its own, over one request or several.
// The zero value is whole, and a nil one has no end.
type Patience struct {
	overrun map[int64]time.Duration
}

// IsSpent reports whether an org has had its time.
func (p *Patience) IsSpent(orgID int64) bool { return p != nil && p.overrun[orgID] >= patienceLimit }

func (p *Patience) spend(orgID int64, took time.Duration) {
	if p == nil || p.IsSpent(orgID) {
		return
	}
	if p.overrun == nil {
		p.overrun = map[int64]time.Duration{}
	}
	p.overrun[orgID] += took - eventAllowance
}
