package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

type producer struct {
	destination hook.Destination
	link        broker.Link

	mu   sync.Mutex
	conn *amqp.Connection
	idle []*channel
}

// NewProducer implements [broker.Kind].
func (Kind) NewProducer(webhook *hook.Webhook, link broker.Link) (broker.Producer, error) {
	return &producer{destination: webhook.Destination, link: link}, nil
}

func (p *producer) Send(ctx context.Context, message *hook.Message) (string, error) {
	if err := (Kind{}).CheckHeaders(message.Header); err != nil {
		return "", fmt.Errorf("%w: %w", broker.ErrUnfit, err)
	}
	publishing := amqp.Publishing{
		Headers:      amqp.Table{},
		DeliveryMode: amqp.Persistent,
		MessageId:    message.ID,
		ContentType:  message.Header["Content-Type"][0],
		Body:         message.Body.Bytes(),
	}
	for name, values := range message.Header {
		publishing.Headers[name] = values[0]
	}

	channel, err := p.acquireChannel(ctx)
	if err != nil {
		return "", err
	}
	err = channel.publish(ctx, &p.destination, publishing)

	// After a timeout, this message's confirmation may still come, so the channel is not used again.
	if !channel.IsClosed() && ctx.Err() == nil {
		p.releaseChannel(channel)
	}
	if err != nil {
		return "", err
	}
	return "confirmed", nil
}

// Close has nothing to do, because the connection ends with its socket.
func (*producer) Close() {}

// acquireChannel returns an idle channel or a new one. It connects if necessary.
func (p *producer) acquireChannel(ctx context.Context) (*channel, error) {
	p.mu.Lock()
	defer p.mu.Unlock()

	if p.conn == nil || p.conn.IsClosed() {
		conn, err := Dial(ctx, p.destination.URL, p.link)
		if err != nil {
			return nil, err
		}
		p.conn = conn
		p.idle = nil
	}
	if len(p.idle) == 0 {
		return openChannel(p.conn)
	}

	last := len(p.idle) - 1
	channel := p.idle[last]
	p.idle = p.idle[:last]
	return channel, nil
}

func (p *producer) releaseChannel(channel *channel) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, channel)
}

// channel publishes one message at a time, so that any return or error can be attributed to that message.
type channel struct {
	*amqp.Channel
	returned chan amqp.Return
	closed   chan *amqp.Error
}

func openChannel(conn *amqp.Connection) (*channel, error) {
	opened, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	made := &channel{
		Channel:  opened,
		returned: opened.NotifyReturn(make(chan amqp.Return, 1)),
		closed:   opened.NotifyClose(make(chan *amqp.Error, 1)),
	}
	if err := opened.Confirm(false); err != nil {
		return nil, err
	}
	return made, nil
}

// publish returns nil once the broker has confirmed that the message is in a queue.
func (c *channel) publish(ctx context.Context, to *hook.Destination, publishing amqp.Publishing) error {
	err := c.publishAndWait(ctx, to, publishing)

	// The broker also confirms a message that it could not route. In that case it sends a return before the confirm.
	select {
	case returned, isOpen := <-c.returned:
		if isOpen {
			return fmt.Errorf("no queue is bound for the routing key: %s", returned.ReplyText)
		}
	default:
	}

	if err != nil && c.IsClosed() {
		return c.reasonForClosing(ctx)
	}
	return err
}

func (c *channel) publishAndWait(ctx context.Context, to *hook.Destination, publishing amqp.Publishing) error {
	const mandatory, immediate = true, false
	confirmation, err := c.PublishWithDeferredConfirmWithContext(
		ctx, to.Exchange, to.RoutingKey, mandatory, immediate, publishing)
	if err != nil {
		return err
	}

	isConfirmed, err := confirmation.WaitContext(ctx)
	if err != nil {
		return err
	}
	if !isConfirmed {
		return errors.New("the broker rejected the message, as it does when a queue is full")
	}
	return nil
}

// reasonForClosing returns the error with which the broker closed the channel.
func (c *channel) reasonForClosing(ctx context.Context) error {
	select {
	case cause := <-c.closed:
		if cause == nil {
			cause = amqp.ErrClosed
		}
		if cause.Code == amqp.PreconditionFailed && strings.Contains(cause.Reason, "message size") {
			return fmt.Errorf("%w: %s", broker.ErrTooLarge, cause.Reason)
		}
		return errors.New(cause.Reason)
	case <-ctx.Done():
		return ctx.Err()
	}
}
