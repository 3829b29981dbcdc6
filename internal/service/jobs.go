package service

import (
	"context"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/engine/job"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Jobs cancel, replay or erase any number of things, in the background.
type Jobs struct{ options *Options }

// JobRequest is a job to count or to start.
type JobRequest struct {
	Action hook.JobAction
	Filter hook.JobFilter
	// AllOrgs confirms that the operator means to name no org.
	AllOrgs bool
	// RetryNow also ends the retry delays at the filter's webhook, for the events of the filter's period.
	RetryNow bool
	// Mark, unless it is zero, limits the job to what an earlier dry run counted.
	Mark hook.CountMark
}

// Right returns the right that the job needs.
func (r *JobRequest) Right() auth.Right {
	isRecover := r.Action == hook.ReplayJob && r.Filter.WebhookID != "" && r.Filter.Status == hook.Exhausted
	switch {
	case r.Action == hook.EraseJob:
		return auth.Erase
	case isRecover: // This puts back no more than a recover of the webhook would.
		return auth.Retry
	default:
		return auth.RunJobs
	}
}

// CheckRight returns an error unless the caller may start any job that has the given action.
func (*Jobs) CheckRight(caller *Caller, action hook.JobAction) error {
	request := JobRequest{Action: action}
	return caller.Require(request.Right())
}

// A count that takes longer than its limit gives a lower bound.
const (
	// countBeforeStart is short, so that a job starts soon.
	countBeforeStart = 2 * time.Second
	// longestCount lets a dry run respond before its caller gives up.
	longestCount = 50 * time.Second
)

// DryRun returns the job that Start would make, with what it matches, and changes nothing.
// The job has the mark with which Start can be limited to this count.
func (s *Jobs) DryRun(ctx context.Context, caller *Caller, request JobRequest) (*hook.Job, error) {
	if err := checkJobScope(caller, request); err != nil {
		return nil, err
	}
	if request.Mark.IsZero() {
		mark, err := engine.Read(ctx, s.options.DB, func(tx *store.Tx) (hook.CountMark, error) {
			return tx.In(caller.orgOrAll()).Jobs().Mark()
		})
		if err != nil {
			return nil, fmt.Errorf("mark the start of the count: %w", err)
		}
		request.Mark = mark
	}
	return s.draft(ctx, caller, request, longestCount)
}

// Start makes a job, which covers the events that have been accepted so far, or by the request's mark.
func (s *Jobs) Start(ctx context.Context, caller *Caller, request JobRequest) (*hook.Job, error) {
	// With an idempotency key, a NotFound error is returned only inside the commit.
	// A repeat then gets its stored response, even if the filter's webhook has been deleted since.
	draft, draftErr := s.draft(ctx, caller, request, countBeforeStart)
	if draftErr != nil && (caller.claim == nil || !isNotFound(draftErr)) {
		return nil, draftErr
	}

	return commit(ctx, s.options, caller, inOrgIfNamed(caller, request.Right()), func(tx *change) (*hook.Job, error) {
		if draftErr != nil {
			return nil, draftErr
		}
		if err := job.Start(tx.Tx, caller.orgOrAll(), draft); err != nil {
			return nil, err
		}
		if request.RetryNow {
			if err := startRetryNow(tx.Tx, draft); err != nil {
				return nil, err
			}
		}
		tx.audit(draft.OrgID, "job.start", decimal(draft.ID), jobFields(draft).added())
		return draft, nil
	})
}

func startRetryNow(tx *store.Tx, replay *hook.Job) error {
	webhook, err := tx.For(replay.OrgID).Webhooks().Get(replay.Filter.WebhookID)
	if err != nil {
		return err
	}
	_, err = job.StartRecover(tx, webhook, replay.Filter.Period, hook.RetryHeadsInPeriod)
	return err
}

func jobFields(started *hook.Job) auditFields {
	filter := &started.Filter
	return periodFields(filter.Period).with(auditFields{
		"action":      shown(started.Action),
		"all_orgs":    shown(started.Orgs().IsAll()),
		"type":        shown(filter.Patterns),
		"object_type": shown(filter.Object.Type),
		"object_id":   shown(filter.Object.ID),
		"channel":     shown(filter.Channel),
		"webhook_id":  shown(filter.WebhookID),
		"status":      shown(filter.Status),
		"event_id":    shown(filter.ID),
		"counted_at":  shownTime(started.Mark.At),
	})
}

// draft checks a request, and counts what its job would match for at most some time.
func (s *Jobs) draft(ctx context.Context, caller *Caller, request JobRequest, countTime time.Duration) (*hook.Job, error) {
	if err := checkJobScope(caller, request); err != nil {
		return nil, err
	}
	draft := &hook.Job{
		OrgID:  caller.orgOrAll().OrgID(),
		Action: request.Action,
		Filter: request.Filter,
		Mark:   request.Mark,
		By:     caller.Actor(),
	}
	if err := draft.Normalize(); err != nil {
		return nil, err
	}
	if !request.AllOrgs {
		if err := s.replaceUIDs(ctx, caller, &draft.Filter); err != nil {
			return nil, err
		}
	}
	if err := s.options.Jobs.Count(ctx, draft, time.Now().Add(countTime)); err != nil {
		return nil, fmt.Errorf("count what the job matches: %w", err)
	}
	return draft, nil
}

// checkJobScope accepts a job in the caller's org, or an operator's job that explicitly covers all orgs.
func checkJobScope(caller *Caller, request JobRequest) error {
	if !request.AllOrgs {
		if err := caller.Require(request.Right()); err != nil {
			return err
		}
		if caller.Org == nil {
			return hook.Errorf(hook.CodeOrgRequired, "must name an org, unless the job has all_orgs").WithField("Arauto-Org")
		}
		return nil
	}

	if err := caller.requireOfOperator(request.Right()); err != nil {
		return err
	}
	if caller.Org != nil {
		return hook.Invalid("all_orgs", "cannot go with a request that names an org")
	}
	if request.Filter.WebhookID != "" {
		return hook.Invalid("filter.webhook_id", "cannot go with all_orgs")
	}
	return nil
}

// replaceUIDs makes a filter name its webhook and its event by their ids.
func (s *Jobs) replaceUIDs(ctx context.Context, caller *Caller, filter *hook.JobFilter) error {
	if filter.WebhookID != "" {
		webhook, err := s.options.readWebhook(ctx, caller, auth.SignedIn, filter.WebhookID)
		if err != nil {
			return hook.Within("filter.webhook_id", err)
		}
		filter.WebhookID = webhook.ID
	}
	if filter.ID == "" {
		return nil
	}

	event, err := s.options.findEventHead(ctx, caller.Org.ID, filter.ID)
	if isNotFound(err) {
		return nil // The id may be that of a message that is not an event yet.
	}
	if err != nil {
		return err
	}
	filter.ID = event.ID
	return nil
}

// Get returns one of the org's jobs, or any job for an operator who named no org.
func (s *Jobs) Get(ctx context.Context, caller *Caller, id int64) (*hook.Job, error) {
	if err := caller.Require(auth.FollowJob); err != nil {
		return nil, err
	}
	found, err := engine.Read(ctx, s.options.DB, func(tx *store.Tx) (*hook.Job, error) {
		return tx.In(caller.orgOrAll()).Jobs().Get(id)
	})
	if err != nil {
		return nil, err
	}
	if !found.Action.IsListed() {
		return nil, hook.NotFound("job")
	}
	caller.redactActor(&found.By)
	return found, nil
}

// List returns jobs, newest first. An operator who named no org gets the jobs of all orgs.
func (s *Jobs) List(ctx context.Context, caller *Caller, beforeID int64, limit int) (hook.Page[hook.Job], error) {
	if err := caller.Require(auth.ReadWebhooks); err != nil {
		return hook.Page[hook.Job]{}, err
	}
	page, err := engine.Read(ctx, s.options.DB, func(tx *store.Tx) (hook.Page[hook.Job], error) {
		return tx.In(caller.orgOrAll()).Jobs().List(beforeID, limit)
	})
	if err != nil {
		return hook.Page[hook.Job]{}, fmt.Errorf("list jobs: %w", err)
	}
	for _, listed := range page.Items {
		caller.redactActor(&listed.By)
	}
	return page, nil
}

// Stop ends a job where it stands. What it has done stays done. A job that has ended is left as it is.
func (s *Jobs) Stop(ctx context.Context, caller *Caller, id int64) (*hook.Job, error) {
	// Whoever may erase can stop an erasure, without the right to run other jobs.
	right := auth.RunJobs
	if !caller.Can(right) && caller.Can(auth.Erase) {
		right = auth.Erase
	}

	return commit(ctx, s.options, caller, inOrgIfNamed(caller, right), func(tx *change) (*hook.Job, error) {
		jobs := tx.In(caller.orgOrAll()).Jobs()
		found, err := jobs.Lock(id)
		if err != nil {
			return nil, err
		}
		if !found.Action.IsListed() {
			return nil, hook.NotFound("job")
		}
		if found.Action != hook.EraseJob {
			if err := caller.Require(auth.RunJobs); err != nil {
				return nil, err
			}
		}
		caller.redactActor(&found.By) // Saving a job never writes its actor.
		if found.Status != hook.JobRunning {
			tx.skipAudit("the job has already ended")
			return found, nil
		}

		found.End(hook.JobStopped, tx.Now())
		if err := jobs.Save(found); err != nil {
			return nil, fmt.Errorf("stop the job: %w", err)
		}
		tx.audit(found.OrgID, "job.stop", decimal(id), nil)
		return found, nil
	})
}
