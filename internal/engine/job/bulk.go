package job

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

const (
	// maxEmptyWindows is the number of empty windows that one read may skip. Skipping a window saves a commit.
	maxEmptyWindows = 16
	// stepsPerTurn is the number of steps that a job runs before it yields to other orgs' jobs.
	stepsPerTurn = 16
)

// advanceThroughEvents runs the first steps of the next window of a cancel, replay or erase job.
func (r *Runner) advanceThroughEvents(ctx context.Context, job *hook.Job) error {
	steps, err := engine.Read(ctx, r.DB, func(tx *store.Tx) ([]step, error) { return planNext(tx, job) })
	if err != nil {
		return fmt.Errorf("plan job %d: %w", job.ID, err)
	}
	if len(steps) == 0 {
		return r.markFinished(ctx, job)
	}

	for _, s := range steps[:min(len(steps), stepsPerTurn)] {
		if err := r.clearManyResponses(ctx, job, &s); err != nil {
			return err
		}
		err := r.commitStepAndSleep(ctx, hook.OneOrg(s.end.OrgID), job, func(tx *store.Tx, current *hook.Job) error {
			done, err := applyStep(tx.For(s.end.OrgID), current, &s)
			if err != nil {
				return err
			}
			current.Advance(s.end, done, len(s.targets)-done)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// planNext plans the steps for the job's next window. It returns no steps if the job has reached its end.
func planNext(tx *store.Tx, job *hook.Job) ([]step, error) {
	var steps []step
	position := job.Position
	for range maxEmptyWindows {
		w, err := readWindow(tx, job, position)
		if err != nil || w == nil {
			return nil, err
		}
		steps, err = planWindow(tx, job, w)
		if err != nil {
			return nil, err
		}
		// A job with a text has read the window's data, which is enough for one transaction.
		if !steps[0].isEmpty() || job.Filter.Text != "" {
			break
		}
		position = steps[0].end
	}
	return steps, nil
}

// clearManyResponses removes in advance the responses of events that have very many attempts.
// This keeps the transaction of an erase step short.
func (r *Runner) clearManyResponses(ctx context.Context, job *hook.Job, s *step) error {
	if job.Action != hook.EraseJob {
		return nil
	}
	for _, target := range s.targets {
		if target.Weight <= store.BatchRows {
			continue
		}
		if err := ClearResponses(ctx, r.DB, s.end.OrgID, target.EventRef); err != nil {
			return err
		}
	}
	return nil
}

// applyStep applies the job's action to a step's targets, and returns the number of targets that it changed.
func applyStep(org store.Scope, job *hook.Job, s *step) (int, error) {
	switch job.Action {
	case hook.CancelJob:
		return cancel(org, job, s)
	case hook.ReplayJob:
		return replay(org, job, s)
	default:
		refs := make([]int64, len(s.targets))
		for i, target := range s.targets {
			refs[i] = target.EventRef
		}
		return org.Events().Erase(refs...)
	}
}

// webhookTargets are a step's targets at one webhook.
type webhookTargets struct {
	webhookRef  int64
	deliveryIDs []int64
	missedRefs  []int64
}

// byWebhook groups a step's targets, in order of webhook.
func (s *step) byWebhook() []*webhookTargets {
	byRef := map[int64]*webhookTargets{}
	for _, target := range s.targets {
		group := byRef[target.WebhookRef]
		if group == nil {
			group = &webhookTargets{webhookRef: target.WebhookRef}
			byRef[target.WebhookRef] = group
		}
		if target.DeliveryID == 0 {
			group.missedRefs = append(group.missedRefs, target.EventRef)
		} else {
			group.deliveryIDs = append(group.deliveryIDs, target.DeliveryID)
		}
	}
	return slices.SortedFunc(maps.Values(byRef), func(a, b *webhookTargets) int { return cmp.Compare(a.webhookRef, b.webhookRef) })
}

func cancel(org store.Scope, job *hook.Job, s *step) (int, error) {
	done := 0
	var missedRefs []int64
	for _, targets := range s.byWebhook() {
		missedRefs = append(missedRefs, targets.missedRefs...)
		if len(targets.deliveryIDs) == 0 {
			continue
		}
		queue, err := org.Queues().Get(targets.webhookRef)
		if hook.CodeOf(err) == hook.CodeNotFound {
			continue // The webhook has been deleted.
		}
		if err != nil {
			return 0, err
		}
		count, err := org.Deliveries().CancelForJob(job.ID, queue, targets.deliveryIDs)
		if err != nil {
			return 0, err
		}
		done += count
	}

	// A recover may have queued some of the missed events since the step was planned.
	if len(missedRefs) > 0 {
		stillMissed, err := missTargets(org, job, missedRefs)
		if err != nil {
			return 0, err
		}
		done += min(len(stillMissed), len(missedRefs))
	}
	return done, changeMarks(org, job, s, org.Events().MarkCancelled)
}

func replay(org store.Scope, job *hook.Job, s *step) (int, error) {
	unmark := func(eventRefs []int64, webhookRef int64) error {
		return org.Events().UnmarkCancelled(eventRefs, webhookRef, job.Mark)
	}
	if err := changeMarks(org, job, s, unmark); err != nil {
		return 0, err
	}
	done := 0
	for _, targets := range s.byWebhook() {
		webhook, err := org.Webhooks().At(targets.webhookRef)
		if hook.CodeOf(err) == hook.CodeNotFound {
			continue
		}
		if err != nil {
			return 0, err
		}
		replayed, err := org.Deliveries().ReplayForJob(job, webhook, targets.deliveryIDs)
		if err != nil {
			return 0, err
		}
		queued, err := org.Deliveries().Enqueue(webhook, targets.missedRefs)
		if err != nil {
			return 0, err
		}
		done += replayed + queued
	}
	return done, nil
}

// changeMarks sets or clears the cancellation marks of a step's events.
// It applies to the webhook in the job's filter, or to all webhooks if the filter names none.
func changeMarks(org store.Scope, job *hook.Job, s *step, change func(eventRefs []int64, webhookRef int64) error) error {
	if len(s.markedRefs) == 0 {
		return nil
	}
	webhookRef, exists, err := chosenWebhook(org, job)
	if err != nil || !exists {
		return err
	}
	return change(s.markedRefs, webhookRef)
}
