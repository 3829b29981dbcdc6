package store

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// jobWindow is how many events a job looks at in one read.
const jobWindow = 1000

// JobStep is as much of a job as one short transaction does, all in one org.
type JobStep struct {
	// To is where the job then stands.
	To      hook.JobPosition
	targets []jobTarget
	// eventRefs are the events that a cancel also keeps from the webhooks that missed them.
	eventRefs []int64
}

// IsEmpty reports whether the step only moves the job on.
func (s *JobStep) IsEmpty() bool { return len(s.targets)+len(s.eventRefs) == 0 }

// jobTarget is a delivery, or for an erasure an event.
type jobTarget struct {
	deliveryKey
	eventRef int64
	// weight is the work that it takes, in rows.
	weight int
}

// jobWindowAt returns the next events that a job's filter selects, and the position after them. That is zero past the end.
func (tx *Tx) jobWindowAt(job *hook.Job, from hook.JobPosition) (entries []feedEntry, to hook.JobPosition, err error) {
	var orgID int64
	err = tx.query("SELECT org_id FROM org_counters WHERE org_id >= $1 AND org_id <= $2 AND live AND last_accepted_at > $3 ORDER BY org_id LIMIT 1",
		args{max(1, from.OrgID, job.OrgID), cmp.Or(job.OrgID, math.MaxInt64), spanOf(job.Filter.Period).after}, into(&orgID))
	if err != nil || orgID == 0 {
		return nil, to, err
	}
	w, err := tx.newWalk(orgID, job.Filter.EventFilter, false)
	if err != nil {
		return nil, to, err
	}
	if orgID == from.OrgID {
		w.positions.after = max(w.positions.after, micros(from.Through))
	}
	entries, more, err := w.next(tx, jobWindow)
	if job.ID != 0 { // a count comes before the job has an id
		entries = slices.DeleteFunc(entries, func(entry feedEntry) bool { return entry.ref > job.ID })
		more = more && w.lastRef < job.ID
	}
	if to = (hook.JobPosition{OrgID: orgID, Through: time.UnixMicro(w.positions.after).UTC()}); !more {
		to.Through = endOfOrg
	}
	return entries, to, err
}

// endOfOrg is the position past all of an org's events.
var endOfOrg = time.UnixMicro(1 << 60).UTC()

// resume returns the position to read from.
func resume(position hook.JobPosition) hook.JobPosition {
	if position.Through.Equal(endOfOrg) {
		return hook.JobPosition{OrgID: position.OrgID + 1}
	}
	return position
}

// matching returns the FROM and WHERE of what a job matches among some events, and their input.
func (tx *Tx) matching(job *hook.Job, orgID int64, entries []feedEntry) (string, args) {
	const isChosen = ` AND $2 IN ('', status) AND webhook_ref + 0 IN (SELECT ref FROM webhooks WHERE org_id = $3 AND $4 IN ('', id))`
	column, source, condition := "event_ref", "deliveries", isChosen+" AND "+isCancellable
	switch job.Action {
	case hook.ReplayJob:
		condition = isChosen + " AND status <> 'pending' AND (NOT dismissed OR $2 <> '')"
	case hook.EraseJob:
		column, source = "ref", "events"
		condition = " AND (CAST($2 AS TEXT) || CAST($4 AS TEXT) = '' OR EXISTS (SELECT 1 FROM deliveries WHERE event_ref = events.ref" + isChosen + "))"
	}
	among, refs := tx.among(column, "$1", refsOf(entries))
	return " FROM " + source + " WHERE " + among + condition, args{refs, string(job.Filter.Status), orgID, job.Filter.WebhookID}
}

// CountJob counts what a job matches in the window after a position. It returns the next position, which is zero past the end.
func (tx *Tx) CountJob(job *hook.Job, from hook.JobPosition) (count int64, to hook.JobPosition, err error) {
	entries, to, err := tx.jobWindowAt(job, resume(from))
	if err == nil && len(entries) > 0 {
		clauses, input := tx.matching(job, to.OrgID, entries)
		err = tx.query("SELECT COUNT(*)"+clauses, input, into(&count))
	}
	return count, to, err
}

// PlanJob returns the steps for the window after a position, and none past the end. It takes no lock, so each step checks its targets again.
func (tx *Tx) PlanJob(job *hook.Job, from hook.JobPosition) ([]JobStep, error) {
	entries, to, err := tx.jobWindowAt(job, resume(from))
	if err != nil || to.OrgID == 0 {
		return nil, err
	}
	targets, err := tx.jobTargets(job, to.OrgID, entries)
	if err != nil {
		return nil, err
	}
	steps := splitIntoSteps(targets, entries, to)
	if job.CancelsMissedEvents() {
		assignEvents(steps, entries)
	}
	return steps, nil
}

// splitIntoSteps divides a window's targets by their weight. The window ends at to.
func splitIntoSteps(targets []jobTarget, entries []feedEntry, to hook.JobPosition) (steps []JobStep) {
	// An event has a hundred deliveries at most, so a list that was cut short has several events. Its last is left for the next window.
	isCut := len(targets) > mostTargets
	var step JobStep
	for weight := 0; len(targets) > 0; targets = targets[1:] {
		target := targets[0]
		if isCut && target.eventRef == targets[len(targets)-1].eventRef {
			return append(steps, step)
		}
		if weight >= sweepSize && target.eventRef != step.targets[len(step.targets)-1].eventRef {
			steps, step, weight = append(steps, step), JobStep{}, 0
		}
		for entries[0].ref != target.eventRef {
			entries = entries[1:]
		}
		step.To = hook.JobPosition{OrgID: to.OrgID, Through: time.UnixMicro(entries[0].position).UTC()}
		step.targets, weight = append(step.targets, target), weight+target.weight
	}
	step.To = to
	return append(steps, step)
}

const mostTargets = 2 * jobWindow

func (tx *Tx) jobTargets(job *hook.Job, orgID int64, entries []feedEntry) (targets []jobTarget, _ error) {
	if len(entries) == 0 {
		return nil, nil
	}
	columns := map[hook.JobAction]string{
		hook.CancelJob: "event_ref, webhook_ref, id, 1",
		hook.ReplayJob: "event_ref, webhook_ref, id, 3",
		hook.EraseJob:  "ref, 0, 0, 4 + length(stored_data) / 4096 + (SELECT CAST(COALESCE(SUM(8 + attempts), 0) AS BIGINT) FROM deliveries WHERE event_ref = ref)",
	}[job.Action]
	clauses, input := tx.matching(job, orgID, entries)
	err := tx.query("SELECT "+columns+clauses+" ORDER BY 1 LIMIT $5", append(input, mostTargets+1), func(rows cursor) error {
		var target jobTarget
		err := rows.Scan(&target.eventRef, &target.webhookRef, &target.id, &target.weight)
		targets = append(targets, target)
		return err
	})
	return targets, err
}

// TakeStep acts on a step's targets, and moves the job past them. It needs the lock of the step's org.
func (tx *Tx) TakeStep(job *hook.Job, step *JobStep) error {
	done, byWebhook := 0, map[int64][]int64{}
	for _, target := range step.targets {
		byWebhook[target.webhookRef] = append(byWebhook[target.webhookRef], cmp.Or(target.id, target.eventRef))
	}
	for _, ref := range slices.Sorted(maps.Keys(byWebhook)) {
		count, err := tx.act(job, ref, byWebhook[ref])
		if done += count; err != nil && hook.CodeOf(err) != hook.CodeNotFound { // its webhook has been deleted
			return err
		}
	}
	if err := tx.markCancelled(job, step); err != nil {
		return err
	}
	job.Advance(step.To, done, len(step.targets)-done)
	return tx.SaveJob(job)
}

// act takes the ids of a webhook's deliveries, or for an erasure the refs of events.
func (tx *Tx) act(job *hook.Job, webhookRef int64, ids []int64) (done int, _ error) {
	switch job.Action {
	case hook.CancelJob:
		queue, err := queues.get(tx, "webhook", "WHERE webhook_ref = $1", webhookRef)
		if err != nil {
			return 0, err
		}
		return tx.cancelForJob(job, queue, ids)
	case hook.ReplayJob:
		webhook, err := tx.webhookAt(webhookRef)
		if err != nil {
			return 0, err
		}
		return tx.replayForJob(job, webhook, ids)
	case hook.EraseJob:
		found, err := eventHeads.findEach(tx, "WHERE ref = $1 AND NOT erased", each(ids))
		for i := 0; err == nil && i < len(found); i++ {
			err = tx.erase(found[i])
		}
		return len(found), err
	}
	return 0, broken(fmt.Errorf("this release knows no job that does %q", job.Action))
}
