package store

import (
	"context"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// echo is an attempt that may repeat an event's data, in its response or in the record of its request.
type echo struct {
	webhookRef int64
	attempt    hook.BatchMember
	// holder is the attempt with which the response is stored. In a batch, that is the batch's first.
	holder hook.BatchMember
}

// echoesOf finds the attempts at an event that have not been cleared.
func (tx *Tx) echoesOf(eventRef int64) (found []echo, _ error) {
	// Beside a status, the error says where a redirect leads, which is part of the response.
	err := tx.query(`
		SELECT webhook_ref, id, number, exchange FROM deliveries CROSS JOIN attempts
		WHERE event_ref = $1 AND delivery_id = id
			AND (response_body IS NOT NULL OR response_id IS NOT NULL OR exchange IS NOT NULL OR status_code <> 0 AND error <> '')
		UNION ALL
		SELECT webhook_ref, id, 1, first_exchange FROM deliveries
		WHERE event_ref = $1 AND (first_response_body IS NOT NULL OR first_exchange IS NOT NULL)`,
		args{eventRef}, func(rows cursor) error {
			var next echo
			var attempt hook.Attempt
			if err := rows.Scan(&next.webhookRef, &next.attempt.DeliveryID, &attempt.Number, exchangeColumn{&attempt}); err != nil {
				return err
			}
			next.attempt.Attempt = attempt.Number
			next.holder = holder(next.attempt.DeliveryID, &attempt)
			found = append(found, next)
			return nil
		})
	return found, err
}

// clearEchoes removes the responses of some attempts, and the record of their requests.
func (tx *Tx) clearEchoes(echoes []echo) error {
	var cleared []storedResponse
	var own []args
	for _, found := range echoes {
		own = append(own, args{found.attempt.DeliveryID, found.attempt.Attempt})
		cleared = append(cleared, storedResponse{webhookRef: found.webhookRef, attempt: found.attempt})
		if found.holder != found.attempt {
			cleared = append(cleared, storedResponse{webhookRef: found.webhookRef, attempt: found.holder})
		}
	}
	if err := tx.replaceResponses(cleared...); err != nil {
		return err
	}
	return tx.execEach("UPDATE attempts SET error = '' WHERE delivery_id = $1 AND number = $2 AND status_code <> 0 AND error <> ''", own)
}

// dropResponses removes whatever receivers responded to an event.
func (tx *Tx) dropResponses(eventRef int64) error {
	echoes, err := tx.echoesOf(eventRef)
	if err != nil {
		return err
	}
	return tx.clearEchoes(echoes)
}

// thinOut does most of [Tx.dropResponses] in short transactions, if an event has too many attempts for one.
// It comes before the event is erased or deleted, so a crash in between leaves nothing that looks done and is not.
func (s *Store) thinOut(ctx context.Context, orgID, eventRef int64) error {
	echoes, err := Read(ctx, s, func(tx *Tx) ([]echo, error) { return tx.echoesOf(eventRef) })
	if err != nil || len(echoes) <= sweepSize {
		return err
	}
	for some := range slices.Chunk(echoes, sweepSize) {
		if err := s.Update(ctx, orgID, func(tx *Tx) error { return tx.clearEchoes(some) }); err != nil {
			return err
		}
	}
	return nil
}

// PrepareErase keeps [Tx.Erase] short, however many attempts the event has had. An event that does not exist is no error.
func (s *Store) PrepareErase(ctx context.Context, orgID int64, name string) error {
	var eventRef int64
	err := s.View(ctx, func(tx *Tx) error {
		id, err := tx.eventID(orgID, name)
		if err != nil {
			return err
		}
		return tx.query("SELECT ref FROM events WHERE id = $1 AND org_id = $2", args{id, orgID}, into(&eventRef))
	})
	if err != nil || eventRef == 0 {
		return err
	}
	return s.thinOut(ctx, orgID, eventRef)
}

// PrepareStep is [Store.PrepareErase] for the events of a job's step.
func (s *Store) PrepareStep(ctx context.Context, job *hook.Job, step *JobStep) error {
	for _, target := range step.targets {
		if job.Action != hook.EraseJob || target.weight <= sweepSize {
			continue
		}
		if err := s.thinOut(ctx, step.To.OrgID, target.eventRef); err != nil {
			return err
		}
	}
	return nil
}

// storedResponse is what to store as an attempt's response body and exchange.
type storedResponse struct {
	webhookRef     int64
	attempt        hook.BatchMember
	body, exchange []byte
}

func (tx *Tx) replaceResponses(responses ...storedResponse) error {
	var keys, rows, firsts []args
	for _, response := range responses {
		key := args{response.attempt.DeliveryID, response.attempt.Attempt}
		keys = append(keys, key)
		rows = append(rows, args{key[0], key[1], response.body, response.exchange})
		if response.attempt.Attempt == 1 {
			firsts = append(firsts, args{key[0], response.webhookRef, response.body, response.exchange})
		}
	}
	tx.erased = true

	var released []int64
	err := tx.queryEach("SELECT COALESCE(response_id, 0) FROM attempts WHERE delivery_id = $1 AND number = $2", keys, onto(&released))
	if err != nil {
		return err
	}
	err = tx.execEach("UPDATE attempts SET response_body = $3, response_id = NULL, exchange = $4 WHERE delivery_id = $1 AND number = $2", rows)
	if err != nil {
		return err
	}
	err = tx.execEach("UPDATE deliveries SET first_response_body = $3, first_exchange = $4 WHERE id = $1 AND webhook_ref = $2 AND first_status_code > 0", firsts)
	if err != nil {
		return err
	}
	return tx.releaseResponses(released)
}

// Expunged stands in the log for a response that someone had removed.
const Expunged = "EXPUNGED"

// ExpungeAnswer removes the body and the headers of one attempt's response.
func (tx *Tx) ExpungeAnswer(delivery *hook.Delivery, attempt hook.Attempt) error {
	attempt.ResponseHeaders = nil
	exchange, err := exchangeColumn{&attempt}.Value()
	if err != nil {
		return err
	}
	return tx.replaceResponses(storedResponse{
		webhookRef: delivery.WebhookRef,
		attempt:    holder(delivery.ID, &attempt),
		body:       []byte(Expunged),
		exchange:   exchange.([]byte),
	})
}
