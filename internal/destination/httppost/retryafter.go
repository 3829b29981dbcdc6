package httppost

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// retrySeconds matches a number of seconds as servers write it: 120, 1.5, 30s or 30 seconds.
// A proxy may have repeated the header after a comma and a space.
var retrySeconds = regexp.MustCompile(`(?i)^(\d+\.?\d*|\.\d+) ?(?:s|secs?|seconds?)?(?:, .*)?$`)

// looseDates are date layouts that HTTP does not allow, but that common date libraries produce.
var looseDates = []string{
	"Mon, 2 Jan 2006 15:04:05 GMT",
	"Mon, 2 Jan 2006 15:04:05 UTC",
	"Mon, 2 Jan 2006 15:04:05 -0700",
	time.RFC3339,
}

// firstUnixTime is the smallest number that is treated as a Unix time instead of a delay. As a time it is in 2001. As a
// delay it would be 31 years.
const firstUnixTime = 1e9

// parseRetryAfter reads a Retry-After header, in seconds or as a date, capped at
// hook.MaxRetryAfter. It returns 0 for a value that is malformed or already past.
func parseRetryAfter(value string, now time.Time) time.Duration {
	seconds := secondsToWait(strings.TrimSpace(value), now)
	seconds = min(max(seconds, 0), hook.MaxRetryAfter.Seconds())
	return time.Duration(seconds * float64(time.Second))
}

func secondsToWait(value string, now time.Time) float64 {
	match := retrySeconds.FindStringSubmatch(value)
	if match != nil {
		seconds, _ := strconv.ParseFloat(match[1], 64) // A number that is out of range gives infinity.
		if seconds >= firstUnixTime {
			return seconds - float64(now.Unix())
		}
		return seconds
	}

	if date, err := http.ParseTime(value); err == nil {
		return date.Sub(now).Seconds()
	}
	for _, layout := range looseDates {
		if date, err := time.Parse(layout, value); err == nil {
			return date.Sub(now).Seconds()
		}
	}
	return 0
}
