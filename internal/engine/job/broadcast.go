package job

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/ingest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// longestRest bounds the rest after a step. A step that took longer mostly waited, for filters or for its turn at the writer.
const longestRest = 50 * time.Millisecond

// broadcast publishes a job's event to the next few orgs, and then moves the job past them.
// The event has one id in all, so where a crash between the two has it published again, nothing comes of that.
func (w *Worker) broadcast(ctx context.Context, job *hook.Job) error {
	began := time.Now()
	events, err := store.Read(ctx, w.store, func(tx *store.Tx) ([]hook.Event, error) { return tx.NextOfBroadcast(job) })
	if err != nil {
		return err
	}
	if len(events) == 0 {
		return w.finish(ctx, job)
	}
	done, err := w.publish(ctx, events)
	if errors.Is(err, ingest.ErrStillFiltering) { // other jobs have their turn, and then this step is taken again
		time.Sleep(longestRest)
		return nil
	}
	if err != nil {
		return err
	}
	err = w.store.Update(ctx, store.NoOrg, func(tx *store.Tx) error {
		current, err := tx.LockJob(job.OrgID, job.ID)
		if err != nil || current.Position != job.Position { // one that has just been stopped must still count these
			return cmp.Or(err, errOvertaken)
		}
		current.Advance(hook.JobPosition{OrgID: events[len(events)-1].OrgID}, done, len(events)-done)
		return tx.SaveJob(current)
	})
	if err == nil {
		w.metrics.JobDid(job.Action, int64(done))
	}
	time.Sleep(min(time.Since(began), longestRest))
	return err
}

// publish passes over an org that has been deleted, or has another event under the id, and counts the others.
func (w *Worker) publish(ctx context.Context, events []hook.Event) (done int, _ error) {
	switch _, err := w.ingester.Publish(ctx, ingest.Request{Events: events, NoWait: true}); {
	case err == nil:
		return len(events), nil
	case hook.CodeOf(err) != hook.CodeNotFound && hook.CodeOf(err) != hook.CodeEventConflict:
		return 0, err
	case len(events) == 1:
		return 0, nil
	}
	some, someErr := w.publish(ctx, events[:len(events)/2])
	others, err := w.publish(ctx, events[len(events)/2:])
	return some + others, cmp.Or(someErr, err)
}
