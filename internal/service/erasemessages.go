package service

import (
	"context"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// eraseWithMessages erases an event, and the postponed and rejected messages that would become it.
// Either may be missing. It returns the event's id.
func (s *Events) eraseWithMessages(tx *change, orgID int64, name string) (string, error) {
	id, eventErr := tx.Erase(orgID, name)
	isEventMissing := hook.CodeOf(eventErr) == hook.CodeNotFound
	if isEventMissing {
		id = name // A message has no uid, so the name can only be its id.
	} else if eventErr != nil {
		return "", eventErr
	}

	hadMessages, err := tx.EraseMessages(orgID, id, s.options.APIVersion)
	if err != nil {
		return "", fmt.Errorf("erase kept messages: %w", err)
	}
	if isEventMissing && !hadMessages {
		return "", eventErr
	}
	return id, nil
}

// countMessages adds the postponed and rejected messages that an erase job matches to its count.
// It stops at the deadline, after which the count of events does not start, so the count stays a lower bound.
func (s *Jobs) countMessages(ctx context.Context, job *hook.Job, deadline time.Time) error {
	if job.Action != hook.EraseJob {
		return nil
	}

	var afterID int64
	for time.Now().Before(deadline) {
		plan, err := store.Read(ctx, s.options.Store, func(tx *store.Tx) (*store.MessagePlan, error) {
			return tx.PlanMessages(job, afterID)
		})
		if err != nil {
			return fmt.Errorf("count kept messages: %w", err)
		}
		if plan.LastID == 0 {
			return nil
		}
		job.Matched += int64(plan.Matched)
		afterID = plan.LastID
	}
	return nil
}
