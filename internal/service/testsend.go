package service

import (
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/egress"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/profile"
)

// testsPerMinute keeps test sends, which pass by the queue and its caps, from being a way to flood a host.
const testsPerMinute = 10

// Test sends a test event now, outside the queue. It changes nothing.
func (s *Webhooks) Test(ctx context.Context, caller *Caller, id string) (*hook.Attempt, error) {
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
	target, err := egress.ParseTarget(webhook.URL)
	if err != nil {
		return nil, err
	}
	event := &hook.Event{
		OrgID: webhook.OrgID, ID: hook.NewEventID(), Type: hook.TestEventType, APIVersion: s.options.APIVersion, CreatedAt: now,
		Object: hook.Object{Type: "webhook", ID: webhook.ID},
		Data:   []byte(`{"webhook_id":"` + webhook.ID + `"}`), // an id has nothing to escape
	}
	header, body := chosen.Render(&profile.Message{Event: event, Webhook: webhook, Attempt: 1, Test: true, SentAt: now})
	return new(s.options.Client.Post(ctx, egress.Request{Target: target, Header: header, Body: body, Timeout: chosen.Timeout})), nil
}
