package store

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

var jobs = newTable("jobs", func(j *hook.Job) []column {
	return append([]column{
		{key, "id", &j.ID},
		{fixed, "org_id", &j.OrgID},
		{fixed, "action", &j.Action},
		{fixed, "event_id", &j.EventID},
		{fixed, "only_event_id", &j.Filter.ID},
		{fixed, "patterns", asLines(&j.Filter.Patterns)},
		{fixed, "object_type", &j.Filter.Object.Type},
		{fixed, "object_id", &j.Filter.Object.ID},
		{fixed, "channel", &j.Filter.Channel},
		{fixed, "since", asTime(&j.Filter.Period.Since)},
		{fixed, "until", asTime(&j.Filter.Period.Until)},
		{fixed, "webhook_id", &j.Filter.WebhookID},
		{fixed, "delivery_status", &j.Filter.Status},
		{mutable, "status", &j.Status},
		{mutable, "matched", &j.Matched},
		{mutable, "counted", &j.Counted},
		{mutable, "done", &j.Done},
		{mutable, "skipped", &j.Skipped},
		{mutable, "at_org_id", &j.Position.OrgID},
		{mutable, "through", asTime(&j.Position.Through)},
		{mutable, "at_message_id", &j.Position.MessageID},
		{mutable, "error", &j.Error},
		{fixed, "created_at", asTime(&j.CreatedAt)},
		{mutable, "ended_at", asTime(&j.EndedAt)},
	}, actorColumns(&j.By)...)
})

// CreateJob stores a running job, within the limit for its org.
func (tx *Tx) CreateJob(job *hook.Job) error {
	var running int
	if err := tx.query("SELECT COUNT(*) FROM jobs WHERE ended_at = 0 AND org_id + 0 = $1", args{job.OrgID}, into(&running)); err != nil {
		return err
	}
	if running >= hook.MaxRunningJobsPerOrg {
		return hook.Errorf(hook.CodeLimitExceeded, "%d jobs are running already, which is the limit; wait for one to end, or stop it", running)
	}
	ids, err := tx.nextIDs(1)
	if err != nil {
		return err
	}
	job.ID, job.Status, job.CreatedAt, tx.commit.JobStarted = ids[0], hook.JobRunning, tx.now, true
	return jobs.insert(tx, job)
}

// Job returns one of an org's jobs, or with [NoOrg] any.
func (tx *Tx) Job(orgID, id int64) (*hook.Job, error) {
	return jobs.get(tx, "job", "WHERE id = $1 AND CAST($2 AS BIGINT) IN (0, org_id)", id, orgID)
}

// LockJob is [Tx.Job] for a change. A job on all orgs is changed under any of their locks, so its row is locked too.
func (tx *Tx) LockJob(orgID, id int64) (*hook.Job, error) {
	if err := tx.exec("UPDATE jobs SET done = done WHERE id = $1 AND CAST($2 AS BIGINT) IN (0, org_id)", id, orgID); err != nil {
		return nil, err
	}
	return tx.Job(orgID, id)
}

// SaveJob stores a job's progress. A broadcast that has ended needs its event no more.
func (tx *Tx) SaveJob(job *hook.Job) error {
	if job.Action == hook.BroadcastJob && job.Status != hook.JobRunning {
		return cmp.Or(jobs.update(tx, job), tx.exec("DELETE FROM broadcasts WHERE job_id = $1", job.ID))
	}
	return jobs.update(tx, job)
}

// Jobs lists an org's jobs, or with [NoOrg] all, newest first. A beforeID of 0 is the start.
func (tx *Tx) Jobs(orgID, beforeID int64, limit int) (hook.Page[hook.Job], error) {
	clauses, input := "WHERE id < $1", args{cmp.Or(beforeID, math.MaxInt64), limit + 1}
	if orgID != NoOrg {
		clauses, input = clauses+" AND org_id = $3", append(input, orgID)
	}
	found, err := jobs.find(tx, clauses+" ORDER BY id DESC LIMIT $2", input...)
	return pageOf(found, limit), err
}

// NextJobs returns the oldest running job of each org. An org's jobs run one after another, so that a later one sees what an earlier did.
func (tx *Tx) NextJobs() ([]*hook.Job, error) {
	return jobs.find(tx, "WHERE id IN (SELECT MIN(id) FROM jobs WHERE ended_at = 0 GROUP BY org_id + 0)")
}

// ForgetJobs deletes one batch of the jobs that ended before horizon, and reports whether more may be left.
func (s *Store) ForgetJobs(ctx context.Context, horizon time.Time) (bool, error) {
	return s.forget(ctx, "jobs", "ended_at > 0 AND ended_at < $1", horizon)
}
