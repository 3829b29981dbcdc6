package hook

import (
	"strconv"
	"strings"
	"time"
)

const (
	day = 24 * time.Hour
	// maxRetentionDays is a hundred years.
	maxRetentionDays = 36500
	// MaxRetention is the longest retention of an org, a type or an event.
	MaxRetention = maxRetentionDays * day
)

// ParseRetention reads a retention such as "24h", "1h30m" or "90d". An empty text gives 0, which means no setting.
func ParseRetention(field, text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	retention, err := parseDaysOrDuration(text)
	if err != nil || retention == 0 {
		return 0, invalidRetention(field)
	}
	if err := CheckRetention(field, retention); err != nil {
		return 0, err
	}
	return retention, nil
}

func parseDaysOrDuration(text string) (time.Duration, error) {
	number, isDays := strings.CutSuffix(text, "d")
	if !isDays {
		return time.ParseDuration(text)
	}
	// A number of 16 bits cannot overflow the duration.
	days, err := strconv.ParseUint(number, 10, 16)
	if err != nil {
		return 0, err
	}
	return time.Duration(days) * day, nil
}

// CheckRetention accepts a whole number of seconds up to [MaxRetention]. It also accepts 0, which means no setting.
func CheckRetention(field string, retention time.Duration) error {
	if retention < 0 || retention > MaxRetention || retention%time.Second != 0 {
		return invalidRetention(field)
	}
	return nil
}

func invalidRetention(field string) error {
	return Invalid(field, `must be a duration such as "30m", "24h" or "90d", in whole seconds from 1s to %dd`,
		maxRetentionDays)
}

// FormatRetention writes a retention in whole hours, minutes or seconds. It returns "" for 0.
func FormatRetention(retention time.Duration) string {
	switch {
	case retention == 0:
		return ""
	case retention%time.Hour == 0:
		return strconv.FormatInt(int64(retention/time.Hour), 10) + "h"
	case retention%time.Minute == 0:
		return strconv.FormatInt(int64(retention/time.Minute), 10) + "m"
	default:
		return strconv.FormatInt(int64(retention/time.Second), 10) + "s"
	}
}

// ShorterRetention returns the shorter of two retentions, where 0 means no setting.
func ShorterRetention(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
