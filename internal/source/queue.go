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

// Queue is a broker's queue or topic, which is read in order. A Queue only implements the broker's protocol. [Consumer]
// decides when to fetch and acknowledge.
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
	// Close closes the connection, so that the broker redelivers the unacknowledged messages. Fetch may be called after
	// Close.
	Close()
}

// KindChecker is implemented by a [Queue] whose broker has queue types that Arauto cannot read without losing messages,
// such as RabbitMQ streams.
type KindChecker interface {
	// CheckKind returns an error if the queue has such a type. It returns nil if the broker cannot be reached.
	CheckKind(ctx context.Context) error
}
