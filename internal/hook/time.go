package hook

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"time"
)

// TimeForm says what [ParseTime] takes, after "must be".
const TimeForm = "an RFC 3339 time with its offset, such as 2026-10-05T10:00:00Z"

// printedTime has a date, a time of day, and the hours and minutes of an offset.
var printedTime = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d(?:[.,]\d+)?) ?(?:Z|UTC|GMT|([+-]\d\d)(?::?(\d\d))?(?: [A-Z]{3,5})?)$`)

// ParseTime reads RFC 3339, and the same as databases print it: with a space for the T, and
// an offset such as -03, +0530 or UTC. It refuses a time with no offset, which could be hours off.
func ParseTime(text string) (time.Time, error) {
	if parsed, err := time.Parse(time.RFC3339, text); err == nil {
		return parsed, nil
	}
	if part := printedTime.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text))); part != nil {
		if parsed, err := time.Parse(time.RFC3339, part[1]+"T"+part[2]+cmp.Or(part[3], "+00")+":"+cmp.Or(part[4], "00")); err == nil {
			return parsed, nil
		}
	}
	return time.Time{}, errors.New("must be " + TimeForm)
}
