package receiver

import (
	"context"
	"time"
)

// Inbox stores events until they are handled, and remembers them afterwards. The sqlite and postgres subpackages
// implement it. Every change must be on disk when its method returns.
//
// You may write your own, and no later version will add a method to this interface. If your inbox also has the method
// AddAll(ctx, []Entry) error, that method is given each batch, and must add all of its entries or none.
type Inbox interface {
	// Add stores an entry as pending, unless an entry with the same ID exists.
	Add(ctx context.Context, entry Entry) error
	// AddPage stores a page of the feed. It adds the entries as Add does, gives each of them the next FeedPosition
	// (even if it existed already), and sets the cursor to to. It does nothing unless the cursor is from.
	// With restart, it first sets every FeedPosition to 0.
	AddPage(ctx context.Context, entries []Entry, from, to string, restart bool) error
	// Cursor returns the cursor that AddPage last stored, or "".
	Cursor(ctx context.Context) (string, error)
	// Pending counts the pending entries.
	Pending(ctx context.Context) (int, error)

	// Work calls work while it excludes other processes. If another process is inside Work, it returns nil at once.
	Work(ctx context.Context, work func() error) error
	// Next returns the pending entry that was added first, or nil.
	Next(ctx context.Context) (*Entry, error)
	// Latest returns the entry with an ID, and the newest entry for an object, which may be nil.
	// It reads both from one snapshot.
	Latest(ctx context.Context, id, object string) (entry, latest *Entry, err error)
	// Save stores an entry's State, Attempts, RetryAt and Error. Unless object is "", it also makes the entry the
	// newest one for that object.
	Save(ctx context.Context, entry *Entry, object string) error

	// Failed returns the entries that were set aside, oldest first.
	Failed(ctx context.Context) ([]*Entry, error)
	// Retry makes an entry that was set aside pending again. It reports whether there was such an entry.
	Retry(ctx context.Context, id string) (bool, error)
	// Forget deletes the entries that were done before a time.
	Forget(ctx context.Context, before time.Time) error
	Close() error
}

// State says whether an entry has been handled.
type State string

// An entry is Pending until it is Done. If every try fails, it is set aside as Failed.
const (
	Pending State = "pending"
	Done    State = "done"
	Failed  State = "failed"
)

// Entry is an event in an inbox.
type Entry struct {
	ID   string
	Body []byte
	// FeedPosition increases in the order of the feed. It is 0 until the feed has shown the event.
	FeedPosition int64
	State        State
	Attempts     int
	RetryAt      time.Time
	// Error says why the last try failed.
	Error string
}
