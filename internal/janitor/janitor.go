// Package janitor removes what has outlived its time: old events and their logs,
// old alerts, jobs, rejected messages and audit entries, expired idempotent answers, the rows of deleted orgs and webhooks, and the
// backlog of webhooks that nobody came back for. It also mends the waits that a clock set back would stretch.
package janitor

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/arauto-webhooks/arauto/internal/alert"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Janitor works in small transactions, between which publishes and outcomes get their turn.
type Janitor struct {
	Store          *store.Store
	Log            *slog.Logger
	Retention      time.Duration
	AbandonAfter   time.Duration
	AuditRetention time.Duration
	// AlertChannels are the channels on which this node sends alerts. An alert outlives Retention while it waits on one.
	AlertChannels []store.Channel

	// prunedRef is how far pruning has looked. Old events behind it were still
	// needed, and are looked at again only in the next full pass.
	prunedRef    int64
	passStartsAt time.Time
	// isBehind lets a pass reach its end, however long the events that are still needed take to walk past.
	isBehind bool
}

// Run sweeps until ctx ends.
func (j *Janitor) Run(ctx context.Context) {
	const shortest, longest = 100 * time.Millisecond, 10 * time.Second
	interval := min(max(min(j.Retention, j.AbandonAfter, j.AuditRetention)/10, shortest), longest)
	for {
		if err := j.Sweep(ctx); err != nil && ctx.Err() == nil {
			j.Log.Error("cannot remove old data", "error", err)
		}
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return
		}
	}
}

// Sweep does all that is due. Under steady traffic that may never end.
func (j *Janitor) Sweep(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		more, err = j.round(ctx)
	}
	return err
}

// round does a batch of each chore in turn, so that none waits for another. It is short, so that a chore that found nothing soon looks again.
func (j *Janitor) round(ctx context.Context) (more bool, _ error) {
	endsAt := time.Now().Add(2 * time.Second)
	chores := []func(context.Context) (more bool, err error){
		j.abandon, j.purge, j.prune, j.Store.ForgetAnswers, j.Store.ForgetTallies, j.Store.ClearDrained,
		after(j.Retention, j.forgetAlerts), after(j.Retention, j.Store.ForgetJobs), after(j.Retention, j.Store.ForgetSnapshots), after(j.AuditRetention, j.Store.ForgetAudit),
		after(j.Retention, j.Store.ForgetRejectedMessages),
	}
	failures := j.Store.Rewind(ctx)
	for untried := len(chores); len(chores) > 0 && (untried > 0 || time.Now().Before(endsAt)); untried-- {
		chore := chores[0]
		chores = chores[1:]
		if more, err := chore(ctx); err != nil {
			failures = errors.Join(failures, err)
		} else if more {
			chores = append(chores, chore)
		}
	}
	return len(chores) > 0, errors.Join(failures, j.Store.Scrub(ctx))
}

// abandon disables a webhook that has been stopped for too long, and cancels one batch of its deliveries.
func (j *Janitor) abandon(ctx context.Context) (more bool, _ error) {
	horizon := time.Now().Add(-j.AbandonAfter)
	found, err := store.Read(ctx, j.Store, func(tx *store.Tx) (*hook.Queue, error) { return tx.LongStopped(store.NoOrg, horizon) })
	if err == nil {
		err = j.Store.Update(ctx, found.OrgID, func(tx *store.Tx) error {
			queue, err := tx.LongStopped(found.OrgID, horizon)
			if err == nil && queue.Reason != hook.Abandoned {
				queue.Stop(hook.Disabled, hook.Abandoned, tx.Now())
				err = alert.AfterStop(tx, queue)
			}
			if err != nil {
				return err
			}
			return tx.CancelPending(queue)
		})
	}
	if hook.CodeOf(err) == hook.CodeNotFound {
		return false, nil
	}
	return true, err
}

// after makes a chore of forgetting what is older than an age.
func after(age time.Duration, forget func(context.Context, time.Time) (bool, error)) func(context.Context) (bool, error) {
	return func(ctx context.Context) (bool, error) { return forget(ctx, time.Now().Add(-age)) }
}

func (j *Janitor) forgetAlerts(ctx context.Context, horizon time.Time) (bool, error) {
	return j.Store.ForgetAlerts(ctx, horizon, j.AlertChannels)
}

func (j *Janitor) purge(ctx context.Context) (bool, error) { return j.Store.Purge(ctx, store.NoOrg) }

func (j *Janitor) prune(ctx context.Context) (more bool, err error) {
	if now := time.Now(); !j.isBehind && !now.Before(j.passStartsAt) {
		j.prunedRef, j.passStartsAt = 0, now.Add(min(j.Retention/2, time.Hour))
	}
	from := j.prunedRef
	j.prunedRef, j.isBehind, err = j.Store.Prune(ctx, time.Now().Add(-j.Retention), from)
	return j.prunedRef > from, err
}
