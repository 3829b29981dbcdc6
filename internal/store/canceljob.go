package store

import (
	"maps"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// isCancellable is the condition that a delivery is yet to be sent, or that a recover would send it.
const isCancellable = `(status || '' = 'pending' OR redeliveries > 0
	OR status || '' <> 'succeeded' AND NOT dismissed AND NOT (SELECT erased FROM events WHERE ref = event_ref))`

// isCancelledFor returns the condition that a job has cancelled an event for a webhook. Both are given as SQL.
func isCancelledFor(eventRef, webhookRef string) string {
	return "EXISTS (SELECT 1 FROM cancelled_events marks WHERE marks.event_ref = " + eventRef +
		" AND marks.webhook_ref IN (0, " + webhookRef + "))"
}

// cancelForJob is [Tx.Cancel] that also takes exhausted and abandoned deliveries out of a recover's reach.
func (tx *Tx) cancelForJob(job *hook.Job, queue *hook.Queue, ids []int64) (int, error) {
	isListed, list := tx.among("id", "$2", ids)
	var cancelled []int64
	err := tx.query("UPDATE deliveries SET cancel_job_id = $3 WHERE webhook_ref = $1 AND "+isListed+" AND "+isCancellable+" RETURNING id",
		args{queue.WebhookRef, list, job.ID}, onto(&cancelled))
	if err != nil || len(cancelled) == 0 {
		return 0, err
	}
	if _, err := tx.Cancel(queue, cancelled); err != nil {
		return 0, err
	}
	err = tx.exec(`UPDATE deliveries SET status = 'cancelled', dismissed = TRUE, changed_at = $3, exhausted_at = 0
		WHERE webhook_ref = $1 AND `+isListed+" AND cancel_job_id = $4 AND status || '' <> 'succeeded' AND NOT dismissed",
		queue.WebhookRef, list, micros(tx.now), job.ID)
	return len(cancelled), err
}

// assignEvents gives each step of a cancel the events that it moves past, for [Tx.markCancelled].
func assignEvents(steps []JobStep, entries []feedEntry) {
	for i := range steps {
		for len(entries) > 0 && entries[0].position <= micros(steps[i].To.Through) {
			steps[i].eventRefs = append(steps[i].eventRefs, entries[0].ref)
			entries = entries[1:]
		}
	}
}

// markCancelled keeps a step's events from the webhooks that missed them, should someone recover those later.
func (tx *Tx) markCancelled(job *hook.Job, step *JobStep) error {
	if len(step.eventRefs) == 0 {
		return nil
	}
	var webhookRef int64
	if job.Filter.WebhookID != "" {
		err := tx.query("SELECT ref FROM webhooks WHERE org_id = $1 AND id = $2", args{job.OrgID, job.Filter.WebhookID}, into(&webhookRef))
		if err != nil || webhookRef == 0 {
			return err
		}
	}
	// Retention may have deleted an event since the step was planned, and nothing would ever delete its mark.
	isListed, list := tx.among("ref", "$1", step.eventRefs)
	return tx.exec("INSERT INTO cancelled_events SELECT ref, CAST($2 AS BIGINT), org_id FROM events WHERE "+isListed+" ON CONFLICT DO NOTHING",
		list, webhookRef)
}

// EnqueueMissed is [Tx.Enqueue] that leaves out the events that a job has cancelled for the webhook.
func (tx *Tx) EnqueueMissed(webhook *hook.Webhook, eventRefs []int64) (int, error) {
	isListed, list := tx.among("event_ref", "$1", eventRefs)
	var cancelled []int64
	err := tx.query("SELECT event_ref FROM cancelled_events WHERE "+isListed+" AND webhook_ref IN (0, $2)", args{list, webhook.Ref}, onto(&cancelled))
	if err != nil {
		return 0, err
	}
	wanted := slices.DeleteFunc(slices.Clone(eventRefs), func(ref int64) bool { return slices.Contains(cancelled, ref) })
	return tx.Enqueue(webhook, wanted)
}

// correctCancelJobs moves from done to skipped each delivery that a job cancelled while it was in flight, and that
// has now succeeded. Jobs are locked in order of id, since a job on all orgs is shared with other committers.
func (g *group) correctCancelJobs() error {
	var corrections []args
	for _, jobID := range slices.Sorted(maps.Keys(g.deliveredAfterCancel)) {
		corrections = append(corrections, args{jobID, g.deliveredAfterCancel[jobID]})
	}
	return g.tx.execEach("UPDATE jobs SET done = done - $2, skipped = skipped + $2 WHERE id = $1", corrections)
}

// replayForJob is [Tx.Replay] that leaves alone what someone cancelled, unless the job asks for it by its status.
func (tx *Tx) replayForJob(job *hook.Job, webhook *hook.Webhook, ids []int64) (int, error) {
	if job.Filter.Status != "" {
		return tx.Replay(webhook, ids, job.CreatedAt)
	}
	var wanted []int64
	err := tx.queryEach("SELECT id FROM deliveries WHERE id = $1 AND webhook_ref = $2 AND NOT dismissed", each(ids, webhook.Ref), onto(&wanted))
	if err != nil {
		return 0, err
	}
	return tx.Replay(webhook, wanted, job.CreatedAt)
}
