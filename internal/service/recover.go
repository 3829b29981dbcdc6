package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/engine/ingest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Recovery counts what a recover queued.
type Recovery struct {
	Recovered, Missed int
	// FilterFailed counts the missed events that were not queued because the filter fails on them.
	FilterFailed int
	// HasMore means that a limit was reached, and the same call would queue more.
	HasMore bool
	// unsearched is the part of the period that holds any more missed events.
	unsearched hook.Period
}

// QueueMissed queues, however many they are, the matching events of a period that never had a delivery to a webhook.
func (s *Deliveries) QueueMissed(ctx context.Context, caller *Caller, webhookID string, period hook.Period) (*Recovery, error) {
	answer := func(given *Recovery) (*Recovery, error) {
		return commit(ctx, s.options, caller, inOrg(auth.Manage), func(tx *change) (*Recovery, error) {
			tx.skipAudit("this only reads or stores the idempotent response")
			return given, nil
		})
	}
	if earlier, err := answer(nil); earlier != nil || err != nil { // under the same idempotency key
		return earlier, err
	}
	total := new(Recovery)
	for period.Until = cmp.Or(period.Until, hook.Latest(period.Since, time.Now().Add(time.Minute))); ; {
		queued, err := s.recover(ctx, caller.WithoutIdempotency(), webhookID, period, false, true)
		if err != nil {
			return nil, err
		}
		if total.Missed += queued.Missed; !queued.HasMore {
			return answer(total)
		}
		period = queued.unsearched
	}
}

// Recover puts back a period's exhausted and abandoned deliveries. With
// includeMissed it also queues the matching events that never had one.
func (s *Deliveries) Recover(ctx context.Context, caller *Caller, webhookID string, period hook.Period, includeMissed bool) (*Recovery, error) {
	return s.recover(ctx, caller, webhookID, period, true, includeMissed)
}

// RecoveryEstimate is what a recover would queue.
type RecoveryEstimate struct {
	Recovery
	// Older are those of the missed events that came before the webhook was made.
	Older int
}

// CountRecovery says what [Deliveries.Recover] would do now.
func (s *Deliveries) CountRecovery(ctx context.Context, caller *Caller, webhookID string, period hook.Period, includeMissed bool) (*RecoveryEstimate, error) {
	found, err := s.recoverable(ctx, caller, webhookID, period, true, includeMissed)
	prospect := &RecoveryEstimate{Recovery: Recovery{Recovered: len(found.ended), Missed: len(found.missed.EventRefs), HasMore: found.hasMore()}}
	for _, eventRef := range found.missed.EventRefs {
		if eventRef < found.webhook.Ref { // which are drawn from one count
			prospect.Older++
		}
	}
	return prospect, err
}

type recoverable struct {
	webhook *hook.Webhook
	ended   []int64
	missed  ingest.Missed
}

func (r *recoverable) hasMore() bool {
	return len(r.ended) == hook.MaxRecovered || len(r.missed.EventRefs) == hook.MaxBatchDeliveries
}

func (s *Deliveries) recoverable(ctx context.Context, caller *Caller, webhookID string, period hook.Period, includeEnded, includeMissed bool) (found recoverable, err error) {
	switch found.webhook, err = s.options.readWebhook(ctx, caller, auth.Manage, webhookID); {
	case err != nil:
	case period.Since.IsZero():
		err = hook.Invalid("since", "is required")
	case !period.Until.IsZero() && period.Until.Before(period.Since):
		err = hook.Invalid("until", "is before since")
	case includeEnded:
		found.ended, err = store.Read(ctx, s.options.Store, func(tx *store.Tx) ([]int64, error) { return tx.Recoverable(found.webhook, period) })
	}
	if err == nil && includeMissed {
		period.Since = hook.Latest(period.Since, s.options.horizon())
		found.missed, err = s.options.Ingester.Missed(ctx, found.webhook, period)
	}
	return found, err
}

func (s *Deliveries) recover(ctx context.Context, caller *Caller, webhookID string, period hook.Period, includeEnded, includeMissed bool) (*Recovery, error) {
	found, err := s.recoverable(ctx, caller, webhookID, period, includeEnded, includeMissed)
	if err != nil {
		return nil, err
	}
	recovery := &Recovery{HasMore: found.hasMore(), unsearched: found.missed.Rest}
	steps := slices.Concat(inSteps(found.ended, (*store.Tx).Recover, &recovery.Recovered), inSteps(found.missed.EventRefs, (*store.Tx).EnqueueMissed, &recovery.Missed))
	if failed := found.missed.Failures[found.webhook.Ref]; failed != nil {
		recovery.FilterFailed = int(failed.FailedEvents)
		steps = append(steps, func(tx *change, _ *hook.Webhook) error { return tx.RaiseFilterAlerts(found.missed.Failures) })
	}
	if len(steps) == 0 {
		steps = []webhookStep{func(*change, *hook.Webhook) error { return nil }}
	}
	steps[0] = audited(steps[0], "webhook.recover", periodFields(period).with(auditFields{"include_missed": shown(includeMissed), "only_missed": shown(!includeEnded)}))
	return manageInSteps(ctx, s.options, caller, webhookID, steps, func(*change, *hook.Webhook) (*Recovery, error) { return recovery, nil })
}

type webhookStep func(*change, *hook.Webhook) error

// audited is for the first step of several, so that no part of them commits without its entry.
func audited(step webhookStep, action hook.Action, options auditFields) webhookStep {
	return func(tx *change, webhook *hook.Webhook) error {
		tx.audit(webhook.OrgID, action, webhook.ID, options.added())
		return step(tx, webhook)
	}
}

// inSteps splits work on many rows into steps that each hold the writer only briefly, and adds up what they did.
func inSteps[Row any](rows []Row, work func(*store.Tx, *hook.Webhook, []Row) (int, error), total *int) (steps []webhookStep) {
	const stepSize = 250
	for some := range slices.Chunk(rows, stepSize) {
		steps = append(steps, func(tx *change, webhook *hook.Webhook) error {
			done, err := work(tx.Tx, webhook, some)
			*total += done
			return err
		})
	}
	return steps
}

// manageInSteps makes a change that may be large. The last step commits with the answer. If an earlier one
// fails, those before it stand, and the same call again does the rest.
func manageInSteps[Answer any](ctx context.Context, o *Options, caller *Caller, id string, steps []webhookStep, finish func(*change, *hook.Webhook) (*Answer, error)) (*Answer, error) {
	commitStep := func(work func(*change, *hook.Webhook) (*Answer, error)) (*Answer, error) {
		return commit(ctx, o, caller, inOrg(auth.Manage), func(tx *change) (*Answer, error) {
			webhook, err := tx.webhookToChange(id)
			if err != nil {
				return nil, err
			}
			tx.skipAudit("the first step records the entry for all steps")
			return work(tx, webhook)
		})
	}
	for ; len(steps) > 1; steps = steps[1:] {
		// A step that has no answer leaves the idempotency key unused, and one that finds an answer under it ends the call.
		answer, err := commitStep(func(tx *change, webhook *hook.Webhook) (*Answer, error) { return nil, steps[0](tx, webhook) })
		if answer != nil || err != nil {
			return answer, err
		}
	}
	return commitStep(func(tx *change, webhook *hook.Webhook) (*Answer, error) {
		for _, last := range steps {
			if err := last(tx, webhook); err != nil {
				return nil, err
			}
		}
		return finish(tx, webhook)
	})
}
