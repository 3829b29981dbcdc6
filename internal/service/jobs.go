package service

import (
	"cmp"
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Jobs cancel, replay or erase any number of things, in the background.
type Jobs struct{ options *Options }

// JobRequest is a job to count or to start.
type JobRequest struct {
	Action hook.JobAction
	Filter hook.JobFilter
	// AllOrgs is the operator's word that naming no org is meant.
	AllOrgs bool
	// Hurry also makes due now the retries that the filter's webhook and period wait for.
	Hurry bool
}

// A count that has not ended by then gives a lower bound. A job should start soon, and any count be answered before its caller gives up.
const countBeforeStart, longestCount = 2 * time.Second, 50 * time.Second

// DryRun returns the job that Start would make, with what it matches, and changes nothing.
func (s *Jobs) DryRun(ctx context.Context, caller *Caller, request JobRequest) (*hook.Job, error) {
	return s.draft(ctx, caller, request, longestCount)
}

// Start makes a job, which covers the events that have been accepted so far.
func (s *Jobs) Start(ctx context.Context, caller *Caller, request JobRequest) (*hook.Job, error) {
	job, refusal := s.draft(ctx, caller, request, countBeforeStart)
	if refusal != nil && (caller.claim == nil || hook.CodeOf(refusal) != hook.CodeNotFound) { // a repeat gets the first answer, even if the webhook has gone
		return nil, refusal
	}
	return commit(ctx, s.options, caller, jobScope(caller), func(tx *change) (*hook.Job, error) {
		if refusal == nil {
			refusal = tx.CreateJob(job)
		}
		if refusal != nil {
			return nil, refusal
		}
		filter := &job.Filter
		if request.Hurry {
			webhook, err := tx.Webhook(job.OrgID, filter.WebhookID)
			if err == nil {
				err = tx.Hurry(webhook, filter.Period)
			}
			if err != nil {
				return nil, err
			}
		}
		tx.audit(job.OrgID, "job.start", decimal(job.ID), periodFields(filter.Period).with(auditFields{
			"action": shown(job.Action), "all_orgs": shown(request.AllOrgs), "type": shown(filter.Patterns), "object_type": shown(filter.Object.Type),
			"channel": shown(filter.Channel), "object_id": shown(filter.Object.ID), "webhook_id": shown(filter.WebhookID), "status": shown(filter.Status),
			"event_id": shown(filter.ID),
		}).added())
		return job, nil
	})
}

func jobScope(caller *Caller) access { return inOrgIfNamed(caller, auth.Manage) }

func (s *Jobs) draft(ctx context.Context, caller *Caller, request JobRequest, patience time.Duration) (*hook.Job, error) {
	job := &hook.Job{OrgID: caller.orgOrAll(), Action: request.Action, Filter: request.Filter, By: caller.Actor()}
	refusal := caller.requireInOrg(auth.Manage)
	switch {
	case !request.AllOrgs && hook.CodeOf(refusal) == hook.CodeOrgRequired:
		refusal = hook.Errorf(hook.CodeOrgRequired, "must name an org, unless the job has all_orgs").WithField("Arauto-Org")
	case !request.AllOrgs:
	case caller.Require(auth.Operate) != nil:
		refusal = caller.Require(auth.Operate)
	case caller.Org != nil:
		refusal = hook.Invalid("all_orgs", "cannot go with a request that names an org")
	case job.Filter.WebhookID != "":
		refusal = hook.Invalid("filter.webhook_id", "cannot go with all_orgs")
	default:
		refusal = nil
	}
	if err := cmp.Or(refusal, job.Normalize()); err != nil {
		return nil, err
	}
	if job.Filter.WebhookID != "" {
		webhook, err := s.options.readWebhook(ctx, caller, auth.Manage, job.Filter.WebhookID)
		if err != nil {
			return nil, hook.Within("filter.webhook_id", err)
		}
		job.Filter.WebhookID = webhook.ID
	}
	if job.Filter.ID != "" && job.OrgID != store.NoOrg {
		event, err := store.Read(ctx, s.options.Store, func(tx *store.Tx) (*hook.Event, error) { return tx.EventNamed(job.OrgID, job.Filter.ID) })
		if err == nil {
			job.Filter.ID = event.ID // The filter may have had its uid.
		} else if hook.CodeOf(err) != hook.CodeNotFound {
			return nil, err
		}
	}
	return job, s.count(ctx, job, time.Now().Add(patience))
}

// count reads a window at a time, so that the org's other requests get their turns.
func (s *Jobs) count(ctx context.Context, job *hook.Job, deadline time.Time) error {
	if err := s.countMessages(ctx, job, deadline); err != nil {
		return err
	}
	for at := (hook.JobPosition{}); !job.Counted && time.Now().Before(deadline); {
		var count int64
		var next hook.JobPosition
		err := s.options.Store.View(ctx, func(tx *store.Tx) (err error) {
			count, next, err = tx.CountJob(job, at)
			return err
		})
		if err != nil {
			return err
		}
		at, job.Matched, job.Counted = next, job.Matched+count, next.OrgID == 0
	}
	return nil
}

// Get returns one of the org's jobs, or any for an operator who named no org.
func (s *Jobs) Get(ctx context.Context, caller *Caller, id int64) (*hook.Job, error) {
	if err := caller.Require(auth.ReadWebhooks); err != nil {
		return nil, err
	}
	job, err := store.Read(ctx, s.options.Store, func(tx *store.Tx) (*hook.Job, error) { return tx.Job(caller.orgOrAll(), id) })
	if err != nil {
		return nil, err
	}
	caller.redactActor(&job.By)
	return job, nil
}

// List returns jobs, newest first: all for an operator who named no org.
func (s *Jobs) List(ctx context.Context, caller *Caller, beforeID int64, limit int) (page hook.Page[hook.Job], _ error) {
	if err := caller.Require(auth.ReadWebhooks); err != nil {
		return page, err
	}
	page, err := store.Read(ctx, s.options.Store, func(tx *store.Tx) (hook.Page[hook.Job], error) {
		return tx.Jobs(caller.orgOrAll(), beforeID, limit)
	})
	for _, job := range page.Items {
		caller.redactActor(&job.By)
	}
	return page, err
}

// Stop ends a job where it stands. What it has done stays done, and one that has ended is left as it is.
func (s *Jobs) Stop(ctx context.Context, caller *Caller, id int64) (*hook.Job, error) {
	return commit(ctx, s.options, caller, jobScope(caller), func(tx *change) (*hook.Job, error) {
		job, err := tx.LockJob(caller.orgOrAll(), id)
		if err != nil {
			return nil, err
		}
		caller.redactActor(&job.By) // SaveJob never writes the actor.
		if job.Status != hook.JobRunning {
			tx.skipAudit("the job has already ended")
			return job, nil
		}
		job.End(hook.JobStopped, tx.Now())
		tx.audit(job.OrgID, "job.stop", decimal(id), nil)
		return job, tx.SaveJob(job)
	})
}
