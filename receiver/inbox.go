package receiver

import (
	"context"
	"time"
)

// Inbox is where events wait. The sqlite and postgres subpackages have one each.
// A change is on disk when its method returns. You may write your own: no
// later version will add a method. If it also has AddAll(ctx, []Entry) error, that is given each batch, to add all or none.
type Inbox interface {
	// Add stores an entry as pending, unless one with its ID is there.
	Add(ctx context.Context, entry Entry) error
	// AddPage adds entries as Add does, gives each of them, new or not, the next
	// FeedPosition, and moves the cursor on. It does nothing unless the cursor is at
	// from. With restart it first sets every FeedPosition to 0.
	AddPage(ctx context.Context, entries []Entry, from, to string, restart bool) error
	// Cursor returns what AddPage last stored, or "".
	Cursor(ctx context.Context) (string, error)
	// Pending counts the entries that wait.
	Pending(ctx context.Context) (int, error)

	// Work calls work, unless another process is inside Work.
	Work(ctx context.Context, work func() error) error
	// Next returns the pending entry that was added first, or nil.
	Next(ctx context.Context) (*Entry, error)
	// Latest returns the entry with an ID, and the newest entry for an object or nil, as of one moment.
	Latest(ctx context.Context, id, object string) (entry, latest *Entry, err error)
	// Save stores an entry's State, Attempts, RetryAt and Error, and makes it the newest for object unless that is "".
	Save(ctx context.Context, entry *Entry, object string) error

	// Failed returns the entries that were set aside, oldest first.
	Failed(ctx context.Context) ([]*Entry, error)
	// Retry makes an entry that was set aside pending again, and reports whether there was one.
	Retry(ctx context.Context, id string) (bool, error)
	// Forget deletes the entries that were done before a time.
	Forget(ctx context.Context, before time.Time) error
	Close() error
}

// State says where an entry stands.
type State string

// The states.
const (
	Pending State = "pending"
	Done    State = "done"
	Failed  State = "failed"
)

// Entry is an event in an inbox.
type Entry struct {
	ID   string
	Body []byte
	// FeedPosition rises in the order of the feed. It is 0 until the feed has shown the event.
	FeedPosition int64
	State        State
	Attempts     int
	RetryAt      time.Time
	// Error is why the last try failed.
	Error string
}
