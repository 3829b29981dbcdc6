package source

import (
	"context"
	"errors"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// FetchBytes is the size at which a queue stops adding to the messages that it returns.
const FetchBytes = 2 << 20

// ErrRequeued means that the broker has taken back messages that were not acknowledged, and will deliver them again.
var ErrRequeued = errors.New("the broker has taken the messages back")

// Queue is a broker's queue or topic, whose order is kept. It speaks the broker's protocol and decides nothing.
type Queue interface {
	// Fetch connects if necessary, and returns the next messages, or none after a few seconds.
	Fetch(ctx context.Context) ([]hook.SourceMessage, error)
	// Extend asks the broker for more time for the messages that Fetch last returned.
	// It returns [ErrRequeued] if the broker has already taken them back.
	Extend(ctx context.Context) error
	// Ack acknowledges the messages that Fetch last returned.
	Ack(ctx context.Context) error
	// Probe checks that the queue exists and can be read. It takes no message.
	Probe(ctx context.Context) error
	// Close drops the connection, so that whatever is not acknowledged comes again. Fetch may be called after it.
	Close()
}

// KindChecker is a [Queue] whose broker also has kinds of queue that cannot be read without losing messages.
type KindChecker interface {
	// CheckKind returns an error if the queue is of such a kind. It returns nil if the broker cannot be reached.
	CheckKind(ctx context.Context) error
}
