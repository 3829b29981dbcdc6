package cli

import (
	"errors"
	"strconv"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// moment is a time on the command line: RFC 3339, a date, seconds since 1970, or a duration, which means that long ago.
type moment time.Time

func (m *moment) UnmarshalText(text []byte) error {
	// Fewer digits are likelier a date without its dashes.
	if seconds, err := strconv.ParseUint(string(text), 10, 37); err == nil && len(text) > len("20261005") {
		*m = moment(time.Unix(int64(seconds), 0))
		return nil
	}
	if ago, err := time.ParseDuration(string(text)); err == nil {
		*m = moment(time.Now().Add(-ago))
		return nil
	}
	for _, whole := range []string{string(text), string(text) + "T00:00:00Z"} {
		if parsed, err := hook.ParseTime(whole); err == nil {
			*m = moment(parsed)
			return nil
		}
	}
	return errors.New("must be like 2026-10-05T10:00:00Z, 2026-10-05, 1791194400, or 2h for two hours ago")
}

// when shows a time in a table.
func when(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
