package job

import (
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// eraseMessages takes an erase job through one page of the postponed and rejected messages.
// A step may be repeated after a crash, which is harmless: the messages that it erased are gone.
func (w *Worker) eraseMessages(ctx context.Context, job *hook.Job) error {
	plan, err := store.Read(ctx, w.store, func(tx *store.Tx) (*store.MessagePlan, error) {
		return tx.PlanMessages(job, job.Position.MessageID)
	})
	if err != nil {
		return err
	}
	for _, step := range plan.Steps {
		began := time.Now()
		doneBefore := job.Done
		err := w.change(ctx, step.OrgID, job, func(tx *store.Tx, current *hook.Job) error {
			done, err := tx.TakeMessageStep(current, &step, w.ingester.APIVersion)
			if err != nil {
				return err
			}
			current.Advance(current.Position, done, 0)
			return tx.SaveJob(current)
		})
		// If the org has been deleted, its messages go with it.
		if err != nil && hook.CodeOf(err) != hook.CodeNotFound {
			return err
		}
		w.metrics.JobDid(job.Action, job.Done-doneBefore)
		time.Sleep(time.Since(began)) // so that live traffic has the writer for at least half of the time
	}

	next := hook.JobPosition{MessageID: plan.LastID}
	if plan.LastID == 0 {
		next = hook.JobPosition{OrgID: 1} // the start of the events
	}
	return w.change(ctx, job.OrgID, job, func(tx *store.Tx, current *hook.Job) error {
		current.Advance(next, 0, 0)
		return tx.SaveJob(current)
	})
}
