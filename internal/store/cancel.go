package store

import (
	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Cancel cancels the given deliveries if they are pending, and marks them as dismissed by a user. For a delivery that
// has already ended, it drops any waiting redelivery. It returns the number of deliveries that it changed.
func (d Deliveries) Cancel(queue *hook.Queue, ids []int64, why hook.Cancellation) (int, error) {
	// Drop the redeliveries first. After cancelPending, the pending deliveries would count as ended too.
	dropped, err := d.dropRedeliveries(queue, ids)
	if err != nil {
		return 0, err
	}
	cancelled, err := d.cancelPending(queue, ids, why)
	if err != nil {
		return 0, err
	}
	if dropped+cancelled == 0 {
		return 0, nil
	}
	return dropped + cancelled, Queues(d).Save(queue)
}

func (d Deliveries) dropRedeliveries(queue *hook.Queue, ids []int64) (int, error) {
	if queue.Redeliveries == 0 {
		return 0, nil
	}
	isAmong, list := d.sql.Among("id", "$2", ids)
	clauses := " WHERE webhook_ref = $1 AND " + isAmong + " AND status <> 'pending' AND redeliveries > 0"
	counts, err := db.QueryList[int64](d.sql, "SELECT redeliveries FROM deliveries"+clauses, queue.WebhookRef, list)
	if err != nil {
		return 0, err
	}
	for _, count := range counts {
		queue.Redeliveries -= count
	}
	return len(counts), d.sql.Exec("UPDATE deliveries SET redeliveries = 0"+clauses, queue.WebhookRef, list)
}

func (d Deliveries) cancelPending(queue *hook.Queue, ids []int64, why hook.Cancellation) (int, error) {
	isAmong, list := d.sql.Among("id", "$2", ids)
	// The concatenation makes the query planner look up the ids, instead of scanning the index of pending deliveries.
	clauses := " WHERE webhook_ref = $1 AND " + isAmong + " AND status || '' = 'pending'"

	cancelled := 0
	lanes := LaneSet{}
	countByLane := "SELECT object_lane, COUNT(*), CAST(SUM(redeliveries) AS BIGINT) FROM deliveries" + clauses + " GROUP BY object_lane"
	err := d.sql.Query(countByLane, db.Args{queue.WebhookRef, list}, func(rows db.Rows) error {
		inLane := hook.Delivery{WebhookRef: queue.WebhookRef}
		var count int
		if err := rows.Scan(&inLane.ObjectLane, &count, &inLane.Redeliveries); err != nil {
			return err
		}
		lanes.Add(&inLane)
		cancelled += count
		queue.Redeliveries -= inLane.Redeliveries
		return nil
	})
	if err != nil || cancelled == 0 {
		return 0, err
	}
	queue.Pending -= int64(cancelled)

	err = d.sql.Exec(`UPDATE deliveries SET status = 'cancelled', dismissed = TRUE, changed_at = $3, cancellation = $4,
		next_attempt_at = 0, redeliveries = 0, object_lane = '', leads_lane = FALSE`+clauses,
		queue.WebhookRef, list, db.Micros(d.sql.Now()), db.JSON(&why, false))
	if err != nil {
		return 0, err
	}
	if _, err := d.MarkHeads(lanes); err != nil {
		return 0, err
	}
	return cancelled, nil
}

// isCancellable is the condition that a delivery is yet to be sent, or that a recover would send it.
const isCancellable = `(status || '' = 'pending' OR redeliveries > 0
	OR status || '' <> 'succeeded' AND NOT dismissed AND NOT (SELECT erased FROM events WHERE ref = event_ref))`

// CancelForJob is like [Deliveries.Cancel], but also dismisses exhausted and abandoned deliveries, so that a recover
// skips them. It stores the job's id in each delivery, so that the job's counts can be corrected if a request in
// flight succeeds.
func (d Deliveries) CancelForJob(jobID int64, queue *hook.Queue, ids []int64) (int, error) {
	isAmong, list := d.sql.Among("id", "$2", ids)
	cancelled, err := db.QueryList[int64](d.sql,
		"UPDATE deliveries SET cancel_job_id = $3 WHERE webhook_ref = $1 AND "+isAmong+" AND "+isCancellable+" RETURNING id",
		queue.WebhookRef, list, jobID)
	if err != nil || len(cancelled) == 0 {
		return 0, err
	}
	why := hook.Cancellation{Cause: hook.CancelledInJob, JobID: jobID}
	if _, err := d.Cancel(queue, cancelled, why); err != nil {
		return 0, err
	}
	err = d.sql.Exec(`UPDATE deliveries SET status = 'cancelled', dismissed = TRUE, changed_at = $3, exhausted_at = 0,
		cancellation = $5
		WHERE webhook_ref = $1 AND `+isAmong+" AND cancel_job_id = $4 AND status || '' <> 'succeeded' AND NOT dismissed",
		queue.WebhookRef, list, db.Micros(d.sql.Now()), jobID, db.JSON(&why, false))
	return len(cancelled), err
}

// Abandon cancels one batch of a queue's pending deliveries and all its redeliveries, and stores the queue.
// A recover can put these deliveries back.
func (d Deliveries) Abandon(queue *hook.Queue) error {
	// The newest go first, so that every lane still has its head if someone resumes halfway.
	clauses := "WHERE webhook_ref = $1 AND " + isPending + " ORDER BY status DESC, id DESC LIMIT $2"
	cancelled, err := deliveriesTable.Find(d.sql, clauses, queue.WebhookRef, BatchRows)
	if err != nil {
		return err
	}
	for _, delivery := range cancelled {
		delivery.Finish(hook.Cancelled, d.sql.Now())
	}
	if err := deliveriesTable.Update(d.sql, cancelled...); err != nil {
		return err
	}
	if err := d.recordCause(hook.CancelledAsAbandoned, cancelled...); err != nil {
		return err
	}
	queue.Pending -= int64(len(cancelled))
	if len(cancelled) < BatchRows {
		queue.Pending = 0
	}

	// Clear the redeliveries, because a waiting redelivery would stop retention from ever deleting its event.
	queue.Redeliveries = 0
	err = d.sql.Exec("UPDATE deliveries SET redeliveries = 0 WHERE webhook_ref = $1 AND redeliveries > 0", queue.WebhookRef)
	if err != nil {
		return err
	}
	return Queues(d).Save(queue)
}

// recordCause stores why the given deliveries were cancelled, where no person or job did it.
func (d Deliveries) recordCause(cause hook.CancelCause, deliveries ...*hook.Delivery) error {
	why := db.JSON(&hook.Cancellation{Cause: cause}, false)
	inputs := make([]db.Args, len(deliveries))
	for i, delivery := range deliveries {
		inputs[i] = db.Args{delivery.WebhookRef, delivery.ID, why}
	}
	return d.sql.ExecEach("UPDATE deliveries SET cancellation = $3 WHERE webhook_ref = $1 AND id = $2", inputs)
}

// Cancellation says who or what cancelled a delivery that is cancelled.
func (d Deliveries) Cancellation(delivery *hook.Delivery) (hook.Cancellation, error) {
	// Earlier releases stored only whether someone had asked for it.
	why := hook.Cancellation{Cause: hook.CancelledBeforeRecords}
	if delivery.Dismissed {
		why.Cause = hook.CancelledOnRequest
	}
	query := "SELECT cancellation FROM deliveries WHERE webhook_ref = $1 AND id = $2 AND " + inScope("$3", "org_id")
	err := d.sql.Query(query, db.Args{delivery.WebhookRef, delivery.ID, d.orgID}, db.Into(db.JSON(&why, false)))
	if err != nil {
		return hook.Cancellation{}, err
	}
	return why, nil
}
