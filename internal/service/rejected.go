package service

import (
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/engine/ingest"
	"github.com/arauto-webhooks/arauto/internal/format/intake"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Rejected lists rejected messages, oldest first.
func (s *Sources) Rejected(ctx context.Context, caller *Caller, source string, afterID int64, limit int) (page hook.Page[hook.RejectedMessage], _ error) {
	if err := caller.Require(auth.Operate); err != nil {
		return page, err
	}
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (hook.Page[hook.RejectedMessage], error) {
		return tx.RejectedMessages(source, afterID, limit)
	})
}

// GetRejected returns one.
func (s *Sources) GetRejected(ctx context.Context, caller *Caller, id int64) (*hook.RejectedMessage, error) {
	if err := caller.Require(auth.Operate); err != nil {
		return nil, err
	}
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (*hook.RejectedMessage, error) { return tx.RejectedMessage(id) })
}

// Retry publishes a rejected message, which is then kept no more. If it is refused again it stays.
func (s *Sources) Retry(ctx context.Context, caller *Caller, id int64) (*hook.Receipt, error) {
	receipt, refusal := s.publishRejected(ctx, caller, id)
	return commit(ctx, s.options, caller, inInstallation(auth.Operate), func(tx *change) (*hook.Receipt, error) {
		if refusal != nil { // which waits for the answer that an idempotency key may have
			return nil, refusal
		}
		// If an erase job has begun meanwhile, the message must stay. The job finds its event by it.
		if err := checkNotBeingErased(tx.Tx, receipt.OrgID); err != nil {
			return nil, err
		}
		if err := tx.DeleteRejectedMessage(id); err != nil {
			return nil, err
		}
		changes := auditFields{"event_id": shown(receipt.ID)}.added()
		tx.audit(store.NoOrg, "rejected_message.retry", decimal(id), changes)
		return receipt, nil
	})
}

// publishRejected returns the receipt of the message's first event. Only a batch that was rejected whole has more.
func (s *Sources) publishRejected(ctx context.Context, caller *Caller, id int64) (*hook.Receipt, error) {
	rejected, err := s.GetRejected(ctx, caller, id)
	if err != nil {
		return nil, err
	}
	if rejected.Size > len(rejected.Message.Body) {
		return nil, hook.Errorf(hook.CodeTooLarge, "the message was larger than the limit of 2 MiB")
	}
	parts := intake.Read(rejected.Message)
	if len(parts) == 0 {
		return nil, hook.Errorf(hook.CodeMalformed, "the message is a batch with no events")
	}
	keptOrgID := rejected.OrgID
	if len(parts) > 1 {
		keptOrgID = store.NoOrg // Each event of a batch names its own.
	}
	events := make([]hook.Event, len(parts))
	for i := range parts {
		events[i], err = s.prepare(ctx, caller, &parts[i], keptOrgID)
		if err != nil {
			return nil, err
		}
	}
	err = s.options.Store.View(ctx, func(tx *store.Tx) error {
		for _, event := range events {
			if err := checkNotBeingErased(tx, event.OrgID); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	receipts, err := s.events.ingest(ctx, ingest.Request{Events: events, Batch: len(events) > 1})
	if err != nil {
		return nil, err
	}
	return &receipts[0], nil
}

func checkNotBeingErased(tx *store.Tx, orgID int64) error {
	beingErased, err := tx.OrgsBeingErased()
	if err != nil {
		return err
	}
	if beingErased.Has(orgID) {
		return hook.Errorf(hook.CodeUnavailable, "an erase job has yet to examine the message; try again").WithRetryAfter(time.Second)
	}
	return nil
}

// DeleteRejected removes one for good.
func (s *Sources) DeleteRejected(ctx context.Context, caller *Caller, id int64) error {
	_, err := commit(ctx, s.options, caller, inInstallation(auth.Operate), func(tx *change) (*noResult, error) {
		if err := tx.DeleteRejectedMessage(id); err != nil {
			return nil, err
		}
		tx.audit(store.NoOrg, "rejected_message.delete", decimal(id), nil)
		return &noResult{}, nil
	})
	return err
}
