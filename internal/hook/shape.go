package hook

import (
	"fmt"
	"strings"
	"time"
)

// Transform replaces a webhook's body with the result of a CEL expression. The zero value means none. Its JSON is a
// stored format.
type Transform struct {
	Body        string `json:"body"`
	ContentType string `json:"content_type,omitempty"`
}

// Check validates everything but the expression itself.
func (t Transform) Check() error {
	switch {
	case t == Transform{}:
		return nil
	case strings.TrimSpace(t.Body) == "":
		return Invalid("transform.body", "is required")
	case t.ContentType != "":
		if err := CheckContentType("transform.content_type", t.ContentType); err != nil {
			return err
		}
	}
	return checkLines("transform.body", t.Body, MaxTransformBytes)
}

// Batch sends several events in one request. The zero value means no batches. Its JSON is a stored format.
type Batch struct {
	MaxEvents int `json:"max_events"`
	// MaxWaitMS is how long an event may wait for others.
	MaxWaitMS int `json:"max_wait_ms,omitempty"`
}

// IsOn reports whether events go in batches, even when one is alone.
func (b Batch) IsOn() bool { return b.MaxEvents > 0 }

func (b Batch) check() error {
	switch {
	case b == Batch{}:
		return nil
	case b.MaxEvents == 0:
		return Invalid("batch.max_events", "must be from 1 to %d where there is a max_wait_ms", MaxBatchEvents)
	case b.MaxEvents < 1 || b.MaxEvents > MaxBatchEvents:
		return Invalid("batch.max_events", "must be from 1 to %d", MaxBatchEvents)
	case b.MaxWaitMS < 0 || b.MaxWaitMS > MaxBatchWaitMS:
		return Invalid("batch.max_wait_ms", "must be from 0 to %d", MaxBatchWaitMS)
	}
	return nil
}

// Overrides are the operator's settings for one webhook, which replace those of its profile. Their JSON is a stored
// format.
type Overrides struct {
	Timeout time.Duration `json:"timeout,omitzero"`
	// RetrySchedule is nil for the profile's, and empty for no retries.
	RetrySchedule []time.Duration `json:"retry_schedule,omitzero"`
}

// ParseDuration reads a duration that is above 0 and at most longest.
func ParseDuration(field, text string, longest time.Duration) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 || duration > longest {
		const message = "%q is not a duration such as 500ms, 30s, 5m or 24h, above 0 and at most %s"
		return 0, Invalid(field, message, Printable(text, MaxNameBytes), longest)
	}
	return duration, nil
}

// ParseSchedule reads a list of retry delays. It returns nil only for nil, because an empty list means no retries.
func ParseSchedule(texts []string) ([]time.Duration, error) {
	if texts == nil {
		return nil, nil
	}
	delays := make([]time.Duration, len(texts))
	for i, text := range texts {
		delay, err := ParseDuration(fmt.Sprintf("retry_schedule[%d]", i), text, MaxRetryDelay)
		if err != nil {
			return nil, err
		}
		delays[i] = delay
	}
	return delays, nil
}

// Texts returns the overrides as a user writes them. It returns "" or nil for an override that is not set.
func (o Overrides) Texts() (timeout string, retrySchedule []string) {
	if o.Timeout > 0 {
		timeout = formatDuration(o.Timeout)
	}
	if o.RetrySchedule == nil {
		return timeout, nil
	}
	delays := make([]string, len(o.RetrySchedule))
	for i, delay := range o.RetrySchedule {
		delays[i] = formatDuration(delay)
	}
	return timeout, delays
}

// formatDuration leaves out trailing units that are zero, so that it returns 5m instead of 5m0s.
func formatDuration(duration time.Duration) string {
	text := strings.Replace(duration.String(), "m0s", "m", 1)
	return strings.Replace(text, "h0m", "h", 1)
}
