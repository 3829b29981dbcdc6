package service

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// testsPerMinute keeps test sends, which pass by the queue and its caps, from being a way to flood a host.
const testsPerMinute = 10

// Test sends a test event now, outside the queue. It changes nothing. Unless
// eventType is "", the event has that type, and the catalog's example as its data.
func (s *Webhooks) Test(ctx context.Context, caller *Caller, id, eventType string) (*hook.Attempt, error) {
	webhook, err := s.options.readWebhook(ctx, caller, auth.Manage, id)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	if used := s.tests.add(webhook.Ref, now); used.count > testsPerMinute {
		return nil, hook.Errorf(hook.CodeRateLimited, "a webhook takes %d tests a minute", testsPerMinute).WithRetryAfter(used.endsAt.Sub(now))
	}
	chosen, err := s.options.Profiles.Find("profile", webhook.Profile)
	if err != nil {
		return nil, err
	}
	send, err := s.options.Destinations.Open(webhook)
	if err != nil {
		return nil, err
	}
	event := &hook.Event{
		ID: hook.NewEventID(), Type: hook.TestEventType, APIVersion: s.options.APIVersion, CreatedAt: now,
		Data: []byte(`{"webhook_id":"` + webhook.ID + `"}`), // an id has nothing to escape
	}
	if eventType != "" && eventType != hook.TestEventType {
		if event, err = s.options.example(ctx, "type", eventType, webhook.APIVersion); err != nil {
			return nil, err
		}
	}
	event.OrgID, event.Object = webhook.OrgID, hook.Object{Type: "webhook", ID: webhook.ID}
	var message *hook.Message
	err = s.options.compute(ctx, func() (err error) {
		message, _, err = render.Message(chosen, profile.Delivery{Event: event, Webhook: webhook, Attempt: 1, Test: true, SentAt: time.Now()})
		return err
	})
	if failure, failed := errors.AsType[*expr.TransformError](err); failed {
		return new(render.Unsent(errors.New(failure.Detail))), nil
	} else if err != nil {
		return nil, err
	}
	attempt := send(ctx, message, time.Now(), chosen.For(webhook).Timeout)
	if attempt.Fault == hook.OwnFault {
		return nil, limit.Overloaded(errors.New(attempt.Error))
	}
	return &attempt, nil
}

// example makes an event of the catalog's example of a type, in an API version if the catalog has one for that.
func (o *Options) example(ctx context.Context, field, eventType, apiVersion string) (*hook.Event, error) {
	if err := hook.CheckEventType(field, eventType); err != nil {
		return nil, err
	}
	entry, err := store.Read(ctx, o.Store, func(tx *store.Tx) (*hook.EventType, error) { return tx.EventType(eventType) })
	if err != nil && hook.CodeOf(err) != hook.CodeNotFound {
		return nil, err
	}
	entry = cmp.Or(entry, new(hook.EventType))
	event := &hook.Event{ID: hook.NewEventID(), Type: eventType, APIVersion: o.APIVersion, CreatedAt: time.Now(), Data: entry.Sample()}
	if own := entry.Versions[apiVersion].Example; own != nil {
		event.APIVersion, event.Data = apiVersion, own
	}
	if event.Data == nil {
		return nil, hook.Invalid(field, "has no example in the catalog")
	}
	return event, nil
}
