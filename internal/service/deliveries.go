package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Deliveries are the log of a webhook, and the ways to send from it again.
type Deliveries struct{ options *Options }

// List returns a webhook's deliveries, or with a webhookID of "" the org's, newest first.
func (s *Deliveries) List(ctx context.Context, caller *Caller, webhookID string, query hook.LogQuery) (page hook.PartialPage[hook.DeliveryLog], err error) {
	if err := cmp.Or(caller.requireInOrg(auth.ReadWebhooks), query.Events.Check()); err != nil {
		return page, err
	}
	query.OrgID = caller.Org.ID
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (hook.PartialPage[hook.DeliveryLog], error) {
		if webhookID != "" {
			webhook, err := tx.WebhookNamed(caller.Org.ID, webhookID)
			if err != nil {
				return page, err
			}
			query.WebhookRef = webhook.Ref
		}
		found, err := tx.Log(&query)
		if err != nil {
			return page, err
		}
		return found, caller.redactLogs(tx, found.Items...)
	})
}

// Redeliver sends a finished delivery once more, or tries a lane's head now.
func (s *Deliveries) Redeliver(ctx context.Context, caller *Caller, webhookID string, id int64) (*hook.DeliveryLog, error) {
	return s.change(ctx, caller, webhookID, id, "delivery.redeliver", (*store.Tx).Redeliver)
}

// Cancel takes a pending delivery out of its lane for good. A request for it that is in flight finishes.
func (s *Deliveries) Cancel(ctx context.Context, caller *Caller, webhookID string, id int64) (*hook.DeliveryLog, error) {
	return s.change(ctx, caller, webhookID, id, "delivery.cancel", func(tx *store.Tx, webhook *hook.Webhook, delivery *hook.Delivery) error {
		if delivery.Status != hook.Pending && delivery.Redeliveries == 0 {
			return hook.Errorf(hook.CodeAlreadyEnded, "the delivery is %s, and only a pending one can be cancelled", delivery.Status)
		}
		_, err := tx.Cancel(&webhook.Queue, []int64{id})
		return err
	})
}

// ActOn cancels, replays or recovers some chosen deliveries, passes over those that it does not apply to, and returns how many it changed.
func (s *Deliveries) ActOn(ctx context.Context, caller *Caller, webhookID, action string, ids []int64) (*int, error) {
	return manage(ctx, s.options, caller, webhookID, func(tx *change, webhook *hook.Webhook) (_ *int, err error) {
		var count int
		switch ids := slices.Compact(slices.Sorted(slices.Values(ids))); {
		case len(ids) == 0 || len(ids) > mostChosen:
			err = hook.Invalid("deliveries", "must be from 1 to %d", mostChosen)
		case action == "cancel":
			count, err = tx.Cancel(&webhook.Queue, ids)
		case action == "replay":
			count, err = tx.Replay(webhook, ids, tx.Now())
		case action == "recover":
			count, err = tx.Recover(webhook, ids)
		default:
			err = hook.CheckOneOf("action", action, "cancel", "replay", "recover")
		}
		if err != nil {
			return nil, err
		}
		return &count, tx.auditOld(webhook.OrgID, hook.Action("webhook."+action), webhook.ID, auditFields{"delivery_ids": shown(ids)}.added())
	})
}

const mostChosen = 100

func (s *Deliveries) change(ctx context.Context, caller *Caller, webhookID string, id int64, action hook.Action, work func(*store.Tx, *hook.Webhook, *hook.Delivery) error) (*hook.DeliveryLog, error) {
	var history []hook.Attempt
	log, err := manage(ctx, s.options, caller, webhookID, func(tx *change, webhook *hook.Webhook) (*hook.DeliveryLog, error) {
		log, err := tx.Delivery(webhook, id)
		if err == nil {
			err = work(tx.Tx, webhook, &log.Delivery)
		}
		if err == nil {
			log, err = tx.Delivery(webhook, id)
		}
		if err != nil {
			return nil, err
		}
		history, log.History = log.History, nil // an idempotent answer must not keep receivers' answers from an erasure
		return log, tx.auditOld(webhook.OrgID, action, decimal(id), auditFields{"webhook_id": shown(webhook.ID), "event_id": shown(log.EventID)}.added())
	})
	if err != nil {
		return nil, err
	}
	log.History = history
	log.WebhookID = cmp.Or(log.WebhookID, webhookID) // Responses stored by format 1 have none.
	if len(history) < log.Attempts {                 // the answer is an earlier one
		_ = s.options.Store.View(ctx, func(tx *store.Tx) error { // which fails if it has been deleted since
			current, _, err := findDelivery(tx, caller, webhookID, id)
			if err == nil {
				log.History = current.History[:min(log.Attempts, len(current.History))]
			}
			return err
		})
	}
	return log, nil
}
