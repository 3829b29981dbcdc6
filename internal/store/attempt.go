package store

import (
	"cmp"
	"database/sql/driver"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// attemptRow is an attempt with its delivery as the attempt left it.
type attemptRow struct {
	hook.Attempt
	delivery hook.Delivery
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
		if attempt.Number == 1 && attempt.Succeeded() && !attempt.Manual {
			inline = append(inline, attempt)
		} else {
			others, changed = append(others, attempt), append(changed, &attempt.delivery)
		}
	}
	return cmp.Or(firstSuccesses.update(tx, inline...), deliveries.update(tx, changed...), attempts.insert(tx, others...))
}

// holder returns the attempt in whose row an attempt's answer is stored: itself, or the first of its batch.
func holder(deliveryID int64, attempt *hook.Attempt) hook.BatchMember {
	if attempt.Sent.Batch != nil {
		return attempt.Sent.Batch.First
	}
	return hook.BatchMember{DeliveryID: deliveryID, Attempt: attempt.Number}
}

// storedAttempt returns an attempt's answer and exchange, from either table. They are empty if it is gone.
func (tx *Tx) storedAttempt(webhookRef int64, member hook.BatchMember) (*hook.Attempt, error) {
	found := new(hook.Attempt)
	return found, tx.query(`
		SELECT started_at, status_code, response_body, exchange FROM attempts WHERE delivery_id = $1 AND number = $2
		UNION ALL
		SELECT first_started_at, first_status_code, first_response_body, first_exchange FROM deliveries
		WHERE id = $1 AND webhook_ref = $3 AND first_status_code > 0 AND CAST($2 AS BIGINT) = 1`,
		args{member.DeliveryID, member.Attempt, webhookRef}, into(asTime(&found.StartedAt), &found.StatusCode, &found.ResponseBody, exchangeColumn{found}))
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
	backlog := new(Backlog)
	if err := tx.fillTasks(backlog, found, Portion{Bytes: 2 * hook.MaxBatchBytes, WithLarge: true}); err != nil || backlog.More {
		return nil, err
	}
	return backlog.Tasks, nil
}

// dropAnswers removes all that a receiver answered to a delivery, alone or in a batch, since it may echo the event's data.
func (tx *Tx) dropAnswers(delivery *hook.Delivery) error {
	if delivery.Attempts == 0 {
		return nil
	}
	logs, err := tx.findLogs(deliveryKey{delivery.WebhookRef, delivery.ID})
	for _, log := range logs {
		for _, attempt := range log.History {
			if first := holder(delivery.ID, &attempt); first.DeliveryID != delivery.ID {
				err = cmp.Or(err, tx.replaceAnswer(delivery.WebhookRef, first, nil, []byte(nil)))
			}
		}
	}
	return cmp.Or(err,
		// Beside a status, the error is where a redirect leads, which is part of the answer.
		tx.exec("UPDATE attempts SET response_body = NULL, exchange = NULL, error = CASE WHEN status_code = 0 THEN error ELSE '' END WHERE delivery_id = $1", delivery.ID),
		tx.exec("UPDATE deliveries SET first_response_body = NULL, first_exchange = NULL WHERE webhook_ref = $1 AND id = $2", delivery.WebhookRef, delivery.ID))
}

func (tx *Tx) replaceAnswer(webhookRef int64, member hook.BatchMember, body []byte, exchange driver.Value) error {
	input := args{member.DeliveryID, member.Attempt, body, exchange}
	return cmp.Or(tx.exec("UPDATE attempts SET response_body = $3, exchange = $4 WHERE delivery_id = $1 AND number = $2", input...),
		tx.exec("UPDATE deliveries SET first_response_body = $3, first_exchange = $4 WHERE id = $1 AND webhook_ref = $5 AND first_status_code > 0 AND CAST($2 AS BIGINT) = 1",
			append(input, webhookRef)...))
}

// Expunged stands in the log for an answer that someone had removed.
const Expunged = "EXPUNGED"

// ExpungeAnswer removes the body and the headers of one attempt's answer.
func (tx *Tx) ExpungeAnswer(delivery *hook.Delivery, attempt hook.Attempt) error {
	attempt.ResponseHeaders, tx.erased = nil, true
	exchange, err := exchangeColumn{&attempt}.Value()
	return cmp.Or(err, tx.replaceAnswer(delivery.WebhookRef, holder(delivery.ID, &attempt), []byte(Expunged), exchange))
}
