// Package rabbitmq is the destination that publishes to an exchange. Messages are persistent and mandatory, and the
// producer waits for a publisher confirm.
package rabbitmq

import (
	"context"
	"math"
	"net"
	"net/url"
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

// ParseURL reads a broker's URL. It rejects a query, because the library would read files that a query names.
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
func (k Kind) Describe(webhook *hook.Webhook, _ bool) (broker.Description, error) {
	d := &webhook.Destination
	if err := d.CheckFields(k.Fields()...); err != nil {
		return broker.Description{}, err
	}
	address, err := ParseURL(d.URL)
	if err != nil {
		return broker.Description{}, err
	}
	if err := checkRouting(d); err != nil {
		return broker.Description{}, err
	}

	routing := url.Values{"exchange": {d.Exchange}, "routing_key": {d.RoutingKey}}
	return broker.Description{
		Address: hook.MaskURL(address.String()) + "?" + routing.Encode(),
		Hosts:   []string{address.Hostname()},
		IsPlain: address.Scheme == "amqp",
	}, nil
}

func checkRouting(d *hook.Destination) error {
	if err := hook.CheckShort("exchange", d.Exchange); err != nil {
		return err
	}
	if err := hook.CheckShort("routing_key", d.RoutingKey); err != nil {
		return err
	}
	if d.Exchange == "" && d.RoutingKey == "" {
		return hook.Invalid("routing_key", "must name a queue where there is no exchange")
	}
	return nil
}

// Normalize implements [broker.Kind].
// The default exchange has an empty name in AMQP. Normalize also accepts the names that RabbitMQ's management page and
// API show for it.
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

	dial := func(network, address string) (net.Conn, error) {
		conn, err := link.Dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		// This deadline limits the handshake. The library removes it afterwards.
		if err := conn.SetDeadline(time.Now().Add(guard.ConnectTimeout)); err != nil {
			_ = conn.Close()
			return nil, err
		}
		return conn, nil
	}
	return amqp.DialConfig(parsed.String(), amqp.Config{
		Dial:            dial,
		TLSClientConfig: link.TLS.Clone(),
		Heartbeat:       5 * time.Second,
		FrameSize:       128 << 10,
		Properties:      amqp.Table{"product": "Arauto", "version": version.String()},
	})
}
