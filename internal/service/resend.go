package service

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Resend says what came of redelivering an event to one webhook.
type Resend struct {
	WebhookID string
	// Refusal is nil if it was queued.
	Refusal *hook.Error
}

// RedeliverEvent sends an event again to each webhook that it was owed to, or to
// the one named, at whose tail it is queued if it never had it. It fails if none was queued.
func (s *Deliveries) RedeliverEvent(ctx context.Context, caller *Caller, eventID string, webhookID *string) (*[]Resend, error) {
	return commit(ctx, s.options, caller, inOrg(auth.Manage), func(tx *change) (*[]Resend, error) {
		event, err := tx.EventNamed(caller.Org.ID, eventID)
		if err != nil {
			return nil, err
		}
		if event.Erased {
			return nil, store.ErrErased
		}
		receivers, err := receiversOf(tx.Tx, event, webhookID)
		if err != nil {
			return nil, err
		}
		resends := make([]Resend, len(receivers))
		for i, receiver := range receivers {
			resends[i].WebhookID = receiver.WebhookID
			err := resend(tx.Tx, event, receiver)
			if code := hook.CodeOf(err); code == hook.CodeWebhookStopped || code == hook.CodeBehindHead || code == hook.CodeLimitExceeded {
				resends[i].Refusal, _ = errors.AsType[*hook.Error](hook.Within(receiver.WebhookID, err))
			} else if err != nil {
				return nil, err
			}
		}
		return &resends, cmp.Or(refuseIfNoneQueued(resends), tx.auditOld(event.OrgID, "event.redeliver", event.ID, auditFields{"webhook_id": shown(webhookID)}.added()))
	})
}

func receiversOf(tx *store.Tx, event *hook.Event, webhookID *string) ([]store.DeliverySummary, error) {
	byEvent, err := tx.Receivers(event)
	receivers := byEvent[event.Ref]
	if err != nil || webhookID == nil {
		return receivers, err
	}
	if err := hook.CheckUID("webhookId", *webhookID); err != nil {
		return nil, err
	}
	webhook, err := tx.WebhookNamed(event.OrgID, *webhookID)
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(receivers, func(r store.DeliverySummary) bool { return r.WebhookID == webhook.ID }); at >= 0 {
		return receivers[at : at+1], nil
	}
	return []store.DeliverySummary{{WebhookID: webhook.ID}}, nil
}

func resend(tx *store.Tx, event *hook.Event, receiver store.DeliverySummary) error {
	webhook, err := tx.Webhook(event.OrgID, receiver.WebhookID)
	if err != nil {
		return err
	}
	if err := webhook.Queue.CheckEnabled(); err != nil {
		return err
	}
	if receiver.DeliveryID == 0 {
		_, err := tx.Enqueue(webhook, []int64{event.Ref})
		return err
	}
	log, err := tx.Delivery(webhook, receiver.DeliveryID)
	if err != nil {
		return err
	}
	return tx.Redeliver(webhook, &log.Delivery)
}

func refuseIfNoneQueued(resends []Resend) error {
	refusal := hook.Errorf(hook.CodeNothingQueued, "the event was owed to no webhook; name one as webhookId")
	for _, resend := range resends {
		if resend.Refusal == nil {
			return nil
		}
		refusal.Parts = append(refusal.Parts, resend.Refusal)
		refusal.Message = "nothing was queued; " + refusal.Parts[0].Detail()
	}
	return refusal
}

// Resend is [Deliveries.RedeliverEvent] to one webhook, as Svix has it. A delivery that is waiting
// for its turn will be sent in any case, so that is no error.
func (s *Deliveries) Resend(ctx context.Context, caller *Caller, eventID, webhookID string) error {
	_, err := s.RedeliverEvent(ctx, caller, eventID, &webhookID)
	refusal, isRefused := errors.AsType[*hook.Error](err)
	switch {
	case !isRefused || refusal.Code != hook.CodeNothingQueued:
		return err
	case refusal.Parts[0].Code != hook.CodeBehindHead:
		return refusal.Parts[0]
	}
	return nil
}
