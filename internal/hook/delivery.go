package hook

import (
	"bytes"
	"cmp"
	"hash/crc32"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// DeliveryStatus says where a delivery stands.
type DeliveryStatus string

// The statuses.
const (
	Pending   DeliveryStatus = "pending"
	Succeeded DeliveryStatus = "succeeded"
	Exhausted DeliveryStatus = "exhausted"
	Cancelled DeliveryStatus = "cancelled"
)

// Delivery is one event owed to one webhook.
type Delivery struct {
	ID         int64 // rises with Sequence within a webhook
	WebhookRef int64
	OrgID      int64
	EventRef   int64
	Sequence   int64
	Status     DeliveryStatus
	Attempts   int
	// Step counts the pauses of the retry schedule that it has used.
	Step          int
	NextAttemptAt time.Time // zero unless pending
	Redeliveries  int64     // manual sends asked for and not yet made
	ChangedAt     time.Time
	ExhaustedAt   time.Time

	// ObjectLane is set while it is pending under per_object.
	ObjectLane Lane
	// LeadsLane marks the head of a lane. A webhook's oldest pending delivery is a head in
	// any case, so a webhook with one lane does without the mark, which saves a write.
	LeadsLane bool
	// Dismissed says that someone cancelled it, so that a recover leaves it alone.
	Dismissed bool
	// CancelJobID is the job that counted it as cancelled, or 0. If a request was in flight and succeeds, that count is corrected.
	CancelJobID int64
	// BatchLimit, unless zero, is the largest batch that it may go in, because a larger one was rejected.
	BatchLimit int64
	// Unfiltered says that it is owed only because its webhook's filter cost too much on the event.
	// Only deliveries from earlier releases have it: such a filter now sends nothing.
	Unfiltered bool
}

// Requeue makes the delivery pending with a fresh schedule. The store decides
// whether it leads an object's lane.
func (d *Delivery) Requeue(ordering Ordering, object Object, now time.Time) {
	d.Status, d.Step, d.Redeliveries, d.NextAttemptAt, d.ChangedAt = Pending, 0, 0, AtOnce, now
	d.ExhaustedAt, d.LeadsLane, d.Dismissed = time.Time{}, ordering == Unordered, false
	d.CancelJobID = 0
	if ordering == PerObject {
		d.ObjectLane = ordering.Lane(d.ID, object)
	}
}

// AwaitsMark reports whether the delivery is behind the head of an object's lane. It gets the mark when its turn comes.
func (d *Delivery) AwaitsMark() bool { return d.ObjectLane != "" && !d.LeadsLane }

// DueAt is NextAttemptAt for people: a delivery due at once has been due since it was queued.
func (d *Delivery) DueAt() time.Time {
	if d.NextAttemptAt.Equal(AtOnce) {
		return d.ChangedAt
	}
	return d.NextAttemptAt
}

// Finish takes the delivery out of its lane.
func (d *Delivery) Finish(status DeliveryStatus, now time.Time) {
	d.Status, d.ChangedAt, d.Dismissed = status, now, false
	d.NextAttemptAt, d.ExhaustedAt, d.ObjectLane, d.LeadsLane = time.Time{}, time.Time{}, "", false
	d.CancelJobID = 0
	switch status {
	case Exhausted:
		d.ExhaustedAt = now
	case Succeeded:
		d.BatchLimit = 0
	}
}

// ReachedMaxAttempts reports whether it is past being sent again on request.
func (d *Delivery) ReachedMaxAttempts() bool { return int64(d.Attempts)+d.Redeliveries >= MaxAttempts }

// Message is a delivery as it is sent.
type Message struct {
	// Header has the names as they were written, since some receivers mind their case.
	Header map[string][]string
	Body   Body

	// The rest is for queues and buckets. ID is the event's or the batch's, and Sequence and Attempt those of its first delivery.
	ID       string
	Sequence int64
	Attempt  int
	// Key is the same for all messages that must stay in order.
	Key string
}

// Body is bytes in parts, so that an event's data is in memory once however many messages carry it.
type Body [][]byte

// Bytes returns the body in one piece, which must not be changed.
func (b Body) Bytes() []byte {
	if len(b) == 1 {
		return b[0]
	}
	return slices.Concat(b...)
}

// Len is the number of bytes.
func (b Body) Len() (length int) {
	for _, part := range b {
		length += len(part)
	}
	return length
}

// OwnFault is the Fault of a sending that failed for want of something on this node. It is no attempt, and is never recorded.
const OwnFault = "own"

// SentRequest is all that is needed, beside the event, to make an attempt's request again.
type SentRequest struct {
	// SnapshotID names the webhook and its profile as they then were.
	SnapshotID int64
	SignedAt   time.Time // to the millisecond
	// Checksum is the body's. A body that is made again and has another is not shown.
	Checksum uint32
	// Batch is nil for a request that was not one.
	Batch *SentBatch
}

// SentBatch is a request that carried several deliveries, or was shaped as if it did.
type SentBatch struct {
	Size int
	// First is the attempt with which Members, and the receiver's answer, are stored once for all.
	First BatchMember
	// Members is nil once one of the events has been erased, or the first has expired.
	Members []BatchMember
}

// BatchMember is one delivery's attempt in a batch.
type BatchMember struct {
	DeliveryID int64
	Attempt    int
}

// Checksum is the CRC-32 of the bytes.
func (b Body) Checksum() (sum uint32) {
	for _, part := range b {
		sum = crc32.Update(sum, crc32.IEEETable, part)
	}
	return sum
}

// Attempt is one sending of a delivery and what came of it.
type Attempt struct {
	Number       int
	Manual       bool // a redelivery that someone asked for
	StartedAt    time.Time
	Duration     time.Duration
	StatusCode   int    // 0 where no answer came
	Error        string // why no answer came, or where a redirect leads
	ResponseBody []byte
	// ResponseHeaders have their credentials masked. They are nil where no answer came, or none was kept.
	ResponseHeaders Headers
	// ResponseHidden says that the body and the headers were left out for this reader. It is not stored.
	ResponseHidden bool `json:"-"`
	// Sent is zero where the request was not kept.
	Sent SentRequest

	// The rest is the destination's verdict on a failure, and is not stored.

	// Gone says that the receiver wants nothing more.
	Gone bool
	// TooLarge says that a smaller request might be taken.
	TooLarge bool
	// Permanent says that no retry could work.
	Permanent bool `json:"Hopeless"`
	// RetryAfter is the wait that the receiver asked for.
	RetryAfter time.Duration
	// Fault is the kind of Error: "timeout", "connection", "blocked", "token", "transform" or "broker".
	Fault string
}

// Acknowledged is the StatusCode of an attempt that a queue or a bucket has taken. No HTTP status is as low.
const Acknowledged = 1

// HTTPStatus is 0 unless a receiver answered with one.
func (a *Attempt) HTTPStatus() int {
	if a.StatusCode == Acknowledged {
		return 0
	}
	return a.StatusCode
}

// Succeeded reports whether the receiver took the delivery.
func (a *Attempt) Succeeded() bool {
	return a.StatusCode == Acknowledged || a.StatusCode >= 200 && a.StatusCode <= 299
}

// InASCII returns the attempt with a ? for each character of its error and its answer that is not ASCII.
func (a *Attempt) InASCII() Attempt {
	plain := func(r rune) rune {
		if r > unicode.MaxASCII {
			return '?'
		}
		return r
	}
	changed := *a
	changed.Error, changed.ResponseBody = strings.Map(plain, a.Error), bytes.Map(plain, a.ResponseBody)
	return changed
}

// ForgetContent drops whatever may echo the event's data, or was made from it.
func (a *Attempt) ForgetContent() {
	if a.ResponseBody, a.ResponseHeaders, a.Sent = nil, nil, (SentRequest{}); a.StatusCode != 0 {
		a.Error = "" // where a redirect leads
	}
}

// Outcome is "success", "http_error" or the Fault.
func (a *Attempt) Outcome() string {
	if a.Succeeded() {
		return "success"
	}
	return cmp.Or(a.Fault, "http_error")
}

// Failure says in a few words what went wrong, or "" for a success.
func (a *Attempt) Failure() string {
	switch {
	case a.Succeeded():
		return ""
	case a.StatusCode == 0:
		return a.Error
	}
	failure := "HTTP " + strconv.Itoa(a.StatusCode)
	if text := http.StatusText(a.StatusCode); text != "" {
		failure += " " + text
	}
	if a.StatusCode >= 300 && a.StatusCode <= 399 {
		failure += " (" + cmp.Or(a.Error, "redirects are not followed") + ")"
	}
	return failure
}

// DeliveryLog is a delivery with its history.
type DeliveryLog struct {
	Delivery
	EventID   string
	EventType string
	Object    Object
	// AcceptedAt is the event's acceptance time, and Position its place in the feed.
	AcceptedAt time.Time
	Position   time.Time `json:"-"`
	WebhookID  string
	History    []Attempt
}

// LastAttempt returns nil if none has been made.
func (l *DeliveryLog) LastAttempt() *Attempt {
	if len(l.History) == 0 {
		return nil
	}
	return &l.History[len(l.History)-1]
}
