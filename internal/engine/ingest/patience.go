package ingest

import "time"

// An org's schemas and filters may take eventAllowance for each event, and patienceLimit more in all.
const eventAllowance, patienceLimit = 100 * time.Microsecond, 10 * time.Millisecond

// TimeBudget is how long each org may hold up the events of others that are published with its own, over one request or several.
// The zero value is whole, and a nil one has no end.
type TimeBudget struct {
	overrun map[int64]time.Duration
	// stillFiltering has the orgs with an event whose filters went on in the background.
	stillFiltering map[int64]bool
}

// IsStillFiltering reports whether the last request left out an org's event while its filters go on, and so all its later events.
func (p *TimeBudget) IsStillFiltering(orgID int64) bool { return p != nil && p.stillFiltering[orgID] }

func (p *TimeBudget) beginRequest() {
	if p != nil {
		clear(p.stillFiltering)
	}
}

func (p *TimeBudget) leave(orgID int64) {
	if p.stillFiltering == nil {
		p.stillFiltering = map[int64]bool{}
	}
	p.stillFiltering[orgID] = true
}

// IsSpent reports whether an org has had its time.
func (p *TimeBudget) IsSpent(orgID int64) bool { return p != nil && p.overrun[orgID] >= patienceLimit }

func (p *TimeBudget) spend(orgID int64, took time.Duration) {
	if p == nil || p.IsSpent(orgID) {
		return
	}
	if p.overrun == nil {
		p.overrun = map[int64]time.Duration{}
	}
	p.overrun[orgID] += took - eventAllowance
}
