package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/arauto-webhooks/arauto/internal/testbed/brokerserver"
)

// rabbitMQ times a queue that is already full, from when it is let to flow until its last event is delivered.
func (l *lab) rabbitMQ(ctx context.Context) (_ []figure, err error) {
	t := l.mainTrial().inBatches()
	baseline, err := l.rate(ctx, t)
	if err != nil {
		return nil, err
	}
	server, err := brokerserver.NewRabbitMQ("", "", 1<<20)
	if server != nil {
		defer func() { err = errors.Join(err, server.Close()) }()
	}
	if err != nil {
		return nil, err
	}
	address := brokerserver.RabbitURL("amqp", server.Address)
	conn, err := amqp.Dial(address)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	// While this channel is the queue's consumer, with room for one message, the server stands by.
	channel, err := fillQueue(conn, &t.load)
	if err != nil {
		return nil, err
	}
	t.config = fmt.Sprintf("[[sources]]\nname = 'bench'\ntype = 'rabbitmq'\nurl = %q\nqueue = 'events'", address)
	return measure(ctx, l, t.setup, func(r *rig) ([]figure, error) {
		pid, pidErr := server.PID()
		err := errors.Join(pidErr, channel.Close())
		for err == nil && r.arrived.Load() == 0 && ctx.Err() == nil { // it looks once a second
			var queue amqp.Queue
			if channel, err = conn.Channel(); err == nil {
				queue, err = channel.QueueDeclarePassive("events", true, false, false, false, nil)
			}
			if err = cmp.Or(err, channel.Close()); queue.Consumers > 0 {
				break
			}
			time.Sleep(2 * time.Millisecond)
		}
		began := time.Now()
		before, beforeErr := cpuTimeOf(pid)
		err = cmp.Or(err, r.await(ctx, t.load.events))
		took := time.Since(began).Seconds()
		after, afterErr := cpuTimeOf(pid)
		return []figure{
			{Name: eventsPerSecond, Value: float64(t.load.events) / took, Against: "batch", Baseline: baseline},
			{Name: "cores that the broker took", Value: (after - before).Seconds() / took},
		}, cmp.Or(err, beforeErr, afterErr)
	})
}

func fillQueue(conn *amqp.Connection, l *load) (*amqp.Channel, error) {
	channel, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	_, declareErr := channel.QueueDeclare("events", true, false, false, false, nil)
	qosErr := channel.Qos(1, 0, false)
	_, err = channel.Consume("events", "", false, true, false, false, nil)
	err = errors.Join(declareErr, qosErr, err, channel.Confirm(false))
	var last *amqp.DeferredConfirmation
	for i := 0; err == nil && i < l.events; i++ {
		last, err = channel.PublishWithDeferredConfirm("", "events", true, false, amqp.Publishing{MessageId: strconv.Itoa(i), DeliveryMode: amqp.Persistent, Body: l.appendEvent(nil, i)})
	}
	if err == nil && !last.Wait() {
		err = errors.New("the broker refused a message")
	}
	return channel, err
}
