package store

import (
	"cmp"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// attemptRow is an attempt with its delivery as the attempt left it.
type attemptRow struct {
	hook.Attempt
	delivery hook.Delivery
	// responseID is 0 unless the response body is stored apart. response is that body, in a row that is to be written.
	responseID int64
	response   *responseBody
}

var attempts = newTable("attempts", func(a *attemptRow) []column {
	return []column{
		{key, "delivery_id", &a.delivery.ID},
		{key, "number", &a.Number},
		{fixed, "org_id", &a.delivery.OrgID},
		{fixed, "manual", &a.Manual},
		{fixed, "started_at", asTime(&a.StartedAt)},
		{fixed, "duration_ns", &a.Duration},
		{fixed, "status_code", &a.StatusCode},
		{fixed, "error", &a.Error},
		{fixed, "response_body", &a.ResponseBody},
		{fixed, "response_id", asOptional(&a.responseID)},
		{fixed, "exchange", exchangeColumn{&a.Attempt}},
	}
})

// firstSuccesses writes a first attempt that succeeded into its delivery's row, which saves a row and an index entry.
var firstSuccesses = newTable("deliveries", func(a *attemptRow) []column {
	return append(deliveryColumns(&a.delivery),
		column{mutable, "first_started_at", asTime(&a.StartedAt)},
		column{mutable, "first_duration_ns", &a.Duration},
		column{mutable, "first_status_code", &a.StatusCode},
		column{mutable, "first_response_body", &a.ResponseBody},
		column{mutable, "first_exchange", exchangeColumn{&a.Attempt}})
})

// saveAttempts stores attempts and their deliveries.
func (tx *Tx) saveAttempts(made []*attemptRow) error {
	var inline, others []*attemptRow
	var changed []*hook.Delivery
	for _, attempt := range made {
		if attempt.Number == 1 && attempt.Succeeded() && !attempt.Manual && attempt.responseID == 0 {
			inline = append(inline, attempt)
		} else {
			others, changed = append(others, attempt), append(changed, &attempt.delivery)
		}
	}
	return cmp.Or(firstSuccesses.update(tx, inline...), deliveries.update(tx, changed...), tx.saveResponses(others), attempts.insert(tx, others...))
}

// holder returns the attempt in whose row an attempt's answer is stored: itself, or the first of its batch.
func holder(deliveryID int64, attempt *hook.Attempt) hook.BatchMember {
	if attempt.Sent.Batch != nil {
		return attempt.Sent.Batch.First
	}
	return hook.BatchMember{DeliveryID: deliveryID, Attempt: attempt.Number}
}

// storedAttempt returns an attempt's response and exchange, from either table. They are empty if it is gone.
func (tx *Tx) storedAttempt(webhookRef int64, member hook.BatchMember) (*hook.Attempt, error) {
	found := new(attemptRow)
	err := tx.query(`
		SELECT started_at, status_code, response_body, response_id, exchange FROM attempts WHERE delivery_id = $1 AND number = $2
		UNION ALL
		SELECT first_started_at, first_status_code, first_response_body, NULL, first_exchange FROM deliveries
		WHERE id = $1 AND webhook_ref = $3 AND first_status_code > 0 AND CAST($2 AS BIGINT) = 1`,
		args{member.DeliveryID, member.Attempt, webhookRef},
		into(asTime(&found.StartedAt), &found.StatusCode, &found.ResponseBody, asOptional(&found.responseID), exchangeColumn{&found.Attempt}))
	if err != nil {
		return nil, err
	}
	return &found.Attempt, tx.readResponses(found)
}

// completeBatches gives each attempt in a batch what is stored with the batch's first.
func (tx *Tx) completeBatches(logs []*hook.DeliveryLog) (err error) {
	firsts := map[hook.BatchMember]*hook.Attempt{}
	for _, log := range logs {
		for i := range log.History {
			attempt := &log.History[i]
			batch := attempt.Sent.Batch
			if batch == nil || batch.Members != nil {
				continue
			}
			if firsts[batch.First] == nil {
				if firsts[batch.First], err = tx.storedAttempt(log.WebhookRef, batch.First); err != nil {
					return err
				}
			}
			first := firsts[batch.First]
			attempt.ResponseBody, attempt.ResponseHeaders, attempt.Sent.Batch = first.ResponseBody, first.ResponseHeaders, cmp.Or(first.Sent.Batch, batch)
		}
	}
	return nil
}

// Members returns the deliveries of a batch with their events, or nil if any is gone.
func (tx *Tx) Members(webhookRef int64, members []hook.BatchMember) ([]Task, error) {
	ids := make([]int64, len(members))
	for i, member := range members {
		ids[i] = member.DeliveryID
	}
	found, err := deliveries.findEach(tx, "WHERE id = $1 AND webhook_ref = $2", each(ids, webhookRef))
	if err != nil || len(found) < len(members) {
		return nil, err
	}
	backlog := new(QueuePage)
	if err := tx.fillTasks(backlog, found, Portion{Bytes: 2 * hook.MaxBatchBytes, WithLarge: true}); err != nil || backlog.More {
		return nil, err
	}
	return backlog.Tasks, nil
}
