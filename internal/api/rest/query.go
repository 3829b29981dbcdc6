package rest

import (
	"regexp"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// lostPlus matches a time zone offset whose + has arrived as a space, because the client did not escape it.
var lostPlus = regexp.MustCompile(` (\d\d(:?\d\d)?( [A-Z]+)?)$`)

// ParseTime reads the query parameter field as a time. An absent parameter gives the zero time.
func ParseTime(field, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	parsed, err := hook.ParseTime(lostPlus.ReplaceAllString(text, "+$1"))
	if err != nil {
		return time.Time{}, hook.Invalid(field, "%s", err)
	}
	return parsed, nil
}

// ParsePeriod reads the query parameters since and until.
func ParsePeriod(sinceText, untilText string) (hook.Period, error) {
	since, err := ParseTime("since", sinceText)
	if err != nil {
		return hook.Period{}, err
	}
	until, err := ParseTime("until", untilText)
	if err != nil {
		return hook.Period{}, err
	}
	return hook.Period{Since: since, Until: until}, nil
}

// SplitList reads a query parameter or a header that may be repeated, and may have several comma-separated values.
func SplitList(values []string) []string {
	var items []string
	for _, value := range values {
		for part := range strings.SplitSeq(value, ",") {
			item := strings.TrimSpace(part)
			if item != "" {
				items = append(items, item)
			}
		}
	}
	return items
}
