package hook

import "time"

// MaxSourceMessageBytes is the most of a message that is read, or kept if it is rejected.
const MaxSourceMessageBytes = 2 << 20

// SourceMessage is a message as it came from a queue.
type SourceMessage struct {
	// ID is the same whenever the broker gives the message again, as far as the broker allows.
	ID     string
	Header Headers
	Body   []byte
	// DefaultOrg is its source's, for a message that names none.
	DefaultOrg OrgName
}

// RejectedMessage is one that could not become an event.
type RejectedMessage struct {
	ID      int64
	Source  string
	OrgID   int64 // 0 where it names no org that exists
	Message SourceMessage
	// Size is that of the body as it came.
	Size       int
	Reason     string
	RejectedAt time.Time
}

// PostponedMessage is one that waits on disk to be published, since its org's filters would have held up the rest of its queue.
type PostponedMessage struct {
	ID          int64
	Source      string
	OrgID       int64
	Message     SourceMessage
	PostponedAt time.Time
}
