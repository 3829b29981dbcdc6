// Package janitor removes what has outlived its time: old events and their logs,
// old alerts, jobs, rejected messages and audit entries, expired idempotent answers, the rows of deleted orgs and webhooks, and the
// backlog of webhooks that nobody came back for. It also mends the waits that a clock set back would stretch.
package janitor

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/alert"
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
	// warnedAt is when the log last said that the clock is not trusted.
	warnedAt time.Time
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
	now := time.Now()
	endsAt := now.Add(2 * time.Second)
	chores := []chore{j.purge, j.Store.ClearDrained}
	isTrusted, clockErr := j.trustsClock(ctx, now)
	if isTrusted {
		chores = append(chores, j.expiryChores(now)...)
	}
	failures := errors.Join(clockErr, j.Store.Rewind(ctx))
	for untried := len(chores); len(chores) > 0 && (untried > 0 || time.Now().Before(endsAt)); untried-- {
		next := chores[0]
		chores = chores[1:]
		if more, err := next(ctx); err != nil {
			failures = errors.Join(failures, err)
		} else if more {
			chores = append(chores, next)
		}
	}
	return len(chores) > 0, errors.Join(failures, j.Store.Scrub(ctx))
}

// chore does one batch of work, and reports whether more may be left.
type chore func(context.Context) (more bool, err error)

// expiryChores are those that go by age. They use the time that was checked, in case the clock jumps while they run.
func (j *Janitor) expiryChores(now time.Time) []chore {
	olderThan := func(age time.Duration, expire func(context.Context, time.Time) (bool, error)) chore {
		return func(ctx context.Context) (bool, error) { return expire(ctx, now.Add(-age)) }
	}
	return []chore{
		olderThan(j.AbandonAfter, j.abandon),
		olderThan(j.Retention, j.prune),
		olderThan(j.Retention, j.forgetAlerts),
		olderThan(j.Retention, j.Store.ForgetJobs),
		olderThan(j.Retention, j.Store.ForgetSnapshots),
		olderThan(j.Retention, j.Store.ForgetRejectedMessages),
		olderThan(j.AuditRetention, j.Store.ForgetAudit),
		j.Store.ForgetAnswers,
		j.Store.ForgetTallies,
	}
}

// abandon disables a webhook that has been stopped since before horizon, and cancels one batch of its deliveries.
func (j *Janitor) abandon(ctx context.Context, horizon time.Time) (more bool, _ error) {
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

func (j *Janitor) forgetAlerts(ctx context.Context, horizon time.Time) (bool, error) {
	return j.Store.ForgetAlerts(ctx, horizon, j.AlertChannels)
}

func (j *Janitor) purge(ctx context.Context) (bool, error) { return j.Store.Purge(ctx, store.NoOrg) }

func (j *Janitor) prune(ctx context.Context, horizon time.Time) (more bool, err error) {
	if now := time.Now(); !j.isBehind && !now.Before(j.passStartsAt) {
		j.prunedRef, j.passStartsAt = 0, now.Add(min(j.Retention/2, time.Hour))
	}
	from := j.prunedRef
	j.prunedRef, j.isBehind, err = j.Store.Prune(ctx, horizon, from)
	return j.prunedRef > from, err
}
