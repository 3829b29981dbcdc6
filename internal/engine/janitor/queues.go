package janitor

import (
	"context"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/engine/commit"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// clearDrainedQueues clears the due times of one batch of queues that are no longer busy, so that the dispatcher's
// poll skips them.
func (j *Janitor) clearDrainedQueues(ctx context.Context) (bool, error) {
	drained, err := engine.Read(ctx, j.DB, func(tx *store.Tx) ([]*hook.Queue, error) {
		return tx.All().Queues().Drained(tx.Now().Add(-hook.BusyWithin))
	})
	if err != nil || len(drained) == 0 {
		return false, err
	}

	var orgIDs, refs []int64
	for _, queue := range drained {
		orgIDs = append(orgIDs, queue.OrgID)
		refs = append(refs, queue.WebhookRef)
	}
	err = j.DB.Write(ctx, func(tx *store.Tx) error {
		if err := tx.Locks().Orgs(orgIDs); err != nil {
			return err
		}
		return tx.All().Queues().ClearDueTimes(refs)
	})
	if err != nil {
		return false, fmt.Errorf("clear drained queues: %w", err)
	}
	return len(drained) == store.BatchRows, nil
}

// abandon disables a webhook that has been stopped since before a time, and cancels one batch of its deliveries.
func (j *Janitor) abandon(ctx context.Context, before time.Time) (bool, error) {
	found, err := engine.Read(ctx, j.DB, func(tx *store.Tx) (*hook.Queue, error) {
		return tx.All().Queues().LongStopped(before)
	})
	if hook.CodeOf(err) == hook.CodeNotFound {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("find webhooks to abandon: %w", err)
	}

	err = j.DB.Update(ctx, found.OrgID, func(tx *store.Tx) error {
		org := tx.For(found.OrgID)
		queue, err := org.Queues().LongStopped(before) // Someone may have resumed it meanwhile.
		if err != nil {
			return err
		}
		if queue.Reason != hook.Abandoned {
			queue.Stop(hook.Disabled, hook.Abandoned, tx.Now())
			if err := commit.RaiseStopped(tx, queue); err != nil {
				return err
			}
		}
		return org.Deliveries().Abandon(queue)
	})
	if hook.CodeOf(err) == hook.CodeNotFound {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("abandon a webhook: %w", err)
	}
	return true, nil
}
