// Package destination is where messages leave Arauto. Each kind has a folder of its own, takes a message,
// and gives back an attempt with its verdict: taken, try again, or gone. All dial through the package guard.
package destination

import (
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination/httppost"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Send makes one attempt, which ends at most timeout after since. A failure is part of the attempt.
type Send func(ctx context.Context, message *hook.Message, since time.Time, timeout time.Duration) hook.Attempt

// Kinds has a client for each kind of destination.
type Kinds struct{ HTTP *httppost.Client }

// Open returns the way to send to a webhook. It is good until the webhook changes.
func (k Kinds) Open(webhook *hook.Webhook) (Send, error) {
	target, err := k.HTTP.Target(webhook)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, message *hook.Message, since time.Time, timeout time.Duration) hook.Attempt {
		return k.HTTP.Post(ctx, httppost.Request{Target: target, Header: message.Header, Body: message.Body, Since: since, Timeout: timeout})
	}, nil
}
