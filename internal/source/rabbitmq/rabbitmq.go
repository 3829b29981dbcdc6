// Package rabbitmq reads a RabbitMQ queue as a source.
// The broker lets one node at a time consume the queue, which keeps the order.
package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/destination/rabbitmq"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/source"
)

const (
	// prefetch is how many messages the broker may send without an acknowledgement.
	prefetch = 800
	// maxFetch lets half of the prefetched messages be published while the other half arrives.
	maxFetch = prefetch / 2
	// A fetch waits firstMessageWait for a message, and then moreMessagesWait for those that are on their way.
	firstMessageWait = time.Second
	moreMessagesWait = time.Millisecond
	closeTimeout     = time.Second
)

// errStream is the error for a stream queue. A stream ignores acknowledgements, and requires each consumer to store its
// own offset.
var errStream = errors.New("is a stream, which would skip what is published while Arauto is stopped; " +
	"use a quorum or a classic queue")

type queue struct {
	settings source.Settings
	link     broker.Link

	conn   *amqp.Connection
	buffer *buffer
	// channel is nil until this node consumes the queue.
	channel *amqp.Channel
	// lastTag identifies the last message that was fetched. Acknowledging it acknowledges the earlier ones too.
	lastTag uint64
}

// New checks a source's settings, and returns its queue without connecting.
func New(_ context.Context, settings source.Settings, link broker.Link) (source.Queue, error) {
	if err := settings.CheckFields("url"); err != nil {
		return nil, err
	}
	if err := settings.CheckSourceFields("queue", "single_active_consumer"); err != nil {
		return nil, err
	}
	if _, err := rabbitmq.ParseURL(settings.URL); err != nil {
		return nil, err
	}
	if err := hook.CheckName("queue", settings.Queue); err != nil {
		return nil, err
	}
	return &queue{settings: settings, link: link}, nil
}

// connect opens a connection, and checks that the queue can be consumed.
func (q *queue) connect(ctx context.Context) error {
	q.buffer = newBuffer()

	// The library's calls take no context, so close the socket to interrupt them.
	stopWatching := func() bool { return false }
	defer func() { stopWatching() }()
	link := q.link
	link.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := q.link.Dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		stopWatching = context.AfterFunc(ctx, func() { _ = socket.Close() })
		return q.buffer.throttle(socket), nil
	}

	conn, err := rabbitmq.Dial(ctx, q.settings.URL, link)
	if err != nil {
		return err
	}
	q.conn = conn
	return q.checkQueue()
}

// checkQueue returns an error if the queue is a stream, is missing, or may not be read. AMQP has no request for a
// queue's type, so checkQueue asks for a consumer that every type rejects, and inspects the error. A stream rejects it
// for having no prefetch count. The other types reject it for having an offset. No message is consumed.
func (q *queue) checkQueue() error {
	channel, err := q.conn.Channel()
	if err != nil {
		return fmt.Errorf("open a channel: %w", err)
	}
	_, err = channel.Consume(q.settings.Queue, "", false, false, false, false, amqp.Table{"x-stream-offset": "next"})
	switch {
	case err == nil: // This broker is older than streams.
		return channel.Close()
	case hasReason(err, "prefetch count is not set"):
		return fmt.Errorf("queue: %q %w", q.settings.Queue, errStream)
	case hasReason(err, "PRECONDITION_FAILED"):
		return nil
	default:
		return err
	}
}

func hasReason(err error, text string) bool {
	brokerError, isBrokerError := errors.AsType[*amqp.Error](err)
	return isBrokerError && strings.Contains(brokerError.Reason, text)
}

func (q *queue) Probe(ctx context.Context) error {
	defer q.Close()
	return q.connect(ctx)
}

// CheckKind implements [source.KindChecker].
func (q *queue) CheckKind(ctx context.Context) error {
	err := q.Probe(ctx)
	if errors.Is(err, errStream) {
		return err
	}
	return nil
}

// subscribe makes this node the queue's consumer. It leaves the channel nil while the queue has another consumer.
func (q *queue) subscribe() error {
	// A classic queue with x-single-active-consumer always rejects an exclusive consumer, with the same error as a
	// queue that is in use. To tell the two apart, check whether the queue has a consumer. Try several times, because
	// another node may have disconnected between the error and the check.
	const triesToBeSure = 5
	if !q.settings.SingleActiveConsumer {
		for range triesToBeSure {
			err := q.consume(true)
			if !hasReason(err, "in exclusive use") {
				return err
			}
			consumers, err := q.countConsumers()
			if err != nil {
				return err
			}
			if consumers > 0 {
				return nil
			}
		}
	}

	err := q.consume(false)
	if hasReason(err, "in exclusive use") {
		return nil
	}
	return err
}

func (q *queue) consume(exclusive bool) error {
	channel, err := q.conn.Channel()
	if err != nil {
		return fmt.Errorf("open a channel: %w", err)
	}
	if err := channel.Qos(prefetch, 0, false); err != nil {
		return fmt.Errorf("set the prefetch count: %w", err)
	}
	deliveries, err := channel.Consume(q.settings.Queue, "", false, exclusive, false, false, nil)
	if err != nil {
		return err
	}
	q.channel = channel
	go q.buffer.fill(deliveries, q.messageOf)
	return nil
}

func (q *queue) countConsumers() (int, error) {
	channel, err := q.conn.Channel()
	if err != nil {
		return 0, fmt.Errorf("open a channel: %w", err)
	}
	state, err := channel.QueueDeclarePassive(q.settings.Queue, false, false, false, false, nil)
	if err != nil {
		return 0, fmt.Errorf("count the queue's consumers: %w", err)
	}
	if err := channel.Close(); err != nil {
		return 0, fmt.Errorf("close a channel: %w", err)
	}
	return state.Consumers, nil
}

func (q *queue) Fetch(ctx context.Context) ([]hook.SourceMessage, error) {
	if q.conn == nil {
		if err := q.connect(ctx); err != nil {
			return nil, err
		}
	}
	if q.channel == nil {
		if err := q.subscribe(); err != nil {
			return nil, err
		}
	}

	wait := time.NewTimer(firstMessageWait)
	defer wait.Stop()

	var messages []hook.SourceMessage
	size := 0
	for len(messages) < maxFetch && size < source.FetchBytes {
		select {
		case next := <-q.buffer.messages:
			q.buffer.release(next.size)
			if len(messages) == 0 {
				wait.Reset(moreMessagesWait)
			}
			messages = append(messages, next.message)
			size += next.size
			q.lastTag = next.tag
		case <-wait.C:
			return q.unlessRequeued(messages)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return q.unlessRequeued(messages)
}

// unlessRequeued returns the given messages, or an error if the consumer has ended. The messages can then no longer be
// acknowledged, and the broker will redeliver them.
func (q *queue) unlessRequeued(messages []hook.SourceMessage) ([]hook.SourceMessage, error) {
	if q.buffer.hasEnded.Load() {
		return nil, errors.New("the connection was closed, or the queue was deleted")
	}
	return messages, nil
}

// Extend only reports whether the messages were requeued, because RabbitMQ's consumer_timeout cannot be extended.
func (q *queue) Extend(context.Context) error {
	if q.buffer.hasEnded.Load() {
		return source.ErrRequeued
	}
	return nil
}

func (q *queue) Ack(context.Context) error {
	return q.channel.Ack(q.lastTag, true)
}

func (q *queue) Close() {
	if q.conn != nil {
		q.buffer.discard()
		_ = q.conn.CloseDeadline(time.Now().Add(closeTimeout))
	}
	q.conn = nil
	q.channel = nil
	q.buffer = nil
}
