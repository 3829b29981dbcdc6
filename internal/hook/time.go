package hook

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"time"
)

// TimeForm describes the format that [ParseTime] accepts. It completes an error message that starts with "must be".
const TimeForm = "an RFC 3339 time with its offset, such as 2026-10-05T10:00:00Z"

var errNotATime = errors.New("must be " + TimeForm)

// printedTime matches a time as databases print it. Its groups are the date, the time of day,
// the offset's hours and the offset's minutes.
var printedTime = regexp.MustCompile(
	`^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d(?:[.,]\d+)?) ?(?:Z|UTC|GMT|([+-]\d\d)(?::?(\d\d))?(?: [A-Z]{3,5})?)$`,
)

// ParseTime reads RFC 3339, and the similar forms that databases print: with a space for the T, and
// an offset such as -03, +0530 or UTC. It rejects a time with no offset, which could be wrong by hours.
func ParseTime(text string) (time.Time, error) {
	if parsed, err := time.Parse(time.RFC3339, text); err == nil {
		return parsed, nil
	}

	groups := printedTime.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text)))
	if groups == nil {
		return time.Time{}, errNotATime
	}
	date := groups[1]
	timeOfDay := groups[2]
	offset := cmp.Or(groups[3], "+00") + ":" + cmp.Or(groups[4], "00")

	parsed, err := time.Parse(time.RFC3339, date+"T"+timeOfDay+offset)
	if err != nil {
		return time.Time{}, errNotATime
	}
	return parsed, nil
}

// Period is a range of acceptance times. Since is inclusive and Until is exclusive. A zero time means no limit.
type Period struct {
	Since, Until time.Time
	// After, unless zero, is the position in the feed that a walk through the period has reached.
	After time.Time `json:"-"`
}

// Contains reports whether a time is in the period.
func (p Period) Contains(at time.Time) bool {
	return !at.Before(p.Since) && (p.Until.IsZero() || at.Before(p.Until))
}

// InMicroseconds returns a period that selects the same events, and whose ends can be stored.
func (p Period) InMicroseconds() Period {
	roundUp := func(end time.Time) time.Time {
		if end.IsZero() {
			return end
		}
		return Latest(AtOnce, end.Add(time.Microsecond-1).Truncate(time.Microsecond).UTC())
	}
	return Period{Since: roundUp(p.Since), Until: roundUp(p.Until)}
}

// Latest returns the later of two times.
func Latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Earliest returns the earlier of two times, where the zero time means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
