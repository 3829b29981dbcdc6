package store

import (
	"math"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// JobTarget is one thing that a cancel, a replay or an erasure acts on.
type JobTarget struct {
	EventRef int64
	// WebhookRef is 0 for an erasure, which acts on the whole event.
	WebhookRef int64
	// DeliveryID is 0 for an erasure, and for an event that the webhook missed.
	DeliveryID int64
	// Weight estimates the number of rows that processing the target writes.
	Weight int
}

// Targets returns the job's targets among the given events, in order of event. The targets of an erasure are events.
// The targets of any other job are deliveries.
func (j Jobs) Targets(job *hook.Job, eventRefs []int64, limit int) ([]JobTarget, error) {
	var columns string
	switch job.Action {
	case hook.CancelJob:
		columns = "event_ref, webhook_ref, id, 1"
	case hook.ReplayJob:
		columns = "event_ref, webhook_ref, id, 3"
	default:
		columns = `ref, 0, 0, 4 + length(stored_data) / 4096
			+ (SELECT CAST(COALESCE(SUM(8 + attempts), 0) AS BIGINT) FROM deliveries WHERE event_ref = ref)`
	}
	clauses, input := j.matching(job, eventRefs)

	var targets []JobTarget
	err := j.sql.Query("SELECT "+columns+clauses+" ORDER BY 1 LIMIT $7", append(input, limit), func(rows db.Rows) error {
		var target JobTarget
		err := rows.Scan(&target.EventRef, &target.WebhookRef, &target.DeliveryID, &target.Weight)
		targets = append(targets, target)
		return err
	})
	return targets, err
}

// CountTargets counts what [Jobs.Targets] would return with no limit.
func (j Jobs) CountTargets(job *hook.Job, eventRefs []int64) (int64, error) {
	clauses, input := j.matching(job, eventRefs)
	return db.QueryValue[int64](j.sql, "SELECT COUNT(*)"+clauses, input...)
}

// matching returns the FROM and WHERE clauses that select a job's targets among the given events, and the six
// parameters of those clauses.
func (j Jobs) matching(job *hook.Job, eventRefs []int64) (string, db.Args) {
	wasCounted, lastID, countedAt := countedDeliveries(job)
	// $2 is the filter's status and $4 its webhook. Either may be empty.
	passesFilter := wasCounted + " AND $2 IN ('', status) " +
		"AND webhook_ref + 0 IN (SELECT ref FROM webhooks WHERE org_id = $3 AND $4 IN ('', id))"
	source := "deliveries"
	refColumn := "event_ref"
	var condition string
	switch job.Action {
	case hook.CancelJob:
		condition = passesFilter + " AND " + isCancellable
	case hook.ReplayJob:
		condition = passesFilter + " AND status <> 'pending' AND ($2 <> '' OR " + isUncancelled + ")"
	default:
		source = "events"
		refColumn = "ref"
		condition = "(CAST($2 AS TEXT) || CAST($4 AS TEXT) = ''" +
			" OR EXISTS (SELECT 1 FROM deliveries WHERE event_ref = events.ref AND " + passesFilter + "))"
	}
	isAmong, refs := j.sql.Among(refColumn, "$1", eventRefs)
	clauses := " FROM " + source + " WHERE " + isAmong + " AND " + condition
	return clauses, db.Args{refs, string(job.Filter.Status), j.orgID, job.Filter.WebhookID, lastID, countedAt}
}

// countedDeliveries returns the condition that a delivery which matches a job also matched it at the job's mark.
// It also returns the values of the condition's parameters, $5 and $6. If the job has no mark, every delivery passes.
func countedDeliveries(job *hook.Job) (condition string, lastID, countedAt int64) {
	const (
		// The addition keeps the query planner from scanning a range of ids.
		existed          = "deliveries.id + 0 <= $5"
		notChangedSince  = existed + " AND changed_at <= $6"
		notRequeuedSince = existed + " AND COALESCE(requeued_at, 0) <= $6"
	)
	if job.Mark.IsZero() {
		return notChangedSince, math.MaxInt64, math.MaxInt64
	}

	status := job.Filter.Status
	switch {
	case job.Action == hook.EraseJob && status == "":
		// The delivery's state does not matter.
		return notChangedSince, job.Mark.LastID, math.MaxInt64
	case job.Action != hook.ReplayJob && (status == "" || status == hook.Pending):
		// Each failed attempt changes changed_at, but a delivery that is still failing was counted.
		return notRequeuedSince, job.Mark.LastID, db.Micros(job.Mark.At)
	default:
		return notChangedSince, job.Mark.LastID, db.Micros(job.Mark.At)
	}
}
