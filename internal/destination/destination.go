// Package destination is where messages leave Arauto. Each kind has a folder of its own, takes a message,
// and gives back an attempt with its verdict: taken, try again, too large, or gone. All dial through the package guard.
package destination

import (
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/destination/httppost"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Send makes one attempt, which ends at most timeout after since. A failure is part of the attempt.
type Send func(ctx context.Context, message *hook.Message, since time.Time, timeout time.Duration) hook.Attempt

// Kinds has a client for URLs, and one for queues and buckets.
type Kinds struct {
	HTTP    *httppost.Client
	Brokers *broker.Pool
}

// Settle refuses a webhook whose address and credentials could not work, as far as that needs no DNS. One with a destination is given its URL.
func (k Kinds) Settle(webhook *hook.Webhook) error {
	if webhook.BatchesAsLines = false; webhook.Destination.IsZero() {
		return k.HTTP.Check(webhook)
	}
	described, err := k.Brokers.Describe(webhook)
	webhook.URL, webhook.BatchesAsLines = described.Address, described.BatchesAsLines
	return err
}

// Open returns the way to send to a webhook. It is good until the webhook changes.
func (k Kinds) Open(webhook *hook.Webhook) (Send, error) {
	if !webhook.Destination.IsZero() {
		webhook = new(*webhook) // the caller goes on changing its own
		return func(ctx context.Context, message *hook.Message, since time.Time, timeout time.Duration) hook.Attempt {
			return k.Brokers.Send(ctx, webhook, message, since, timeout)
		}, nil
	}
	target, err := k.HTTP.Target(webhook)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, message *hook.Message, since time.Time, timeout time.Duration) hook.Attempt {
		return k.HTTP.Post(ctx, httppost.Request{Target: target, Header: message.Header, Body: message.Body, Since: since, Timeout: timeout})
	}, nil
}

// Close drops the idle connections.
func (k Kinds) Close() {
	k.HTTP.Close()
	k.Brokers.CloseIdle()
}
