package ingest

import (
	"time"
)

const (
	// timePerEvent is the time that an org's schemas and filters may use for each event.
	timePerEvent = 100 * time.Microsecond
	// extraTime is the total time that an org may use beyond timePerEvent.
	extraTime = 10 * time.Millisecond
)

// TimeBudget limits how long one org's schemas and filters may delay the other orgs' events in the same request. One
// budget can be used for several requests. The zero value is an unspent budget. A nil budget is unlimited.
type TimeBudget struct {
	// overrun is, by org, the time that was spent beyond timePerEvent.
	overrun map[int64]time.Duration
	// stillFiltering has the orgs with an event whose filters went on in the background.
	stillFiltering map[int64]bool
}

// IsSpent reports whether an org has used up its time.
func (b *TimeBudget) IsSpent(orgID int64) bool { return b != nil && b.overrun[orgID] >= extraTime }

// IsStillFiltering reports whether the last request skipped an org's event because
// its filters are still running, and therefore all the org's later events too.
func (b *TimeBudget) IsStillFiltering(orgID int64) bool { return b != nil && b.stillFiltering[orgID] }

func (b *TimeBudget) beginRequest() {
	if b != nil {
		clear(b.stillFiltering)
	}
}

func (b *TimeBudget) markStillFiltering(orgID int64) {
	if b.stillFiltering == nil {
		b.stillFiltering = map[int64]bool{}
	}
	b.stillFiltering[orgID] = true
}

func (b *TimeBudget) spend(orgID int64, took time.Duration) {
	if b == nil || b.IsSpent(orgID) {
		return
	}
	if b.overrun == nil {
		b.overrun = map[int64]time.Duration{}
	}
	b.overrun[orgID] += took - timePerEvent
}
