// Package rabbitmq is the source that consumes a queue. The broker lets one node at a time do so, which keeps the order.
package rabbitmq

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/destination/rabbitmq"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/source"
)

// Half of what is prefetched is published while the other half arrives.
const prefetch = 800

type queue struct {
	settings source.Settings
	link     broker.Link

	conn       *amqp.Connection
	channel    *amqp.Channel
	deliveries <-chan amqp.Delivery
	lastTag    uint64
}

// New checks a source's settings.
func New(_ context.Context, settings source.Settings, link broker.Link) (source.Queue, error) {
	_, err := rabbitmq.ParseURL(settings.URL)
	return &queue{settings: settings, link: link},
		cmp.Or(settings.CheckFields("url"), settings.CheckOwn("queue", "single_active_consumer"), err, hook.CheckName("queue", settings.Queue))
}

func (q *queue) openChannel(ctx context.Context) (err error) {
	if q.conn == nil {
		conn, err := rabbitmq.Dial(ctx, q.settings.URL, q.link)
		if err != nil {
			return err
		}
		q.conn = conn
	}
	q.channel, err = q.conn.Channel()
	return err
}

func (q *queue) Probe(ctx context.Context) error {
	err := q.openChannel(ctx)
	if err == nil {
		_, err = q.channel.QueueDeclarePassive(q.settings.Queue, false, false, false, false, nil)
	}
	return err
}

// consume leaves deliveries nil while another node has the queue.
func (q *queue) consume(ctx context.Context) (err error) {
	if err := q.openChannel(ctx); err != nil {
		return err
	}
	if err := q.channel.Qos(prefetch, 0, false); err != nil {
		return err
	}
	q.deliveries, err = q.channel.Consume(q.settings.Queue, "", false, !q.settings.SingleActiveConsumer, false, false, nil)
	if refusal, refused := errors.AsType[*amqp.Error](err); !refused || !strings.Contains(refusal.Reason, "in exclusive use") {
		return err
	}
	return nil
}

func (q *queue) Fetch(ctx context.Context) (messages []hook.SourceMessage, _ error) {
	if q.deliveries == nil {
		if err := q.consume(ctx); err != nil {
			return nil, err
		}
	}
	wait := time.NewTimer(time.Second)
	defer wait.Stop()
	for size := 0; len(messages) < prefetch/2 && size < source.FetchBytes; {
		select {
		case delivery, isOpen := <-q.deliveries:
			if !isOpen {
				return nil, errors.New("the connection was closed, or the queue was deleted")
			}
			if len(messages) == 0 {
				wait.Reset(time.Millisecond) // for those that are on their way
			}
			messages, size, q.lastTag = append(messages, q.messageOf(&delivery)), size+len(delivery.Body), delivery.DeliveryTag
		case <-wait.C:
			return messages, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return messages, nil
}

func (q *queue) messageOf(delivery *amqp.Delivery) hook.SourceMessage {
	message := hook.SourceMessage{Header: hook.Headers{}, Body: delivery.Body}
	if message.ID = q.settings.Name + " " + strconv.Quote(q.settings.Queue) + " " + strconv.Quote(delivery.MessageId); delivery.MessageId == "" {
		message.ID = "none, " + rand.Text()
	}
	delete(delivery.Headers, "x-delivery-count") // a quorum queue's, which would make a repeat look like another message
	for name, value := range delivery.Headers {
		switch value := value.(type) {
		case string:
			message.Header[name] = value
		case time.Time:
			message.Header[name] = value.Format(time.RFC3339)
		case int16, int32, int64:
			message.Header[name] = fmt.Sprint(value)
		}
	}
	if delivery.ContentType != "" {
		message.Header["Content-Type"] = delivery.ContentType
	}
	return message
}

func (q *queue) Ack(context.Context) error { return q.channel.Ack(q.lastTag, true) }

func (q *queue) Close() {
	if q.conn != nil {
		_ = q.conn.CloseDeadline(time.Now().Add(time.Second))
	}
	q.conn, q.deliveries = nil, nil
}
