// Package rabbitmq is the destination that publishes to an exchange: persistent, mandatory and confirmed.
package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/version"
)

// Kind implements [broker.Kind].
type Kind struct{}

// Fields implements [broker.Kind].
func (Kind) Fields() []string {
	return []string{"url", "exchange?", "routing_key?"}
}

// ParseURL refuses a query, in which the library would take the names of files to read.
func ParseURL(text string) (*url.URL, error) {
	parsed, err := broker.ParseURL("url", text, "amqps", "amqp")
	if err != nil {
		return nil, err
	}
	if _, err := amqp.ParseURI(parsed.String()); err != nil {
		return nil, hook.Invalid("url", "must be like amqps://user:password@host:5671/vhost")
	}
	return parsed, nil
}

// Describe implements [broker.Kind].
func (Kind) Describe(webhook *hook.Webhook, _ bool) (described broker.Description, _ error) {
	d := &webhook.Destination
	address, err := ParseURL(d.URL)
	if err = cmp.Or(d.CheckFields(Kind{}.Fields()...), err, hook.CheckShort("exchange", d.Exchange), hook.CheckShort("routing_key", d.RoutingKey)); err != nil {
		return described, err
	}
	if d.Exchange+d.RoutingKey == "" {
		return described, hook.Invalid("routing_key", "must name a queue where there is no exchange")
	}
	return broker.Description{
		Address: hook.MaskURL(address.String()) + "?" + url.Values{"exchange": {d.Exchange}, "routing_key": {d.RoutingKey}}.Encode(),
		Hosts:   []string{address.Hostname()}, IsPlain: address.Scheme == "amqp",
	}, nil
}

// Normalize implements [broker.Kind]. The management page and its API have names for the default exchange, which has none in AMQP.
func (Kind) Normalize(d *hook.Destination, _ hook.Destination) error {
	if d.Exchange == "(AMQP default)" || d.Exchange == "amq.default" {
		d.Exchange = ""
	}
	return nil
}

// CheckHeaders implements [broker.Kind].
func (Kind) CheckHeaders(header map[string][]string) error {
	for name := range header {
		if len(name) > math.MaxUint8 {
			return hook.Invalid(hook.HeaderField(name), "has a name longer than the 255 bytes that RabbitMQ takes")
		}
		if name == "CC" || name == "BCC" {
			return hook.Invalid(hook.HeaderField(name), "is reserved by RabbitMQ, for a list of routing keys")
		}
	}
	return nil
}

// Dial connects to a URL that [ParseURL] has accepted.
func Dial(ctx context.Context, address string, link broker.Link) (*amqp.Connection, error) {
	parsed, err := ParseURL(address)
	if err != nil {
		return nil, err
	}
	return amqp.DialConfig(parsed.String(), amqp.Config{
		TLSClientConfig: link.TLS.Clone(), Heartbeat: 5 * time.Second, FrameSize: 128 << 10, Properties: amqp.Table{"product": "Arauto", "version": version.String()},
		Dial: func(network, address string) (net.Conn, error) {
			conn, err := link.Dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return conn, conn.SetDeadline(time.Now().Add(guard.ConnectTimeout)) // which the library lifts after its handshake
		},
	})
}

type producer struct {
	destination hook.Destination
	link        broker.Link

	mu   sync.Mutex
	conn *amqp.Connection
	idle []*channel
}

// channel carries one message at a time, so that a return or an error is known to be that message's.
type channel struct {
	*amqp.Channel
	returned chan amqp.Return
	closed   chan *amqp.Error
}

// NewProducer implements [broker.Kind].
func (Kind) NewProducer(webhook *hook.Webhook, link broker.Link) (broker.Producer, error) {
	return &producer{destination: webhook.Destination, link: link}, nil
}

func (p *producer) take(ctx context.Context) (_ *channel, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conn == nil || p.conn.IsClosed() {
		conn, err := Dial(ctx, p.destination.URL, p.link)
		if err != nil {
			return nil, err
		}
		p.conn, p.idle = conn, nil
	}
	if last := len(p.idle) - 1; last >= 0 {
		taken := p.idle[last]
		p.idle = p.idle[:last]
		return taken, nil
	}
	opened, err := p.conn.Channel()
	if err != nil {
		return nil, err
	}
	return &channel{opened, opened.NotifyReturn(make(chan amqp.Return, 1)), opened.NotifyClose(make(chan *amqp.Error, 1))}, opened.Confirm(false)
}

func (p *producer) Send(ctx context.Context, message *hook.Message) (string, error) {
	if err := (Kind{}).CheckHeaders(message.Header); err != nil {
		return "", fmt.Errorf("%w: %w", broker.ErrUnfit, err)
	}
	publishing := amqp.Publishing{Headers: amqp.Table{}, DeliveryMode: amqp.Persistent, MessageId: message.ID, ContentType: message.Header["Content-Type"][0], Body: message.Body.Bytes()}
	for name, values := range message.Header {
		publishing.Headers[name] = values[0]
	}
	taken, err := p.take(ctx)
	if err != nil {
		return "", err
	}
	if err = taken.publish(ctx, &p.destination, publishing); !taken.IsClosed() && ctx.Err() == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.idle = append(p.idle, taken)
	}
	return "confirmed", err
}

func (c *channel) publish(ctx context.Context, to *hook.Destination, publishing amqp.Publishing) error {
	confirmation, err := c.PublishWithDeferredConfirmWithContext(ctx, to.Exchange, to.RoutingKey, true, false, publishing)
	isConfirmed := false
	if err == nil {
		isConfirmed, err = confirmation.WaitContext(ctx)
	}
	select {
	case returned, isOpen := <-c.returned: // which comes before the confirmation
		if isOpen {
			return fmt.Errorf("no queue is bound for the routing key: %s", returned.ReplyText)
		}
	default:
	}
	switch {
	case isConfirmed:
		return nil
	case !c.IsClosed():
		return cmp.Or(err, errors.New("the broker refused the message, as it does when a queue is full"))
	}
	select {
	case cause := <-c.closed:
		if cause != nil && cause.Code == amqp.PreconditionFailed && strings.Contains(cause.Reason, "message size") {
			return fmt.Errorf("%w: %s", broker.ErrTooLarge, cause.Reason)
		}
		return errors.New(cmp.Or(cause, amqp.ErrClosed).Reason)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close has nothing to do, since the connection ends with its socket.
func (*producer) Close() {}
