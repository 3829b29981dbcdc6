package store

import (
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// An event's position in the feed is normally the time at which it was accepted. But positions must rise, or cursors
// would skip. So after a clock that ran ahead is corrected, positions stay ahead until the clock catches up, and each
// event of that stretch also stores its true time. A period always selects by the true time.

// acceptanceTime is [hook.Event.AcceptanceTime] in SQL.
const acceptanceTime = "COALESCE(clock_at, accepted_at)"

// accept gives an event the next position in the org's feed.
func (c *orgCounter) accept(event *hook.Event, now time.Time) {
	// A position may be a little ahead in any case: a transaction reads the clock before it waits for the org's lock.
	const tolerance = 5 * time.Second
	c.lastAcceptedAt = hook.Latest(now, c.lastAcceptedAt.Add(time.Microsecond))
	event.AcceptedAt = c.lastAcceptedAt

	ahead := event.AcceptedAt.Sub(now)
	if ahead <= tolerance {
		return
	}
	if !c.prunedThrough.Before(c.aheadThrough) {
		c.aheadBy = 0 // Retention has taken the last such stretch.
	}
	event.ClockAt = now
	c.aheadThrough = event.AcceptedAt
	c.aheadBy = max(c.aheadBy, ahead)
}

// positionsOf returns a span that has all the events of a period. It is exact if it has no others.
func (c *orgCounter) positionsOf(period hook.Period) (positions span, isExact bool) {
	positions = spanOf(period)
	isOpen := period.Since.IsZero() && period.Until.IsZero()
	if isOpen || micros(c.aheadThrough) <= positions.after {
		return positions, true
	}
	if !period.Until.IsZero() {
		widest := min(positions.before+c.aheadBy.Microseconds(), micros(c.aheadThrough)+1)
		positions.before = max(positions.before, widest)
	}
	return positions, false
}

// positionsOf is [orgCounter.positionsOf] for an org, or with [NoOrg] for all.
func (tx *Tx) positionsOf(orgID int64, period hook.Period) (positions span, isExact bool, err error) {
	var counter orgCounter
	read := into(asTime(&counter.aheadThrough), &counter.aheadBy)
	switch {
	case period.Since.IsZero() && period.Until.IsZero():
	case orgID == NoOrg:
		err = tx.query("SELECT MAX(ahead_through), MAX(ahead_by_ns) FROM org_counters", nil, read)
	default:
		err = tx.query("SELECT ahead_through, ahead_by_ns FROM org_counters WHERE org_id = $1", args{orgID}, read)
	}
	positions, isExact = counter.positionsOf(period)
	return positions, isExact, err
}
