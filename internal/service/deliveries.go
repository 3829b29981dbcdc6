package service

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Deliveries are the log of a webhook, and the ways to send from it again.
type Deliveries struct{ options *Options }

// List returns a webhook's deliveries, newest first. A beforeID of 0 is the start.
func (s *Deliveries) List(ctx context.Context, caller *Caller, webhookID string, filter store.DeliveryFilter, beforeID int64, limit int) (page store.Page[hook.DeliveryLog], err error) {
	if err := caller.inOrg(hook.ReadWebhooks); err != nil {
		return page, err
	}
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (store.Page[hook.DeliveryLog], error) {
		webhook, err := tx.Webhook(caller.Org.ID, webhookID)
		if err != nil {
			return page, err
		}
		return tx.Deliveries(webhook, filter, beforeID, limit)
	})
}

// DeliveryDetail is a delivery with the body that it would be sent with now.
type DeliveryDetail struct {
	*hook.DeliveryLog
	// Payload is nil for a caller who may not read events.
	Payload []byte
	// Obstacle is how a redelivery would be refused now, or "".
	Obstacle hook.Code
}

// Get returns a delivery.
func (s *Deliveries) Get(ctx context.Context, caller *Caller, webhookID string, id int64) (*DeliveryDetail, error) {
	if err := caller.inOrg(hook.ReadWebhooks); err != nil {
		return nil, err
	}
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (*DeliveryDetail, error) {
		webhook, err := tx.Webhook(caller.Org.ID, webhookID)
		if err != nil {
			return nil, err
		}
		detail := new(DeliveryDetail)
		if detail.DeliveryLog, err = tx.Delivery(webhook, id); err != nil {
			return nil, err
		}
		detail.Obstacle = hook.CodeOf(tx.CheckRedelivery(webhook, &detail.Delivery))
		if mayRead := caller.Key.Authorize(hook.ReadEvents) == nil; !mayRead {
			return detail, nil
		}
		event, err := tx.Event(webhook.OrgID, detail.EventID)
		if err != nil {
			return nil, err
		}
		message, err := render.Message(s.options.Profiles, &profile.Delivery{
			Event: event, Webhook: webhook, DeliveryID: id, Sequence: detail.Sequence, Attempt: max(1, detail.Attempts), SentAt: detail.ChangedAt,
		})
		if err != nil {
			return nil, err
		}
		detail.Payload = message.Body.Bytes()
		return detail, nil
	})
}

// Redeliver sends a finished delivery once more, or tries a lane's head now.
func (s *Deliveries) Redeliver(ctx context.Context, caller *Caller, webhookID string, id int64) (*hook.DeliveryLog, error) {
	log, err := manage(ctx, s.options, caller, webhookID, func(tx *store.Tx, webhook *hook.Webhook) (*hook.DeliveryLog, error) {
		log, err := tx.Delivery(webhook, id)
		if err != nil {
			return nil, err
		}
		log.History = nil // an idempotent answer must not keep receivers' answers from an erasure
		return log, tx.Redeliver(webhook, &log.Delivery)
	})
	if err != nil {
		return nil, err
	}
	if current, err := s.Get(ctx, caller, webhookID, id); err == nil { // else it has been deleted since
		log.History = current.History[:min(log.Attempts, len(current.History))]
	}
	return log, nil
}
