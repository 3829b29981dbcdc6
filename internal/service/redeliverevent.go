package service

import (
	"context"
	"errors"
	"fmt"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Resend is the result of redelivering an event to one webhook.
type Resend struct {
	WebhookID string
	// Err says why the event was not queued, and is nil if it was. The tag keeps the name in stored responses.
	Err *hook.Error `json:"Refusal"`
}

// RedeliverEvent sends an event again to each webhook that has a delivery of it, or only to the named webhook.
// If the named webhook never had the event, the event goes to the end of its queue.
// RedeliverEvent fails with [hook.CodeNothingQueued] if the event was queued for no webhook.
func (s *Deliveries) RedeliverEvent(
	ctx context.Context, caller *Caller, eventID string, webhookID *string,
) (*[]Resend, error) {
	return commit(ctx, s.options, caller, inOrg(auth.Retry), func(tx *change) (*[]Resend, error) {
		event, err := tx.For(caller.Org.ID).Events().Named(eventID)
		if err != nil {
			return nil, err
		}
		if event.Erased {
			return nil, errErased
		}
		if err := event.CheckReadable(); err != nil {
			return nil, err
		}
		receivers, err := receiversOf(tx.Tx, event, webhookID)
		if err != nil {
			return nil, err
		}

		resends, err := resendToEach(tx.Tx, event, receivers)
		if err != nil {
			return nil, err
		}
		if err := checkSomeQueued(resends); err != nil {
			return nil, err
		}
		tx.audit(event.OrgID, "event.redeliver", event.ID, auditFields{"webhook_id": shown(webhookID)}.added())
		return &resends, nil
	})
}

// receiversOf returns the webhooks that have a delivery of the event, or only the named webhook.
// If the named webhook never had the event, its DeliveryID is 0.
func receiversOf(tx *store.Tx, event *hook.Event, webhookID *string) ([]store.DeliverySummary, error) {
	byEvent, err := tx.For(event.OrgID).Deliveries().Summaries(event)
	if err != nil {
		return nil, fmt.Errorf("list the event's deliveries: %w", err)
	}
	receivers := byEvent[event.Ref]
	if webhookID == nil {
		return receivers, nil
	}

	if err := hook.CheckUID("webhookId", *webhookID); err != nil {
		return nil, err
	}
	webhook, err := tx.For(event.OrgID).Webhooks().Named(*webhookID)
	if err != nil {
		return nil, err
	}
	for _, receiver := range receivers {
		if receiver.WebhookID == webhook.ID {
			return []store.DeliverySummary{receiver}, nil
		}
	}
	return []store.DeliverySummary{{WebhookID: webhook.ID}}, nil
}

// resendToEach queues an event for each receiver. An error that concerns one webhook does not stop the others.
func resendToEach(tx *store.Tx, event *hook.Event, receivers []store.DeliverySummary) ([]Resend, error) {
	resends := make([]Resend, len(receivers))
	for i, receiver := range receivers {
		resends[i].WebhookID = receiver.WebhookID
		err := resend(tx, event, receiver)
		if err == nil {
			continue
		}
		switch hook.CodeOf(err) {
		case hook.CodeWebhookStopped, hook.CodeBehindHead, hook.CodeLimitExceeded:
			resends[i].Err, _ = errors.AsType[*hook.Error](hook.Within(receiver.WebhookID, err))
		default:
			return nil, err
		}
	}
	return resends, nil
}

func resend(tx *store.Tx, event *hook.Event, receiver store.DeliverySummary) error {
	webhook, err := tx.For(event.OrgID).Webhooks().Get(receiver.WebhookID)
	if err != nil {
		return err
	}
	if err := webhook.Queue.CheckEnabled(); err != nil {
		return err
	}
	if receiver.DeliveryID == 0 {
		_, err := tx.For(webhook.OrgID).Deliveries().Enqueue(webhook, []int64{event.Ref})
		return err
	}

	log, err := tx.For(webhook.OrgID).Deliveries().Get(webhook, receiver.DeliveryID)
	if err != nil {
		return err
	}
	return redeliver(tx.For(webhook.OrgID), webhook, &log.Delivery)
}

// checkSomeQueued fails if the event was queued for no webhook. The error's Parts give the reason for each webhook.
func checkSomeQueued(resends []Resend) error {
	if len(resends) == 0 {
		return hook.Errorf(hook.CodeNothingQueued, "no webhook has a delivery of the event; name one as webhookId")
	}

	var reasons []*hook.Error
	for _, resend := range resends {
		if resend.Err == nil {
			return nil
		}
		reasons = append(reasons, resend.Err)
	}
	err := hook.Errorf(hook.CodeNothingQueued, "nothing was queued; %s", reasons[0].Detail())
	err.Parts = reasons
	return err
}
