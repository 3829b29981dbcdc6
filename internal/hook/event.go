package hook

import (
	"bytes"
	"cmp"
	"mime"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// TestEventType is the type of the event that a test send carries.
const TestEventType = "webhook.test"

// Event is something that happened in an org. Once stored it never changes, unless its data is erased.
type Event struct {
	Ref        int64 // the store's own number for it
	OrgID      int64
	ID         string
	Type       string
	Object     Object
	APIVersion string
	Data       []byte // compact JSON, otherwise exactly as published
	Variants   Variants
	CreatedAt  time.Time
	// AcceptedAt rises strictly with commit order within an org, so it is also
	// the event's position in the feed.
	AcceptedAt time.Time
	// ClockAt is set only where AcceptedAt is ahead of the clock, because an earlier event was stored with a clock
	// that was later set back. It is the true time of acceptance.
	ClockAt time.Time `json:",omitzero"`
	// TraceParent names the span that published it, where traces are on.
	TraceParent string
	// Erased is set once Data has been replaced by null.
	Erased bool
	Extras
}

// Extras are what few events have. Their JSON is a stored format.
type Extras struct {
	// UID is the publisher's own name for it, from which its id follows: see [MessageID].
	UID      string   `json:"uid,omitempty"`
	Channels Channels `json:"channels,omitempty"`
	// ContentType says that Data is a string, whose text is the body in a profile that sends the data alone.
	ContentType string `json:"content_type,omitempty"`
	// OnlyTo is the id of the one webhook that may get it.
	OnlyTo string `json:"only_to,omitempty"`
}

// IsZero reports whether there are none.
func (e *Extras) IsZero() bool {
	return e.UID == "" && len(e.Channels) == 0 && e.ContentType == "" && e.OnlyTo == ""
}

// Reaches reports whether a webhook that subscribes to the event's type, and has these channels, is meant to get it.
func (e *Extras) Reaches(webhookID string, channels Channels) bool {
	isShared := func(channel string) bool { return slices.Contains(e.Channels, channel) }
	return e.OnlyTo == webhookID || e.OnlyTo == "" && (len(channels) == 0 || slices.ContainsFunc(channels, isShared))
}

// CheckContentType accepts a media type, with or without parameters.
func CheckContentType(field, contentType string) error {
	if mediaType, _, err := mime.ParseMediaType(contentType); err != nil || !strings.Contains(mediaType, "/") {
		return Invalid(field, "must be a media type, such as text/plain")
	}
	return CheckName(field, contentType)
}

// AcceptanceTime is when the event was accepted. People see this time, and periods select by it.
func (e *Event) AcceptanceTime() time.Time { return cmp.Or(e.ClockAt, e.AcceptedAt) }

// Text returns the body of an event that has a ContentType.
func (e *Event) Text() []byte {
	text, _ := jsontext.AppendUnquote(nil, e.Data) // erased data has none
	return text
}

// Object names the thing that an event is about. The zero value is no object.
type Object struct {
	Type string
	ID   string
}

// IsZero reports whether there is no object.
func (o Object) IsZero() bool { return o == Object{} }

// Check accepts an object with both a type and an id.
func (o Object) Check() error {
	if err := CheckName("object.type", o.Type); err != nil {
		return err
	}
	return CheckName("object.id", o.ID)
}

// Normalize checks an event as published and compacts its data, which must
// already be valid JSON. ID, APIVersion and CreatedAt may be left for the store to fill.
func (e *Event) Normalize() (err error) {
	if err := CheckEventType("type", e.Type); err != nil {
		return err
	}
	if e.ID != "" {
		if err := CheckID("id", e.ID); err != nil {
			return err
		}
	}
	if !e.Object.IsZero() {
		if err := e.Object.Check(); err != nil {
			return err
		}
	}
	if err := CheckShort("api_version", e.APIVersion); err != nil {
		return err
	}
	if !e.CreatedAt.IsZero() {
		e.CreatedAt = e.CreatedAt.UTC().Truncate(time.Microsecond)
		if year := e.CreatedAt.Year(); year < 1 || year > 9999 {
			return Invalid("created_at", "must fall in the years 1 to 9999")
		}
	}
	if len(e.Data) == 0 {
		return Invalid("data", "is required; it may be any JSON value")
	}
	if e.Data, err = CompactJSON("data", e.Data); err != nil || e.ContentType == "" {
		return cmp.Or(err, e.Channels.Check(), e.checkVariants())
	}
	if e.Data[0] != '"' {
		return Invalid("data", "must be a string where there is a content_type")
	}
	return cmp.Or(CheckContentType("content_type", e.ContentType), e.Channels.Check(), e.checkVariants())
}

// Repeats reports whether e, as published, is the stored event over again.
// What the publisher left out is not compared, since Arauto chose it.
func (e *Event) Repeats(stored *Event) bool {
	// Svix refuses a uid that has been used, whatever comes with it.
	return e.UID == "" && slices.Equal(e.Channels, stored.Channels) && e.ContentType == stored.ContentType &&
		e.Type == stored.Type && e.Object == stored.Object && (stored.Erased || bytes.Equal(e.Data, stored.Data) && bytes.Equal(e.Variants, stored.Variants)) &&
		(e.CreatedAt.IsZero() || e.CreatedAt.Equal(stored.CreatedAt)) &&
		(e.APIVersion == "" || e.APIVersion == stored.APIVersion)
}

// CompactJSON drops the whitespace between the tokens of valid JSON, in place,
// and enforces the limits on size and depth. It works on bytes because decoding
// and encoding again would change number text, key order and escapes.
func CompactJSON(field string, value []byte) ([]byte, error) {
	compact, depth := value[:0], 0
	for i := 0; i < len(value); i++ {
		switch value[i] {
		case ' ', '\t', '\r', '\n':
			continue
		case '"':
			end := i + 1
			for ; value[end] != '"'; end++ {
				if value[end] == '\\' {
					end++
				}
			}
			compact = append(compact, value[i:end]...)
			i = end
		case '{', '[':
			if depth++; depth > MaxDataDepth {
				return nil, Errorf(CodeLimitExceeded, "is nested deeper than the limit of %d", MaxDataDepth).WithField(field)
			}
		case '}', ']':
			depth--
		}
		compact = append(compact, value[i])
	}
	if len(compact) > MaxDataBytes {
		return nil, Errorf(CodeTooLarge, "is %d bytes long; the limit is 1 MiB (%d)", len(compact), MaxDataBytes).WithField(field)
	}
	return compact, nil
}

// Receipt is what a publisher is told of an event that is on disk.
type Receipt struct {
	OrgID     int64
	ID        string
	Type      string
	CreatedAt time.Time
	// Erased says that the id is that of an erased event, so the data given was not stored.
	Erased bool
	// IsRepeat says that it is the answer to an earlier request under the same idempotency key.
	IsRepeat bool `json:"-"`
}

// Receipt describes the stored event to its publisher.
func (e *Event) Receipt() Receipt {
	return Receipt{OrgID: e.OrgID, ID: e.ID, Type: e.Type, CreatedAt: e.CreatedAt, Erased: e.Erased}
}

// Period is a span of acceptance times. Since is inside it and Until is not;
// a zero end is open.
type Period struct {
	Since, Until time.Time
	// After, unless zero, is the position in the feed that a walk through the period has reached.
	After time.Time `json:"-"`
}

// Contains reports whether a time is in the period.
func (p Period) Contains(at time.Time) bool {
	return !at.Before(p.Since) && (p.Until.IsZero() || at.Before(p.Until))
}

// InMicroseconds returns a period that selects the same events, and whose ends can be stored.
func (p Period) InMicroseconds() Period {
	roundUp := func(end time.Time) time.Time {
		if end.IsZero() {
			return end
		}
		return Latest(AtOnce, end.Add(time.Microsecond-1).Truncate(time.Microsecond).UTC())
	}
	return Period{Since: roundUp(p.Since), Until: roundUp(p.Until)}
}
