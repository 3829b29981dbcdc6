package store

import (
	"cmp"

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

// dropAnswers removes all that a receiver answered to a delivery, since it may echo the event's data.
func (tx *Tx) dropAnswers(delivery *hook.Delivery) error {
	made, err := attempts.find(tx, "WHERE delivery_id = $1", delivery.ID)
	for i := 0; err == nil && i < len(made); i++ {
		err = tx.exec("UPDATE alerts SET last_answer = '' WHERE webhook_ref = $1 AND last_answer = $2", delivery.WebhookRef, made[i].Excerpt())
	}
	return cmp.Or(err,
		// Beside a status, the error is where a redirect leads, which is part of the answer.
		tx.exec("UPDATE attempts SET response_body = NULL, exchange = NULL, error = CASE WHEN status_code = 0 THEN error ELSE '' END WHERE delivery_id = $1", delivery.ID),
		tx.exec("UPDATE deliveries SET first_response_body = NULL, first_exchange = NULL WHERE webhook_ref = $1 AND id = $2", delivery.WebhookRef, delivery.ID))
}

// Expunged stands in the log for an answer that someone had removed.
const Expunged = "EXPUNGED"

// ExpungeAnswer removes the body and the headers of one attempt's answer.
func (tx *Tx) ExpungeAnswer(delivery *hook.Delivery, attempt hook.Attempt) error {
	excerpt := attempt.Excerpt()
	attempt.ResponseHeaders, tx.erased = nil, true
	exchange, err := exchangeColumn{&attempt}.Value()
	input := args{delivery.ID, attempt.Number, []byte(Expunged), exchange}
	return cmp.Or(err, tx.exec("UPDATE alerts SET last_answer = '' WHERE webhook_ref = $1 AND last_answer = $2", delivery.WebhookRef, excerpt),
		tx.exec("UPDATE attempts SET response_body = $3, exchange = $4 WHERE delivery_id = $1 AND number = $2", input...),
		tx.exec("UPDATE deliveries SET first_response_body = $3, first_exchange = $4 WHERE id = $1 AND webhook_ref = $5 AND first_status_code > 0 AND CAST($2 AS BIGINT) = 1",
			append(input, delivery.WebhookRef)...))
}
