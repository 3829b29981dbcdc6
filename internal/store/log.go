package store

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

type deliveryKey struct{ webhookRef, id int64 }

// Log lists deliveries. It goes through an index of deliveries, in order of id, or where
// one of events is likelier to be selective, through that, in order of acceptance.
func (tx *Tx) Log(query *hook.LogQuery) (log hook.PartialPage[hook.DeliveryLog], err error) {
	var keys []deliveryKey
	isRare := query.Status != "" && query.Status != hook.Succeeded
	if query.Events.IsZero() || isRare && query.Events.ID+query.Events.Object.ID == "" {
		keys, log.Next, err = tx.logByID(query, isRare)
	} else {
		keys, log.Next, err = tx.logByEvent(query)
	}
	if err != nil {
		return log, err
	}
	if log.Items, err = tx.findLogs(keys[:min(len(keys), query.Limit)]...); err == nil && len(keys) > len(log.Items) {
		log.Next = hook.PositionOf(log.Items[len(log.Items)-1])
	}
	log.HasMore = log.Next != hook.Position{}
	return log, err
}

// logByID returns more keys than the limit, or all that there are, or else those that it found and where it gave up.
func (tx *Tx) logByID(query *hook.LogQuery, isRare bool) (keys []deliveryKey, gaveUpAt hook.Position, err error) {
	type candidate struct {
		deliveryKey
		isSelected bool
	}
	webhookRefs := []int64{query.WebhookRef}
	if query.WebhookRef == 0 {
		webhookRefs = nil
		err = tx.query("SELECT ref FROM webhooks WHERE org_id = $1", args{query.OrgID}, onto(&webhookRefs))
	}
	// The ids wanted lie past $2, where the last look ended, and short of $3.
	inRange, past, end, direction := " AND webhook_ref = $1 AND id < $2 AND id > $3 ORDER BY id DESC LIMIT $4", orEnd(query.Past).ID, int64(0), -1
	if query.OldestFirst {
		inRange, past, end, direction = " AND webhook_ref = $1 AND id > $2 AND id < $3 ORDER BY id LIMIT $4", query.Past.ID, math.MaxInt64, 1
	}
	statement := "SELECT id, status, '', '', 0, NULL FROM deliveries_in_log WHERE CAST($5 AS TEXT) IS NOT NULL" + inRange
	if isRare {
		statement = `SELECT page.id, status, type, object_type, ` + acceptanceTime + `, extras FROM (
			SELECT id, status, event_ref FROM deliveries WHERE status = $5 AND ` + isUnsettled + inRange + `) page
			CROSS JOIN events WHERE ref = event_ref`
	}
	for examined, count := 0, query.Limit+1; err == nil && examined < mostExamined; examined, count = examined+count, mostExamined/4 {
		var candidates []candidate
		for i, short := 0, end; err == nil && i < len(webhookRefs); i++ {
			err = tx.query(statement, args{webhookRefs[i], past, short, count, string(query.Status)}, func(rows cursor) error {
				var id int64
				var status hook.DeliveryStatus
				var event hook.Event
				err := rows.Scan(&id, &status, &event.Type, &event.Object.Type, asTime(&event.AcceptedAt), asExtras(&event.Extras))
				candidates = append(candidates, candidate{deliveryKey{webhookRefs[i], id}, cmp.Or(query.Status, status) == status && query.Events.Selects(&event)})
				return err
			})
			// Once there are enough, later webhooks matter only where they beat the last.
			if slices.SortFunc(candidates, func(a, b candidate) int { return direction * cmp.Compare(a.id, b.id) }); len(candidates) >= count {
				candidates, short = candidates[:count], candidates[count-1].id
			}
		}
		for _, found := range candidates {
			if past = found.id; found.isSelected {
				keys = append(keys, found.deliveryKey)
			}
		}
		if len(keys) > query.Limit || len(candidates) < count {
			return keys, hook.Position{}, err
		}
	}
	return keys, hook.Position{ID: past}, err
}

// logByEvent returns what logByID does.
func (tx *Tx) logByEvent(query *hook.LogQuery) (keys []deliveryKey, gaveUpAt hook.Position, _ error) {
	w, err := tx.newWalk(query.OrgID, query.Events, !query.OldestFirst)
	if err != nil {
		return nil, hook.Position{}, err
	}
	// The last page may have ended among an event's deliveries, so the walk starts with that event. No delivery's id lies past end.
	past, isPast, order, end := query.Past, "id + 0 > $5", "event_ref, id", int64(math.MaxInt64>>3)
	if query.OldestFirst {
		w.positions.after = max(w.positions.after, micros(past.At)-1)
	} else {
		past, isPast, order, end = orEnd(past), "id + 0 < $5", "event_ref DESC, id DESC", 1
		w.positions.before = min(w.positions.before, micros(past.At)+1)
	}
	for examined, count := 0, query.Limit+1; examined < mostExamined; examined, count = examined+count, mostExamined/4 {
		entries, more, err := w.next(tx, count)
		if err == nil && len(entries) > 0 {
			condition, refs := tx.among("event_ref", "$1", refsOf(entries))
			cursorRef := int64(0) // the event in whose deliveries the last page ended
			if entries[0].position == micros(past.At) {
				cursorRef = entries[0].ref
			}
			err = tx.query("SELECT webhook_ref, id FROM deliveries WHERE "+condition+` AND CAST($2 AS BIGINT) IN (0, webhook_ref + 0) AND $3 IN ('', status)
				AND (event_ref <> $4 OR `+isPast+`) AND EXISTS (SELECT 1 FROM queues WHERE queues.webhook_ref = deliveries.webhook_ref)
				ORDER BY `+order+` LIMIT $6`,
				args{refs, query.WebhookRef, string(query.Status), cursorRef, past.ID, query.Limit + 1 - len(keys)}, func(rows cursor) error {
					var found deliveryKey
					err := rows.Scan(&found.webhookRef, &found.id)
					keys = append(keys, found)
					return err
				})
		}
		if err != nil || !more || len(keys) > query.Limit {
			return keys, hook.Position{}, err
		}
	}
	return keys, hook.Position{At: w.position().At, ID: end}, nil
}

// Delivery returns one of a webhook's deliveries.
func (tx *Tx) Delivery(webhook *hook.Webhook, id int64) (*hook.DeliveryLog, error) {
	logs, err := tx.findLogs(deliveryKey{webhook.Ref, id})
	return first("delivery", logs, err)
}

var selectLog = "SELECT " + deliveries.list + `, COALESCE((SELECT id FROM webhooks WHERE ref = $2), ''), events.id, events.type, object_type, object_id, ` + acceptanceTime + `, accepted_at,
	first_started_at, COALESCE(first_duration_ns, 0), COALESCE(first_status_code, 0), first_response_body, first_exchange
	FROM deliveries JOIN events ON events.ref = event_ref
	WHERE deliveries.id = $1 AND webhook_ref = $2`

// findLogs stops after the delivery with which it has [hook.MaxPageAttempts] attempts.
func (tx *Tx) findLogs(keys ...deliveryKey) ([]*hook.DeliveryLog, error) {
	inputs := make([]args, len(keys))
	for i, wanted := range keys {
		inputs[i] = args{wanted.id, wanted.webhookRef}
	}
	var logs []*hook.DeliveryLog
	byID := map[int64]*hook.DeliveryLog{}
	var attempted []int64
	room := hook.MaxPageAttempts
	err := tx.queryEach(selectLog, inputs, func(rows cursor) error {
		if room <= 0 {
			return nil
		}
		log, first := new(hook.DeliveryLog), hook.Attempt{Number: 1}
		err := rows.Scan(append(deliveries.fields(&log.Delivery), &log.WebhookID, &log.EventID, &log.EventType, &log.Object.Type, &log.Object.ID, asTime(&log.AcceptedAt), asTime(&log.Position),
			asTime(&first.StartedAt), &first.Duration, &first.StatusCode, &first.ResponseBody, exchangeColumn{&first})...)
		if logs, byID[log.ID] = append(logs, log), log; first.Succeeded() {
			log.History = append(log.History, first)
		}
		if room -= log.Attempts; log.Attempts > len(log.History) {
			attempted = append(attempted, log.ID)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	history, err := attempts.findEach(tx, "WHERE delivery_id = $1 ORDER BY number", each(attempted))
	if err != nil {
		return nil, err
	}
	if err := tx.readResponses(history...); err != nil {
		return nil, err
	}
	for _, attempt := range history {
		log := byID[attempt.delivery.ID]
		log.History = append(log.History, attempt.Attempt)
	}
	return logs, tx.completeBatches(logs)
}

// DeliveryCounts counts a webhook's deliveries by how they stand.
type DeliveryCounts struct {
	// Of those that are pending, Untried have had no attempt.
	Succeeded, Exhausted, Cancelled, Untried, Retrying int64
}

// CountStanding adds the deliveries of the first events of a period, and returns the rest of the period, or nil.
func (tx *Tx) CountStanding(webhook *hook.Webhook, period hook.Period, total DeliveryCounts) (_ DeliveryCounts, rest *hook.Period, _ error) {
	w, err := tx.newWalk(webhook.OrgID, hook.EventFilter{Period: period}, false)
	if err != nil {
		return total, nil, err
	}
	entries, more, err := w.next(tx, mostExamined)
	if more {
		rest = &hook.Period{Since: period.Since, Until: period.Until, After: time.UnixMicro(w.positions.after)}
	}
	condition, refs := tx.among("event_ref", "$1", refsOf(entries))
	err = cmp.Or(err, tx.query("SELECT status, attempts > 0, COUNT(*) FROM deliveries WHERE "+condition+" AND webhook_ref + 0 = $2 GROUP BY 1, 2", args{refs, webhook.Ref},
		func(rows cursor) error {
			var status hook.DeliveryStatus
			var wasTried bool
			var count int64
			err := rows.Scan(&status, &wasTried, &count)
			pending := map[bool]*int64{false: &total.Untried, true: &total.Retrying}[wasTried]
			*cmp.Or(map[hook.DeliveryStatus]*int64{hook.Succeeded: &total.Succeeded, hook.Exhausted: &total.Exhausted, hook.Cancelled: &total.Cancelled}[status], pending) += count
			return err
		}))
	return total, rest, err
}
