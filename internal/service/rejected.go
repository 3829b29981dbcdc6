package service

import (
	"cmp"
	"context"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/ingest"
	"github.com/arauto-webhooks/arauto/internal/store"
)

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
		if event, refusal = s.read(ctx, caller, &rejected.Message, rejected.OrgID); refusal == nil {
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
