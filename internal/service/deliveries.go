package service

import (
	"context"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Deliveries reads a webhook's delivery log, and redelivers or cancels deliveries.
type Deliveries struct{ options *Options }

// List returns a webhook's deliveries, newest first. If webhookID is empty, it returns those of the whole org.
func (s *Deliveries) List(
	ctx context.Context, caller *Caller, webhookID string, query hook.LogQuery,
) (hook.PartialPage[hook.DeliveryLog], error) {
	var none hook.PartialPage[hook.DeliveryLog]
	if err := caller.requireInOrg(auth.ReadWebhooks); err != nil {
		return none, err
	}
	if err := query.Events.Check(); err != nil {
		return none, err
	}
	if query.Events.Tag != "" {
		if err := caller.RequirePayloadSearch(); err != nil {
			return none, hook.Within("tag", err)
		}
		if err := s.options.auditSearch(ctx, caller); err != nil {
			return none, err
		}
	}

	logs, err := engine.Read(ctx, s.options.DB, func(tx *store.Tx) (hook.PartialPage[hook.DeliveryLog], error) {
		if webhookID != "" {
			webhook, err := tx.For(caller.Org.ID).Webhooks().Named(webhookID)
			if err != nil {
				return none, err
			}
			query.WebhookRef = webhook.Ref
		}
		page, err := tx.For(caller.Org.ID).Deliveries().Log(&query)
		if err != nil {
			return none, fmt.Errorf("list deliveries: %w", err)
		}
		if err := caller.redactLogs(tx, page.Items...); err != nil {
			return none, err
		}
		return page, nil
	})
	if err != nil {
		return none, err
	}
	if err := s.options.auditResponses(ctx, caller, readOfList(caller.Org.ID), logs.Items...); err != nil {
		return none, err
	}
	return logs, nil
}

// Position returns the position of a delivery in the log, for use as a pagination cursor.
func (s *Deliveries) Position(ctx context.Context, caller *Caller, webhookID string, id int64) (hook.Position, error) {
	if err := caller.requireInOrg(auth.ReadWebhooks); err != nil {
		return hook.Position{}, err
	}
	log, err := s.read(ctx, caller, webhookID, id)
	if err != nil {
		return hook.Position{}, err
	}
	return hook.PositionOf(log), nil
}

func (s *Deliveries) read(ctx context.Context, caller *Caller, webhookID string, id int64) (*hook.DeliveryLog, error) {
	return engine.Read(ctx, s.options.DB, func(tx *store.Tx) (*hook.DeliveryLog, error) {
		webhook, err := tx.For(caller.Org.ID).Webhooks().Named(webhookID)
		if err != nil {
			return nil, err
		}
		return tx.For(webhook.OrgID).Deliveries().Get(webhook, id)
	})
}

// CountByStatus counts a webhook's deliveries of the events that were accepted in a period.
// It splits the work into short transactions, so that it does not block the org's other requests.
func (s *Deliveries) CountByStatus(
	ctx context.Context, caller *Caller, webhookID string, period hook.Period,
) (store.DeliveryCounts, error) {
	// The limit lets the response arrive before the client times out.
	const timeLimit = 50 * time.Second

	webhook, err := s.options.readWebhook(ctx, caller, auth.ReadWebhooks, webhookID)
	if err != nil {
		return store.DeliveryCounts{}, err
	}

	var total store.DeliveryCounts
	deadline := time.Now().Add(timeLimit)
	for time.Now().Before(deadline) {
		var rest *hook.Period
		total, err = engine.Read(ctx, s.options.DB, func(tx *store.Tx) (store.DeliveryCounts, error) {
			counts := total // A read may run twice, so it must not add to the total itself.
			uncounted, err := tx.For(webhook.OrgID).Deliveries().Count(webhook, period, &counts)
			rest = uncounted
			return counts, err
		})
		if err != nil {
			return store.DeliveryCounts{}, fmt.Errorf("count deliveries: %w", err)
		}
		if rest == nil {
			return total, nil
		}
		period = *rest
	}
	const message = "the period has more events than can be counted in %s; ask for a shorter one"
	return store.DeliveryCounts{}, hook.Errorf(hook.CodeLimitExceeded, message, timeLimit)
}
