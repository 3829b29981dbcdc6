// Package destination is where messages leave Arauto. Each kind of destination has its own package, which takes a
// message and returns an attempt. The attempt says whether the message was accepted, should be retried, was too
// large, or went to a receiver that is gone. Every kind makes its connections through package guard.
package destination

import (
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/destination/httppost"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Send makes one attempt, whose deadline is since plus timeout. A failure is recorded in the attempt.
type Send func(ctx context.Context, message *hook.Message, since time.Time, timeout time.Duration) hook.Attempt

// Kinds has a client for URLs, and one for queues and buckets.
type Kinds struct {
	HTTP    *httppost.Client
	Brokers *broker.Pool
}

// Settle rejects a webhook whose address and credentials could not work, as far as that can be known without DNS.
// It also fills in the fields that follow from a webhook's destination, such as its URL.
func (k Kinds) Settle(webhook *hook.Webhook) error {
	if webhook.Destination.IsZero() {
		webhook.BatchesAsLines = false
		return k.HTTP.Check(webhook)
	}

	description, err := k.Brokers.Describe(webhook)
	if err != nil {
		return err
	}
	webhook.URL = description.Address
	webhook.BatchesAsLines = description.BatchesAsLines
	return nil
}

// Open returns the function that sends to a webhook. The function is valid until the webhook changes.
func (k Kinds) Open(webhook *hook.Webhook) (Send, error) {
	if !webhook.Destination.IsZero() {
		snapshot := *webhook // The caller goes on changing its own copy.
		return func(ctx context.Context, message *hook.Message, since time.Time, timeout time.Duration) hook.Attempt {
			return k.Brokers.Send(ctx, &snapshot, message, since, timeout)
		}, nil
	}

	target, err := k.HTTP.Target(webhook)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, message *hook.Message, since time.Time, timeout time.Duration) hook.Attempt {
		return k.HTTP.Post(ctx, httppost.Request{
			Target:  target,
			Header:  message.Header,
			Body:    message.Body,
			Since:   since,
			Timeout: timeout,
		})
	}, nil
}

// Close drops the idle connections.
func (k Kinds) Close() {
	k.HTTP.Close()
	k.Brokers.CloseIdle()
}
