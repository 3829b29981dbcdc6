package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/arauto-webhooks/arauto/internal/testbed/brokerserver"
)

const rabbitQueue = "events"

// rabbitMQ measures how fast the server drains a full queue, from the start of consumption to the last delivery.
func (b *benchmark) rabbitMQ(ctx context.Context) ([]measurement, error) {
	w := b.mainWorkload().inBatches()
	baseline, err := b.rate(ctx, w)
	if err != nil {
		return nil, err
	}

	broker, err := brokerserver.NewRabbitMQ("", "", 1<<20)
	if broker != nil { // A broker that has failed to start may still have to be cleaned up.
		defer func() { _ = broker.Close() }()
	}
	if err != nil {
		return nil, fmt.Errorf("start RabbitMQ: %w", err)
	}
	brokerPID, err := broker.PID()
	if err != nil {
		return nil, fmt.Errorf("find RabbitMQ's process: %w", err)
	}
	address := brokerserver.RabbitURL("amqp", broker.Address)
	conn, err := amqp.Dial(address)
	if err != nil {
		return nil, fmt.Errorf("connect to RabbitMQ: %w", err)
	}
	defer func() { _ = conn.Close() }()

	blocker, err := blockQueue(conn)
	if err != nil {
		return nil, err
	}
	if err := fillQueue(blocker, &w.load); err != nil {
		return nil, err
	}

	const config = "[[sources]]\nname = 'bench'\ntype = 'rabbitmq'\nurl = %q\nqueue = %q"
	w.setup.config = fmt.Sprintf(config, address, rabbitQueue)
	return measure(ctx, b, w.setup, func(e *environment) ([]measurement, error) {
		if err := blocker.Close(); err != nil {
			return nil, fmt.Errorf("unblock the queue: %w", err)
		}
		if err := e.awaitConsumer(ctx, conn); err != nil {
			return nil, err
		}
		return e.timeQueue(ctx, w.load.events, brokerPID, baseline)
	})
}

// blockQueue declares the queue and becomes its exclusive consumer, with a prefetch count of 1. The server cannot
// consume until the returned channel is closed.
func blockQueue(conn *amqp.Connection) (*amqp.Channel, error) {
	channel, err := conn.Channel()
	if err != nil {
		return nil, fmt.Errorf("open a channel: %w", err)
	}
	if _, err := channel.QueueDeclare(rabbitQueue, true, false, false, false, nil); err != nil {
		return nil, fmt.Errorf("declare the queue: %w", err)
	}
	if err := channel.Qos(1, 0, false); err != nil {
		return nil, fmt.Errorf("set the prefetch count: %w", err)
	}
	if _, err := channel.Consume(rabbitQueue, "", false, true, false, false, nil); err != nil {
		return nil, fmt.Errorf("consume the queue: %w", err)
	}
	return channel, nil
}

func fillQueue(channel *amqp.Channel, l *load) error {
	if err := channel.Confirm(false); err != nil {
		return fmt.Errorf("turn confirmations on: %w", err)
	}

	var last *amqp.DeferredConfirmation
	for i := range l.events {
		message := amqp.Publishing{MessageId: strconv.Itoa(i), DeliveryMode: amqp.Persistent, Body: l.appendEvent(nil, i)}
		confirmation, err := channel.PublishWithDeferredConfirm("", rabbitQueue, true, false, message)
		if err != nil {
			return fmt.Errorf("publish to the queue: %w", err)
		}
		last = confirmation
	}
	if !last.Wait() {
		return errors.New("the broker rejected a message")
	}
	return nil
}

// awaitConsumer returns when the server has started to consume. The server tries only once a second.
func (e *environment) awaitConsumer(ctx context.Context, conn *amqp.Connection) error {
	channel, err := conn.Channel()
	if err != nil {
		return fmt.Errorf("open a channel: %w", err)
	}
	defer func() { _ = channel.Close() }()

	for ctx.Err() == nil {
		queue, err := channel.QueueDeclarePassive(rabbitQueue, true, false, false, false, nil)
		if err != nil {
			return fmt.Errorf("count the queue's consumers: %w", err)
		}
		if queue.Consumers > 0 || e.arrived.Load() > 0 {
			return nil
		}
		time.Sleep(2 * time.Millisecond)
	}
	return ctx.Err()
}

func (e *environment) timeQueue(ctx context.Context, events, brokerPID int, baseline float64) ([]measurement, error) {
	began := time.Now()
	cpuBefore, err := cpuTimeOf(brokerPID)
	if err != nil {
		return nil, err
	}
	if err := e.await(ctx, events); err != nil {
		return nil, err
	}
	seconds := time.Since(began).Seconds()
	cpuAfter, err := cpuTimeOf(brokerPID)
	if err != nil {
		return nil, err
	}

	return []measurement{
		{Name: eventsPerSecond, Value: float64(events) / seconds, Against: "batch", Baseline: baseline},
		{Name: "cores that the broker took", Value: (cpuAfter - cpuBefore).Seconds() / seconds},
	}, nil
}
