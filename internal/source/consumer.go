package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// Queue is a broker's queue or topic, whose order is kept.
type Queue interface {
	// Fetch connects if need be, and returns the next messages, or none after a few seconds.
	Fetch(ctx context.Context) ([]hook.SourceMessage, error)
	// Extend asks the broker for more time for the messages that Fetch last returned.
	// It returns [ErrRequeued] if the broker has already taken them back.
	Extend(ctx context.Context) error
	// Ack acknowledges the messages that Fetch last returned.
	Ack(ctx context.Context) error
	// Probe checks that the queue exists and can be read, and takes no message.
	Probe(ctx context.Context) error
	// Close drops the connection, so that whatever is not acknowledged comes again. Fetch may be called after it.
	Close()
}

// KindChecker is a [Queue] whose broker also has kinds of queue that cannot be read without losing messages.
type KindChecker interface {
	// CheckKind returns an error if the queue is of such a kind. It returns nil if the broker cannot be reached.
	CheckKind(ctx context.Context) error
}

// ErrRequeued means that the broker has taken back messages that were not acknowledged, and will deliver them again.
var ErrRequeued = errors.New("the broker has taken the messages back")

// FetchBytes is the size at which a queue stops adding to the messages that it returns.
const FetchBytes = 2 << 20

const (
	// requestTimeout limits a request to the broker, and a ping of the database.
	requestTimeout = 20 * time.Second
	// shutdownGrace is how long a stopping server goes on storing the messages that it has fetched.
	shutdownGrace = 20 * time.Second
	// quietRetries is how long a busy database is retried before the source is reported as down.
	quietRetries = 5 * time.Second
)

// Consumer is the [Source] that reads a queue.
//
// Brokers count deliveries, and delete or dead-letter a message that has had too many. So a consumer that cannot
// store its messages never gives them back. It keeps its connection, and retries the same messages until they are
// on disk. It also connects only while the database can be written.
type Consumer struct {
	Queue
	Settings  Settings
	Sources   *service.Sources
	Postponed *Postponed

	// unstored are the messages that were fetched and are not yet on disk.
	unstored []hook.SourceMessage
	// isConnected is false before the first fetch, and after the queue has been closed.
	isConnected bool
	// expected is a message with a random id that the broker will deliver again, or nil: see [Consumer.keepUnstored].
	expected *hook.SourceMessage
}

// Drain implements [Source].
func (c *Consumer) Drain(ctx context.Context) (Tally, error) {
	if len(c.unstored) > 0 && c.isConnected {
		c.keepUnstored(ctx)
	}
	if len(c.unstored) == 0 {
		if err := c.fetch(ctx); err != nil {
			return Tally{}, err
		}
	}
	if len(c.unstored) == 0 {
		return Tally{}, nil
	}

	// The messages are stored however slow their filters are, or they would come again for ever.
	finishing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	stopWatching := context.AfterFunc(ctx, func() { time.AfterFunc(shutdownGrace, cancel) })
	defer stopWatching()

	taken, err := c.store(finishing)
	if err != nil {
		return Tally{}, fmt.Errorf("store %d messages, which wait meanwhile: %w", len(c.unstored), err)
	}
	c.unstored = nil
	if taken.Postponed > 0 {
		c.Postponed.wake()
	}
	return Tally{Taken: taken}, c.acknowledge(finishing)
}

// Close implements [Source].
func (c *Consumer) Close() {
	c.Queue.Close()
	c.isConnected = false
}

func (c *Consumer) fetch(ctx context.Context) error {
	if !c.isConnected {
		if err := c.ping(ctx); err != nil {
			return fmt.Errorf("wait for the database before taking messages: %w", err)
		}
	}
	messages, err := c.Fetch(ctx)
	if err != nil {
		c.Close()
		return err
	}
	for i := range messages {
		messages[i].DefaultOrg = hook.OrgName(c.Settings.Org)
	}
	if c.expected != nil && len(messages) > 0 {
		first := &messages[0]
		if first.HasRandomID && bytes.Equal(first.Body, c.expected.Body) && maps.Equal(first.Header, c.expected.Header) {
			first.ID = c.expected.ID
		}
		c.expected = nil
	}
	c.isConnected = true
	c.unstored = messages
	return nil
}

// keepUnstored extends the broker's deadline before a retry. If the broker has taken the messages back, the consumer
// disconnects. It still retries them, because only storing them shows that the next delivery will not be wasted.
func (c *Consumer) keepUnstored(ctx context.Context) {
	if !errors.Is(c.extend(ctx), ErrRequeued) {
		return
	}
	c.Close()
	// A message with a random id would not be recognized when it comes again, and would make a second event.
	first := slices.IndexFunc(c.unstored, func(message hook.SourceMessage) bool { return message.HasRandomID })
	switch {
	case first < 0:
	case first == 0 && c.ping(ctx) == nil:
		// The database responds and yet does not store messages, so a ping cannot tell when to connect again.
		// One message is retried for that, and gets the same id when it comes again.
		c.unstored = c.unstored[:1]
		c.expected = &c.unstored[0]
	default:
		c.unstored = c.unstored[:first]
	}
}

func (c *Consumer) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return c.Sources.Ping(ctx)
}

func (c *Consumer) extend(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return c.Extend(ctx)
}

// store puts the unstored messages on disk, and extends the broker's deadline for as long as that takes.
func (c *Consumer) store(ctx context.Context) (service.Taken, error) {
	extending, stopExtending := context.WithCancel(ctx)
	var extender sync.WaitGroup
	defer extender.Wait()
	defer stopExtending()
	if c.isConnected {
		extender.Go(func() { c.extendUntilDone(extending) })
	}

	giveUpAt := time.Now().Add(quietRetries)
	for {
		taken, err := c.Sources.Take(ctx, c.Settings.Name, c.unstored)
		if !hook.IsTransient(err) || time.Now().After(giveUpAt) {
			return taken, err
		}
		time.Sleep(250 * time.Millisecond)
	}
}

func (c *Consumer) extendUntilDone(ctx context.Context) {
	// Most fetches are stored before the first delay ends, and need no request.
	const firstDelay, laterDelay = 500 * time.Millisecond, 10 * time.Second
	for delay := firstDelay; ; delay = laterDelay {
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
			_ = c.extend(ctx) // If it fails, the messages come again and are recognized.
		}
	}
}

func (c *Consumer) acknowledge(ctx context.Context) error {
	if !c.isConnected {
		return nil // The broker has taken the messages back. They are acknowledged when they come again.
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := c.Ack(ctx); err != nil {
		c.Close()
		return fmt.Errorf("acknowledge messages: %w", err)
	}
	return nil
}
