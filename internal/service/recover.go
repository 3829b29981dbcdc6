package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/engine/job"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Recovery counts the deliveries that a recover operation queued.
type Recovery struct {
	Recovered, Missed int
	// FilterFailed counts the missed events that were not queued because the filter fails on them.
	FilterFailed int
	// JobID is 0 if the recover ended in the transaction that started it.
	JobID int64 `json:",omitzero"`
}

func recoveryOf(ran *hook.Job) *Recovery {
	return &Recovery{
		Recovered:    int(ran.Done),
		Missed:       int(ran.Missed),
		FilterFailed: int(ran.FilterFailed),
		JobID:        ran.ID,
	}
}

// Recover requeues the exhausted and abandoned deliveries of a period's events.
// With includeMissed it also queues the matching events that never had a delivery to the webhook.
func (s *Deliveries) Recover(
	ctx context.Context, caller *Caller, webhookID string, period hook.Period, includeMissed bool,
) (*Recovery, error) {
	return s.runRecover(ctx, caller, webhookID, period, anyWebhook, recoverStages(includeMissed)...)
}

// RecoverCounted is like [Deliveries.Recover], but takes the Token of an earlier [Deliveries.CountRecovery].
// If the webhook or the count has changed since then, it queues nothing and returns a stale error.
func (s *Deliveries) RecoverCounted(
	ctx context.Context, caller *Caller, webhookID string, period hook.Period, includeMissed bool, token string,
) (*Recovery, error) {
	estimate, err := s.CountRecovery(ctx, caller, webhookID, period, includeMissed)
	if err != nil {
		return nil, err
	}

	// The check runs after the idempotency key is looked up. So a repeated request gets its stored response,
	// although its own recover has changed the count.
	checkCount := func(webhook *hook.Webhook) error {
		if estimate.tokenFor(webhook) != token {
			return hook.Errorf(hook.CodeStale, "the webhook or its deliveries have changed since the count; count again")
		}
		return nil
	}
	return s.runRecover(ctx, caller, webhookID, period, checkCount, recoverStages(includeMissed)...)
}

func recoverStages(includeMissed bool) []hook.JobStage {
	if includeMissed {
		return []hook.JobStage{hook.PutBackEnded, hook.QueueMissed}
	}
	return []hook.JobStage{hook.PutBackEnded}
}

// anyWebhook is the precondition of a recover that was not counted first.
func anyWebhook(*hook.Webhook) error { return nil }

// QueueMissed queues the matching events of a period that never had a delivery to a webhook.
func (s *Deliveries) QueueMissed(ctx context.Context, caller *Caller, webhookID string, period hook.Period) (*Recovery, error) {
	return s.runRecover(ctx, caller, webhookID, period, anyWebhook, hook.QueueMissed)
}

// runRecover starts a job and waits for it. A repeated request with the same idempotency key waits for the same job.
// The precondition is checked in the transaction that starts the job.
func (s *Deliveries) runRecover(
	ctx context.Context, caller *Caller, webhookID string, period hook.Period,
	precondition func(*hook.Webhook) error, stages ...hook.JobStage,
) (*Recovery, error) {
	recovery, err := commit(ctx, s.options, caller, inOrg(auth.Retry), func(tx *change) (*Recovery, error) {
		webhook, err := tx.webhookToChange(webhookID)
		if err != nil {
			return nil, err
		}
		if err := checkRecoverPeriod(period); err != nil {
			return nil, err
		}
		if err := precondition(webhook); err != nil {
			return nil, err
		}
		fields := periodFields(period).with(auditFields{
			"include_missed": shown(slices.Contains(stages, hook.QueueMissed)),
			"only_missed":    shown(!slices.Contains(stages, hook.PutBackEnded)),
		})
		tx.audit(webhook.OrgID, "webhook.recover", webhook.ID, fields.added())

		started, err := job.StartRecover(tx.Tx, webhook, period, stages...)
		if err != nil {
			return nil, fmt.Errorf("start the recover: %w", err)
		}
		return recoveryOf(started), nil
	})
	if err != nil {
		return nil, err
	}
	if recovery.JobID == 0 {
		return recovery, nil
	}

	ended, err := s.options.awaitJob(ctx, caller.Org.ID, recovery.JobID)
	if err != nil {
		return nil, err
	}
	if ended.Status == hook.JobStopped { // Only the deletion of its webhook stops a recover.
		return nil, hook.NotFound("webhook")
	}
	return recoveryOf(ended), nil
}

func checkRecoverPeriod(period hook.Period) error {
	if period.Since.IsZero() {
		return hook.Invalid("since", "is required")
	}
	if !period.Until.IsZero() && period.Until.Before(period.Since) {
		return hook.Invalid("until", "is before since")
	}
	return nil
}

// RecoveryEstimate counts the deliveries that a recover operation would queue.
type RecoveryEstimate struct {
	Recovery
	// Older counts the missed events that are older than the webhook.
	Older int
	// HasMore means that counting took too long, so the counts are lower bounds.
	HasMore bool
	// Token identifies the webhook's version and the counts, for [Deliveries.RecoverCounted].
	Token string
}

func (e *RecoveryEstimate) tokenFor(webhook *hook.Webhook) string {
	// Lower bounds depend on how fast the count ran, so they cannot be compared.
	if e.HasMore {
		return webhook.Version()
	}
	return fmt.Sprintf("%s.%d.%d", webhook.Version(), e.Recovered, e.Missed)
}

// CountRecovery counts the deliveries that [Deliveries.Recover] would queue now.
func (s *Deliveries) CountRecovery(
	ctx context.Context, caller *Caller, webhookID string, period hook.Period, includeMissed bool,
) (*RecoveryEstimate, error) {
	webhook, err := s.options.readWebhook(ctx, caller, auth.Retry, webhookID)
	if err != nil {
		return nil, err
	}
	if err := checkRecoverPeriod(period); err != nil {
		return nil, err
	}

	estimate, err := s.options.Jobs.EstimateRecover(ctx, webhook, period, includeMissed, time.Now().Add(dryRunCountTimeout))
	if err != nil {
		return nil, err
	}
	counted := &RecoveryEstimate{
		Recovery: Recovery{Recovered: estimate.Ended, Missed: estimate.Missed},
		HasMore:  estimate.IsLowerBound,
		Older:    estimate.MissedBeforeCreation,
	}
	counted.Token = counted.tokenFor(webhook)
	return counted, nil
}
