package service

import (
	"context"
	"fmt"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// PublishCloudEvent is [Events.Publish] for an event whose extension may name its org.
func (s *Events) PublishCloudEvent(ctx context.Context, caller *Caller, event NewEvent) (*hook.Receipt, error) {
	if err := caller.Require(auth.Publish); err != nil {
		return nil, err
	}
	if caller.Org == nil && event.Org != nil {
		if err := s.auth.Enter(ctx, caller, "org", *event.Org); err != nil {
			return nil, err
		}
	}
	if err := s.checkSameOrg(ctx, caller, event.Org); err != nil {
		return nil, err
	}
	return s.Publish(ctx, caller, event)
}

// PublishCloudEvents is [Events.PublishBatch] for CloudEvents, whose format allows an empty batch.
func (s *Events) PublishCloudEvents(ctx context.Context, caller *Caller, events []NewEvent) ([]hook.Receipt, error) {
	if err := caller.Require(auth.Publish); err != nil {
		return nil, err
	}
	if len(events) == 0 {
		return nil, nil
	}
	for i, event := range events {
		if err := s.checkSameOrg(ctx, caller, event.Org); err != nil {
			return nil, hook.Within(fmt.Sprintf("events[%d]", i), err)
		}
	}
	return s.PublishBatch(ctx, caller, events)
}

// checkSameOrg rejects an event if its org extension and the request name different orgs. Neither name takes
// precedence, because the event may come from another system, in which the extension meant something else.
func (s *Events) checkSameOrg(ctx context.Context, caller *Caller, name *hook.OrgName) error {
	if name == nil || caller.Org == nil {
		return nil
	}
	org, err := s.auth.findOrg(ctx, caller, "org", *name)
	if err != nil {
		return err
	}
	if org.ID != caller.Org.ID {
		return hook.Invalid("org", "differs from the org that the request names")
	}
	return nil
}
