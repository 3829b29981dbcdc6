package service

import (
	"context"
	"errors"
	"time"

	"github.com/arauto-webhooks/arauto/internal/fair"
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
	webhook, err := s.options.webhook(ctx, caller, hook.Manage, id)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	if used := s.tests.add(webhook.Ref, now); used.count > testsPerMinute {
		return nil, hook.Refuse(hook.CodeRateLimited, "a webhook takes %d tests a minute", testsPerMinute).After(used.endsAt.Sub(now))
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
		OrgID: webhook.OrgID, ID: hook.NewEventID(), Type: hook.TestEventType, APIVersion: s.options.APIVersion, CreatedAt: now,
		Object: hook.Object{Type: "webhook", ID: webhook.ID},
		Data:   []byte(`{"webhook_id":"` + webhook.ID + `"}`), // an id has nothing to escape
	}
	if eventType != "" && eventType != hook.TestEventType {
		if event.Data, err = s.example(ctx, eventType); err != nil {
			return nil, err
		}
		event.Type = eventType
	}
	message, err := render.Message(s.options.Profiles, &profile.Delivery{Event: event, Webhook: webhook, Attempt: 1, Test: true, SentAt: now})
	if err != nil {
		return nil, err
	}
	attempt := send(ctx, message, time.Now(), chosen.Timeout)
	if attempt.Fault == hook.OwnFault {
		return nil, fair.Overloaded(errors.New(attempt.Error))
	}
	return &attempt, nil
}

func (s *Webhooks) example(ctx context.Context, eventType string) ([]byte, error) {
	if err := hook.CheckEventType("type", eventType); err != nil {
		return nil, err
	}
	entry, err := store.Read(ctx, s.options.Store, func(tx *store.Tx) (*hook.EventType, error) { return tx.EventType(eventType) })
	if hook.CodeOf(err) == hook.CodeNotFound || err == nil && entry.Example == nil {
		return nil, hook.Invalid("type", "has no example in the catalog")
	} else if err != nil {
		return nil, err
	}
	return entry.Example, nil
}
