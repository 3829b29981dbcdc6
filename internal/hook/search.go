package hook

import (
	"slices"
)

// EventFilter selects events by anything but their data. An empty field selects all events.
type EventFilter struct {
	ID       string
	Patterns Patterns
	// Object may give either part alone.
	Object  Object
	Period  Period
	Channel string
	// Tag may name a person, so it is left out of stored responses.
	Tag string `json:"-"`
}

// IsZero reports whether the filter selects every event.
func (f *EventFilter) IsZero() bool {
	return f.ID == "" && len(f.Patterns) == 0 && f.Object.IsZero() && f.Period == Period{} &&
		f.Channel == "" && f.Tag == ""
}

// Check rejects a filter that must be a mistake.
func (f *EventFilter) Check() error {
	if !f.Period.Until.IsZero() && f.Period.Until.Before(f.Period.Since) {
		return Invalid("until", "is before since")
	}
	if err := CheckShort("channel", f.Channel); err != nil {
		return err
	}
	if f.Tag != "" {
		if err := CheckTag("tag", f.Tag); err != nil {
			return err
		}
	}
	if err := CheckShort("object_type", f.Object.Type); err != nil {
		return err
	}
	return CheckShort("object_id", f.Object.ID)
}

// Selects reports whether an event passes the filter.
func (f *EventFilter) Selects(event *Event) bool {
	matches := func(wanted, got string) bool { return wanted == "" || wanted == got }
	return matches(f.ID, event.ID) &&
		matches(f.Object.Type, event.Object.Type) &&
		matches(f.Object.ID, event.Object.ID) &&
		(len(f.Patterns) == 0 || f.Patterns.Match(event.Type)) &&
		(f.Channel == "" || slices.Contains(event.Channels, f.Channel)) &&
		(f.Tag == "" || slices.Contains(event.Tags, f.Tag)) &&
		f.Period.Contains(event.AcceptanceTime())
}

// SkipReason says why a webhook got no delivery when an event was published.
type SkipReason string

// The reasons.
const (
	NotSubscribed SkipReason = "not_subscribed"
	Filtered      SkipReason = "filtered"
	FilterFailed  SkipReason = "filter_failed"
	WasDisabled   SkipReason = "disabled"
	CreatedLater  SkipReason = "created_later"
	// OtherChannel is for a webhook that takes the event's type, and has channels that the event lacks.
	OtherChannel SkipReason = "other_channel"
	// CancelledByJob is for an event that the webhook missed, and that a job has cancelled since.
	CancelledByJob SkipReason = "cancelled"
	// UnknownReason is for an event from before reasons were kept.
	UnknownReason SkipReason = "unknown"
)

// IsMiss reports whether the webhook might have been sent the event, had it been enabled or had its filter not failed.
func (r SkipReason) IsMiss() bool { return r == WasDisabled || r == FilterFailed }
