package service

import (
	"cmp"
	"context"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/ingest"
	"github.com/arauto-webhooks/arauto/internal/intake"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Sources turns what comes from queues into events, and keeps the messages that cannot be.
type Sources struct {
	options *Options
	events  *Events
}

// Take publishes some messages in order, and returns those that it rejected. Once it has returned no error, each is on disk in one way or the other.
func (s *Sources) Take(ctx context.Context, source string, messages []hook.SourceMessage) (rejected []*hook.RejectedMessage, _ error) {
	publisher := &Caller{Key: &hook.Key{Role: hook.Publisher}}
	reject := func(message hook.SourceMessage, orgID int64, refusal error) {
		size := len(message.Body)
		message.Body = message.Body[:min(size, hook.MaxSourceMessageBytes)]
		rejected = append(rejected, &hook.RejectedMessage{Source: source, OrgID: orgID, Message: message, Size: size, Reason: hook.Printable(refusal.Error(), hook.MaxDescriptionBytes)})
	}
	var events []hook.Event
	var origins []hook.SourceMessage
	for _, message := range messages {
		if event, err := s.read(ctx, publisher, &message); err == nil {
			events, origins = append(events, event), append(origins, message)
		} else if isRefusal(err) {
			reject(message, event.OrgID, err)
		} else {
			return nil, err
		}
	}

	// A refusal halves the batch until the message at fault stands alone.
	for size := hook.MaxBatchEvents; len(events) > 0; {
		size = min(size, len(events))
		_, err := s.events.ingest(ctx, ingest.Request{Events: events[:size]})
		switch {
		case err != nil && !isRefusal(err):
			return nil, err
		case err != nil && size > 1:
			size /= 2
			continue
		case err != nil:
			reject(origins[0], events[0].OrgID, err)
		}
		if events, origins = events[size:], origins[size:]; err == nil {
			size = min(2*size, hook.MaxBatchEvents)
		}
	}
	if len(rejected) == 0 {
		return nil, nil
	}
	_, err := commit(ctx, s.options, publisher, scope{right: hook.Publish}, func(tx *change) (*struct{}, error) { return nil, tx.Reject(rejected) })
	return rejected, err
}

func isRefusal(err error) bool {
	return !hook.IsTransient(err) && hook.CodeOf(err) != hook.CodeInternal
}

// read gives the event its OrgID even where it fails, so that a rejected message goes when its org does.
func (s *Sources) read(ctx context.Context, caller *Caller, message *hook.SourceMessage) (event hook.Event, _ error) {
	published, err := intake.Message(message)
	if err == nil {
		return s.events.prepare(ctx, caller, &published)
	}
	if org, _ := s.events.auth.reach(ctx, caller, "org", *published.Org); org != nil {
		event.OrgID = org.ID
	}
	return event, err
}

// Rejected lists rejected messages, oldest first.
func (s *Sources) Rejected(ctx context.Context, caller *Caller, source string, afterID int64, limit int) (page store.Page[hook.RejectedMessage], _ error) {
	if err := caller.Key.Authorize(hook.Operate); err != nil {
		return page, err
	}
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (store.Page[hook.RejectedMessage], error) {
		return tx.RejectedMessages(source, afterID, limit)
	})
}

// GetRejected returns one.
func (s *Sources) GetRejected(ctx context.Context, caller *Caller, id int64) (*hook.RejectedMessage, error) {
	if err := caller.Key.Authorize(hook.Operate); err != nil {
		return nil, err
	}
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (*hook.RejectedMessage, error) { return tx.RejectedMessage(id) })
}

// Retry publishes a rejected message, which is then kept no more. If it is refused again it stays.
func (s *Sources) Retry(ctx context.Context, caller *Caller, id int64) (*hook.Receipt, error) {
	var receipts []hook.Receipt
	rejected, refusal := s.GetRejected(ctx, caller, id)
	if refusal == nil && rejected.Size > len(rejected.Message.Body) {
		refusal = hook.Refuse(hook.CodeTooLarge, "the message was larger than the limit of 2 MiB")
	}
	if refusal == nil {
		var event hook.Event
		if event, refusal = s.read(ctx, caller, &rejected.Message); refusal == nil {
			receipts, refusal = s.events.ingest(ctx, ingest.Request{Events: []hook.Event{event}})
		}
	}
	return commit(ctx, s.options, caller, operating, func(tx *change) (*hook.Receipt, error) {
		if refusal != nil { // which waits for the answer that an idempotency key may have
			return nil, refusal
		}
		return &receipts[0], cmp.Or(tx.DeleteRejectedMessage(id), tx.audit(store.NoOrg, "rejected_message.retry", decimal(id), facts{"event_id": shown(receipts[0].ID)}.since(nil)))
	})
}

// DeleteRejected removes one for good.
func (s *Sources) DeleteRejected(ctx context.Context, caller *Caller, id int64) error {
	return enact(ctx, s.options, caller, operating, func(tx *change) error {
		return cmp.Or(tx.DeleteRejectedMessage(id), tx.audit(store.NoOrg, "rejected_message.delete", decimal(id), nil))
	})
}
