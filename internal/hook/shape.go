package hook

import (
	"fmt"
	"strings"
	"time"
)

// Transform replaces a webhook's body by what a CEL expression makes of the event. The zero value is none. Its JSON is a stored format.
type Transform struct {
	Body        string `json:"body"`
	ContentType string `json:"content_type,omitempty"`
}

// Check accepts what can be judged without reading the expression.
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
	return checkText("transform.body", t.Body, MaxTransformBytes, "\t\r\n")
}

// Batch has several events go in one request. The zero value is none. Its JSON is a stored format.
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
	case b.MaxEvents == 0:
		return Invalid("batch.max_events", "must be from 1 to %d where there is a max_wait_ms", MaxBatchEvents)
	case b.MaxEvents < 1 || b.MaxEvents > MaxBatchEvents:
		return Invalid("batch.max_events", "must be from 1 to %d", MaxBatchEvents)
	case b.MaxWaitMS < 0 || b.MaxWaitMS > MaxBatchWaitMS:
		return Invalid("batch.max_wait_ms", "must be from 0 to %d", MaxBatchWaitMS)
	}
	return nil
}

// Overrides are the operator's settings for one webhook, over its profile's. Their JSON is a stored format.
type Overrides struct {
	Timeout time.Duration `json:"timeout,omitzero"`
	// RetrySchedule is nil for the profile's, and empty for no retries.
	RetrySchedule []time.Duration `json:"retry_schedule,omitzero"`
}

// ParseDuration reads a span above 0.
func ParseDuration(field, text string, longest time.Duration) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 || duration > longest {
		return 0, Invalid(field, "%q is not a duration such as 500ms, 30s, 5m or 24h, above 0 and at most %s", Printable(text, MaxNameBytes), longest)
	}
	return duration, nil
}

// ParseSchedule reads the pauses between attempts. It returns nil only for nil.
func ParseSchedule(texts []string) (_ []time.Duration, err error) {
	if texts == nil {
		return nil, nil
	}
	pauses := make([]time.Duration, len(texts))
	for i := 0; err == nil && i < len(texts); i++ {
		pauses[i], err = ParseDuration(fmt.Sprintf("retry_schedule[%d]", i), texts[i], MaxRetryDelay)
	}
	return pauses, err
}

// Texts returns the overrides as they are given: "" and nil where there is none.
func (o Overrides) Texts() (timeout string, retrySchedule []string) {
	text := func(span time.Duration) string {
		return strings.Replace(strings.Replace(span.String(), "m0s", "m", 1), "h0m", "h", 1)
	}
	if o.Timeout > 0 {
		timeout = text(o.Timeout)
	}
	if o.RetrySchedule != nil {
		retrySchedule = []string{}
	}
	for _, pause := range o.RetrySchedule {
		retrySchedule = append(retrySchedule, text(pause))
	}
	return timeout, retrySchedule
}
