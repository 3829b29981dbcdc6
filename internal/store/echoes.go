package store

import (
	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Echo is an attempt that may repeat an event's data, in its response or in the record of its request.
type Echo struct {
	orgID       int64
	webhookRef  int64
	attempt     hook.BatchMember
	hasResponse bool
	// storedError is the encrypted error. It is empty unless the error may repeat a part of the event.
	storedError string
	// holder is the attempt with which the response is stored. In a batch, that is the batch's first.
	holder hook.BatchMember
}

// Echoes finds the attempts at the given events that have not been cleared.
func (a Attempts) Echoes(eventRefs ...int64) ([]Echo, error) {
	// The condition on the error is [hook.Attempt.ErrorMayEcho] in SQL.
	const query = `
		SELECT deliveries.org_id, webhook_ref, id, number, exchange, status_code, fault, error FROM deliveries CROSS JOIN attempts
		WHERE event_ref = $1 AND delivery_id = id
			AND (response_body IS NOT NULL OR response_id IS NOT NULL OR exchange IS NOT NULL
				OR error <> '' AND (status_code <> 0 OR fault IN ('broker', 'transform')))
		UNION ALL
		SELECT org_id, webhook_ref, id, 1, first_exchange, 0, '', '' FROM deliveries
		WHERE event_ref = $1 AND (first_response_body IS NOT NULL OR first_exchange IS NOT NULL)`
	var echoes []Echo
	err := a.sql.QueryEach(query, db.Each(eventRefs), func(rows db.Rows) error {
		var echo Echo
		var attempt hook.Attempt
		var storedError string
		err := rows.Scan(&echo.orgID, &echo.webhookRef, &echo.attempt.DeliveryID, &attempt.Number,
			exchangeField{&attempt}, &attempt.StatusCode, &attempt.Fault, &storedError)
		if err != nil {
			return err
		}
		echo.hasResponse = attempt.StatusCode != 0
		if attempt.ErrorMayEcho() {
			echo.storedError = storedError
		}
		echo.attempt.Attempt = attempt.Number
		echo.holder = holderOf(echo.attempt.DeliveryID, &attempt)
		echoes = append(echoes, echo)
		return nil
	})
	return echoes, err
}

// ClearEchoes removes the responses of the given attempts, the record of their requests, and any error that may
// repeat a part of the event.
func (a Attempts) ClearEchoes(echoes []Echo) error {
	var cleared []replacement
	for _, echo := range echoes {
		cleared = append(cleared, replacement{webhookRef: echo.webhookRef, attempt: echo.attempt})
		if echo.holder != echo.attempt {
			cleared = append(cleared, replacement{webhookRef: echo.webhookRef, attempt: echo.holder})
		}
	}
	if err := a.replaceResponses(cleared...); err != nil {
		return err
	}
	return a.clearEchoedErrors(echoes)
}

// Expunged is the placeholder in the log for a response body that a user has removed.
const Expunged = "EXPUNGED"

// ExpungeResponse removes the body and the headers of one attempt's response.
func (a Attempts) ExpungeResponse(delivery *hook.Delivery, attempt hook.Attempt) error {
	holder := holderOf(delivery.ID, &attempt)
	response, err := a.tx.encryptResponse(outputPlace(delivery.OrgID, holder), nil, []byte(Expunged))
	if err != nil {
		return err
	}
	attempt.ResponseHeaders = nil
	return a.replaceResponses(replacement{
		webhookRef: delivery.WebhookRef,
		attempt:    holder,
		body:       response,
		exchange:   exchangeField{&attempt}.encode(),
	})
}

// replacement has the new response body and exchange of an attempt.
type replacement struct {
	webhookRef int64
	attempt    hook.BatchMember
	body       []byte
	exchange   []byte
}

func (a Attempts) replaceResponses(replacements ...replacement) error {
	var keys, rows, firstAttempts []db.Args
	for _, r := range replacements {
		keys = append(keys, db.Args{r.attempt.DeliveryID, r.attempt.Attempt})
		rows = append(rows, db.Args{r.attempt.DeliveryID, r.attempt.Attempt, r.body, r.exchange})
		if r.attempt.Attempt == 1 {
			firstAttempts = append(firstAttempts, db.Args{r.attempt.DeliveryID, r.webhookRef, r.body, r.exchange})
		}
	}
	a.tx.hasErased = true

	var bodyIDs []int64
	const selectBodyID = "SELECT COALESCE(response_id, 0) FROM attempts WHERE delivery_id = $1 AND number = $2"
	if err := a.sql.QueryEach(selectBodyID, keys, db.Onto(&bodyIDs)); err != nil {
		return err
	}
	err := a.sql.ExecEach(`UPDATE attempts SET response_body = $3, response_id = NULL, exchange = $4
		WHERE delivery_id = $1 AND number = $2`, rows)
	if err != nil {
		return err
	}
	err = a.sql.ExecEach(`UPDATE deliveries SET first_response_body = $3, first_exchange = $4
		WHERE id = $1 AND webhook_ref = $2 AND first_status_code > 0`, firstAttempts)
	if err != nil {
		return err
	}
	return a.releaseBodies(bodyIDs)
}
