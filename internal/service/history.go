package service

import (
	"context"
	"errors"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// TracedEvent is an event, and how it fared at each webhook that it was owed to.
type TracedEvent struct {
	*hook.Event
	Receivers []store.Receiver
}

func trace(tx *store.Tx, events ...*hook.Event) ([]*TracedEvent, error) {
	receivers, err := tx.Receivers(events...)
	traced := make([]*TracedEvent, len(events))
	for i, event := range events {
		traced[i] = &TracedEvent{Event: event, Receivers: receivers[event.Ref]}
	}
	return traced, err
}

// History returns the feed's events before the cursor, newest first. An event's position is its AcceptedAt.
func (s *Feed) History(ctx context.Context, caller *Caller, request FeedRequest) (page store.Page[TracedEvent], _ error) {
	query, err := s.query(caller, request)
	if err != nil {
		return page, err
	}
	query.NewestFirst = true
	err = s.options.Store.View(ctx, func(tx *store.Tx) error {
		found, err := tx.Feed(query)
		if err == nil {
			page.HasMore = found.HasMore
			page.Items, err = trace(tx, found.Items...)
		}
		return err
	})
	return page, err
}

// Trace returns one event of the feed with its deliveries.
func (s *Feed) Trace(ctx context.Context, caller *Caller, id string) (*TracedEvent, error) {
	if err := caller.inOrg(hook.ReadEvents); err != nil {
		return nil, err
	}
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (*TracedEvent, error) {
		event, err := s.options.feedEvent(tx, caller, id)
		if err != nil {
			return nil, err
		}
		traced, err := trace(tx, event)
		return traced[0], err
	})
}

// Resend says what came of redelivering an event to one webhook.
type Resend struct {
	WebhookID string
	// Refusal is nil if it was queued.
	Refusal *hook.Error
}

// RedeliverEvent sends an event again to each webhook that it was owed to, or to
// the one named, at whose tail it is queued if it never had it. It fails if none was queued.
func (s *Deliveries) RedeliverEvent(ctx context.Context, caller *Caller, eventID string, webhookID *string) (*[]Resend, error) {
	return commit(ctx, s.options, caller, managing, func(tx *store.Tx) (*[]Resend, error) {
		event, err := tx.Event(caller.Org.ID, eventID)
		if err != nil {
			return nil, err
		}
		if event.Erased {
			return nil, store.ErrErased
		}
		receivers, err := receiversOf(tx, event, webhookID)
		if err != nil {
			return nil, err
		}
		resends := make([]Resend, len(receivers))
		for i, receiver := range receivers {
			resends[i].WebhookID = receiver.WebhookID
			err := resend(tx, event, receiver)
			if code := hook.CodeOf(err); code == hook.CodeWebhookStopped || code == hook.CodeBehindHead {
				resends[i].Refusal, _ = errors.AsType[*hook.Error](hook.Within(receiver.WebhookID, err))
			} else if err != nil {
				return nil, err
			}
		}
		return &resends, refuseIfNoneQueued(resends)
	})
}

func receiversOf(tx *store.Tx, event *hook.Event, webhookID *string) ([]store.Receiver, error) {
	byEvent, err := tx.Receivers(event)
	receivers := byEvent[event.Ref]
	if err != nil || webhookID == nil {
		return receivers, err
	}
	if at := slices.IndexFunc(receivers, func(r store.Receiver) bool { return r.WebhookID == *webhookID }); at >= 0 {
		return receivers[at : at+1], nil
	}
	return []store.Receiver{{WebhookID: *webhookID}}, hook.CheckID("webhookId", *webhookID)
}

func resend(tx *store.Tx, event *hook.Event, receiver store.Receiver) error {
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
	refusal := hook.Refuse(hook.CodeNothingQueued, "the event was owed to no webhook; name one as webhookId")
	for _, resend := range resends {
		if resend.Refusal == nil {
			return nil
		}
		refusal.Parts = append(refusal.Parts, resend.Refusal)
		refusal.Message = "nothing was queued; " + refusal.Parts[0].Detail()
	}
	return refusal
}
