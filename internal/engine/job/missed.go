package job

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/engine/commit"
	"github.com/arauto-webhooks/arauto/internal/engine/ingest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// eventsPerRead is the number of events that one read examines in the search for missed events.
const eventsPerRead = 1000

// missedBatch is the next missed events of a recover, after the webhook's filter has run on them.
type missedBatch struct {
	ingest.Filtered
	// through is the position of the last event that was looked at.
	through time.Time
	isLast  bool
}

// planMissed finds and filters the next batch of missed events. It takes no lock.
func (r *Runner) planMissed(ctx context.Context, job *hook.Job) (*missedBatch, error) {
	webhook, err := engine.Read(ctx, r.DB, func(tx *store.Tx) (*hook.Webhook, error) {
		return tx.For(job.OrgID).Webhooks().At(job.WebhookRef)
	})
	if err != nil {
		return nil, err
	}
	period := job.Filter.Period
	period.After = job.Position.Through
	return r.nextMissed(ctx, webhook, period, job.ID)
}

// nextMissed returns the first missed events of a period. It leaves out the events whose ref is above maxRef.
func (r *Runner) nextMissed(ctx context.Context, webhook *hook.Webhook, period hook.Period, maxRef int64) (*missedBatch, error) {
	org, err := engine.Read(ctx, r.DB, func(tx *store.Tx) (*hook.Org, error) { return tx.Orgs().Get(webhook.OrgID) })
	if err != nil {
		return nil, fmt.Errorf("read the org's retention: %w", err)
	}
	period.Since = hook.Latest(period.Since, time.Now().Add(-org.RetentionOr(r.Retention)))
	var page store.MissedPage
	for range maxEmptyWindows {
		page, err = engine.Read(ctx, r.DB, func(tx *store.Tx) (store.MissedPage, error) {
			return tx.For(webhook.OrgID).Events().Missed(webhook, period, eventsPerRead)
		})
		if err != nil {
			return nil, fmt.Errorf("find missed events: %w", err)
		}
		if len(page.Entries) > 0 || !page.HasMore {
			break
		}
		period.After = page.Through
	}

	batch := &missedBatch{through: page.Through, isLast: !page.HasMore}
	entries := page.Entries
	if newer := slices.IndexFunc(entries, func(entry store.FeedEntry) bool { return entry.Ref > maxRef }); newer >= 0 {
		entries = entries[:newer]
		batch.isLast = true
	}
	if len(entries) > store.BatchRows {
		entries = entries[:store.BatchRows]
		batch.through = entries[len(entries)-1].Position()
		batch.isLast = false
	}

	filtered, err := r.Ingester.FilterStored(ctx, webhook, store.RefsOf(entries))
	if err != nil {
		return nil, err
	}
	batch.Filtered = filtered
	return batch, nil
}

// queue is the job step that creates deliveries for the batch's events.
func (b *missedBatch) queue(tx *store.Tx, job *hook.Job, webhook *hook.Webhook) error {
	org := tx.For(job.OrgID)
	queued, err := org.Deliveries().EnqueueMissed(webhook, b.Passed)
	if err != nil {
		return fmt.Errorf("queue missed events: %w", err)
	}
	if err := commit.RaiseFilterAlerts(tx, org, b.Failures); err != nil {
		return err
	}

	job.Missed += int64(queued)
	if failed := b.Failures[webhook.Ref]; failed != nil {
		job.FilterFailed += failed.FailedEvents
	}
	job.Position.Through = b.through
	if b.isLast {
		endStage(tx, job)
	}
	return nil
}

// Estimate has the numbers of deliveries and missed events that a recover would queue.
type Estimate struct {
	Ended, Missed int
	// MissedBeforeCreation counts the missed events that are older than the webhook.
	MissedBeforeCreation int
	// IsLowerBound is true if counting stopped at the deadline, so that the real numbers may be higher.
	IsLowerBound bool
}

// EstimateRecover counts the ended deliveries that a recover of the period would requeue. If withMissed is set, it
// also counts the missed events.
func (r *Runner) EstimateRecover(
	ctx context.Context, webhook *hook.Webhook, period hook.Period, withMissed bool, deadline time.Time,
) (Estimate, error) {
	var estimate Estimate
	query := store.EndedQuery{Period: period}
	for hasMore := true; hasMore; {
		if time.Now().After(deadline) {
			estimate.IsLowerBound = true
			return estimate, nil
		}
		page, err := engine.Read(ctx, r.DB, func(tx *store.Tx) (store.EndedPage, error) {
			return tx.For(webhook.OrgID).Deliveries().Ended(webhook, query, eventsPerRead)
		})
		if err != nil {
			return Estimate{}, fmt.Errorf("count ended deliveries: %w", err)
		}
		estimate.Ended += len(page.IDs)
		query.AfterID = page.LastID
		hasMore = page.HasMore
	}

	for hasMore := withMissed; hasMore; {
		if time.Now().After(deadline) {
			estimate.IsLowerBound = true
			return estimate, nil
		}
		batch, err := r.nextMissed(ctx, webhook, period, math.MaxInt64)
		if err != nil {
			return Estimate{}, err
		}
		estimate.addMissed(batch.Passed, webhook)
		period.After = batch.through
		hasMore = !batch.isLast
	}
	return estimate, nil
}

func (e *Estimate) addMissed(eventRefs []int64, webhook *hook.Webhook) {
	e.Missed += len(eventRefs)
	for _, ref := range eventRefs {
		if ref < webhook.Ref { // Events and webhooks get their refs from the same counter.
			e.MissedBeforeCreation++
		}
	}
}
