package httppost

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// parseRetryAfter reads a Retry-After header, in seconds or as a date, capped at
// hook.MaxRetryAfter. It returns 0 for a value that is malformed or already past.
func parseRetryAfter(value string, now time.Time) time.Duration {
	value = strings.TrimSpace(value)
	if value != "" && strings.Trim(value, "0123456789") == "" {
		seconds, err := strconv.ParseInt(value, 10, 32)
		if errors.Is(err, strconv.ErrRange) {
			return hook.MaxRetryAfter
		}
		return min(time.Duration(seconds)*time.Second, hook.MaxRetryAfter)
	}
	date, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	return min(max(date.Sub(now), 0), hook.MaxRetryAfter)
}
