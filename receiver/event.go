package receiver

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Event is what happened. A field that the webhook's profile does not send is zero.
type Event struct {
	ID        string
	Type      string
	CreatedAt time.Time
	// Sequence is 0 for an event that came from the feed.
	Sequence int64
	Object   Object
	// Data is nil in a thin delivery.
	Data json.RawMessage
	Test bool
	// Body is all of it, as it came.
	Body []byte

	// Stale is set if a later event about the same object has been handled already.
	Stale bool
	// Attempt counts the tries at handling it, from 1.
	Attempt int
}

// Object is the thing that an event is about. The zero value is none.
type Object struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

// parseEvent reads a body, passing over fields that it does not know. The id is
// signedID, or else the body's own, or else fallbackID.
func parseEvent(body []byte, signedID, fallbackID string) (*Event, error) {
	var envelope struct {
		ID        string          `json:"id"`
		Type      string          `json:"type"`
		CreatedAt time.Time       `json:"created_at"`
		CamelCase time.Time       `json:"createdAt"`
		Timestamp json.RawMessage `json:"timestamp"`
		Sequence  int64           `json:"sequence"`
		Object    json.RawMessage `json:"object"`
		Data      json.RawMessage `json:"data"`
		Test      bool            `json:"test"`
	}
	if err := json.Unmarshal(body, &envelope); err != nil || !utf8.Valid(body) {
		return nil, errors.New("the body is not an event: a JSON object with an id and a type")
	}
	event := &Event{
		ID: cmp.Or(signedID, envelope.ID, fallbackID), Type: envelope.Type, CreatedAt: cmp.Or(envelope.CreatedAt, envelope.CamelCase),
		Sequence: envelope.Sequence, Data: envelope.Data, Test: envelope.Test, Body: body,
	}
	// Other formats use these two names for other things.
	_ = json.Unmarshal(envelope.Object, &event.Object)
	if event.CreatedAt.IsZero() {
		_ = json.Unmarshal(envelope.Timestamp, &event.CreatedAt)
	}
	for name, text := range map[string]string{"id": event.ID, "type": event.Type} {
		if !isPlain(text) {
			return nil, fmt.Errorf("the event's %s is missing, too long, or not plain text", name)
		}
	}
	return event, nil
}

// parsePayload is parseEvent for Svix's format, whose body is whatever the publisher gave. If that is no envelope, the event has only
// its id, its body, that as its data too if it is JSON, and the type that it may name. One with no type is handled whatever the Types.
func parsePayload(body []byte, signedID string) (*Event, error) {
	event, err := parseEvent(body, signedID, "")
	if err == nil || !isPlain(signedID) {
		return event, err
	}
	var named struct {
		Type string `json:"type"`
	}
	if event = (&Event{ID: signedID, Body: body}); json.Valid(body) {
		event.Data = body
	}
	if json.Unmarshal(body, &named) == nil && isPlain(named.Type) {
		event.Type = named.Type
	}
	return event, nil
}

func isPlain(text string) bool {
	return text != "" && len(text) <= 255 && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// objectKey is "" for an event with no object. It is a hash so that any object fits any inbox.
func (e *Event) objectKey() string {
	if e.Object == (Object{}) {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q%q", e.Object.Type, e.Object.ID)))
}

// isOlder compares two events about one object. created_at has only whole seconds,
// so a tie goes by the order of the webhook, or else of the feed.
func (r *Receiver) isOlder(event, other *Event, position, otherPosition int64) bool {
	switch {
	case !event.CreatedAt.IsZero() && !other.CreatedAt.IsZero() && !event.CreatedAt.Equal(other.CreatedAt):
		return event.CreatedAt.Before(other.CreatedAt)
	case event.Sequence != 0 && other.Sequence != 0:
		return event.Sequence < other.Sequence
	case otherPosition == 0:
		// The feed is read in order, so an event that it is yet to show is the later one.
		return position != 0 && r.options.Feed != nil && matches(r.feedTypes(), other.Type)
	default:
		return position != 0 && position < otherPosition
	}
}
