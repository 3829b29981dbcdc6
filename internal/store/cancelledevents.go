package store

import (
	"math"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// A webhook that missed an event has no delivery that could be cancelled. So a cancel job marks the event itself,
// in cancelled_events, for one webhook or for all of them.

// AllWebhooks is the webhook ref of a mark that covers every webhook of the org.
const AllWebhooks int64 = 0

// isCancelledFor returns the condition that a job has cancelled an event for a webhook. Both are given as SQL.
func isCancelledFor(eventRef, webhookRef string) string {
	return "EXISTS (SELECT 1 FROM cancelled_events marks WHERE marks.event_ref = " + eventRef +
		" AND marks.webhook_ref IN (0, " + webhookRef + "))"
}

// MarkCancelled marks the given events as cancelled for a webhook that missed them, so that a later recover skips
// them.
func (e Events) MarkCancelled(refs []int64, webhookRef int64) error {
	// Retention may have deleted an event since its ref was read, and nothing would ever delete its mark.
	isAmong, list := e.sql.Among("ref", "$1", refs)
	return e.sql.Exec("INSERT INTO cancelled_events SELECT ref, CAST($2 AS BIGINT), org_id, CAST($4 AS BIGINT)"+
		" FROM events WHERE "+isAmong+" AND org_id + 0 = $3 ON CONFLICT DO NOTHING",
		list, webhookRef, e.orgID, db.Micros(e.sql.Now()))
}

// UnmarkCancelled undoes [Events.MarkCancelled]. It leaves the marks that were set after the given count.
func (e Events) UnmarkCancelled(refs []int64, webhookRef int64, count hook.CountMark) error {
	isAmong, list := e.sql.Among("event_ref", "$1", refs)
	isChosen := isAmong + " AND org_id = $2 AND marked_at <= $3"
	input := db.Args{list, e.orgID, countedAt(count)}
	if webhookRef == AllWebhooks {
		return e.sql.Exec("DELETE FROM cancelled_events WHERE "+isChosen, input...)
	}

	// A mark for all webhooks becomes one for each of the others.
	input = append(input, webhookRef)
	err := e.sql.Exec(`
		INSERT INTO cancelled_events
		SELECT event_ref, webhooks.ref, webhooks.org_id, marked_at FROM cancelled_events CROSS JOIN webhooks
		WHERE `+isAmong+` AND webhook_ref = 0 AND marked_at <= $3 AND webhooks.org_id = $2 AND webhooks.ref + 0 <> $4
		ON CONFLICT DO NOTHING`, input...)
	if err != nil {
		return err
	}
	return e.sql.Exec("DELETE FROM cancelled_events WHERE "+isChosen+" AND webhook_ref IN (0, $4)", input...)
}

// countedAt returns the stored form of a count's time. If there was no count, the result is later than any time.
func countedAt(count hook.CountMark) int64 {
	if count.IsZero() {
		return math.MaxInt64
	}
	return db.Micros(count.At)
}

// Miss is an event that a webhook would have been sent, had it been enabled or had its filter not failed.
type Miss struct {
	EventRef   int64
	WebhookRef int64
	Reason     hook.SkipReason
	// IsCancelled says that a job has marked the event for this webhook.
	IsCancelled bool
	// WasCancelledAtCount says that the event already had that mark at the count that was passed to [Events.Misses].
	WasCancelledAtCount bool
}

// Misses returns the misses of the given events, in order of event. It omits a miss if the webhook has since been
// given a delivery of the event.
func (e Events) Misses(refs []int64, count hook.CountMark) ([]Miss, error) {
	misses, err := e.missesAtPublish(refs)
	if err != nil || len(misses) == 0 {
		return nil, err
	}
	webhookRefs, err := Webhooks(e).refs()
	if err != nil {
		return nil, err
	}
	delivered, err := e.deliveredPairs(refs)
	if err != nil {
		return nil, err
	}
	markedAt, err := e.markTimes(refs)
	if err != nil {
		return nil, err
	}

	misses = slices.DeleteFunc(misses, func(miss Miss) bool {
		return delivered[eventAndWebhook{miss.EventRef, miss.WebhookRef}] ||
			!slices.Contains(webhookRefs, miss.WebhookRef)
	})
	for i, miss := range misses {
		for _, webhookRef := range []int64{miss.WebhookRef, AllWebhooks} {
			at, isMarked := markedAt[eventAndWebhook{miss.EventRef, webhookRef}]
			if !isMarked {
				continue
			}
			misses[i].IsCancelled = true
			if at <= countedAt(count) {
				misses[i].WasCancelledAtCount = true
			}
		}
	}
	return misses, nil
}

func (e Events) missesAtPublish(refs []int64) ([]Miss, error) {
	var misses []Miss
	isAmong, list := e.sql.Among("ref", "$1", refs)
	// A routing of one byte has only the number of deliveries.
	query := "SELECT ref, routing FROM events WHERE " + isAmong + " AND NOT erased AND length(routing) > 1 ORDER BY ref"
	err := e.sql.Query(query, db.Args{list}, func(rows db.Rows) error {
		var eventRef int64
		var routing []byte
		if err := rows.Scan(&eventRef, &routing); err != nil {
			return err
		}
		_, reasons, err := decodeRouting(routing)
		if err != nil {
			return err
		}
		for webhookRef, reason := range reasons {
			if reason.IsMiss() {
				misses = append(misses, Miss{EventRef: eventRef, WebhookRef: webhookRef, Reason: reason})
			}
		}
		return nil
	})
	return misses, err
}

type eventAndWebhook struct{ eventRef, webhookRef int64 }

// markTimes returns the time, in microseconds, at which each cancellation mark of the given events was set.
func (e Events) markTimes(eventRefs []int64) (map[eventAndWebhook]int64, error) {
	times := map[eventAndWebhook]int64{}
	isAmong, list := e.sql.Among("event_ref", "$1", eventRefs)
	query := "SELECT event_ref, webhook_ref, marked_at FROM cancelled_events WHERE " + isAmong
	err := e.sql.Query(query, db.Args{list}, func(rows db.Rows) error {
		var pair eventAndWebhook
		var at int64
		err := rows.Scan(&pair.eventRef, &pair.webhookRef, &at)
		times[pair] = at
		return err
	})
	return times, err
}

// deliveredPairs returns the pairs of an event and a webhook that have a delivery, among the given events.
func (e Events) deliveredPairs(eventRefs []int64) (map[eventAndWebhook]bool, error) {
	pairs := map[eventAndWebhook]bool{}
	isAmong, list := e.sql.Among("event_ref", "$1", eventRefs)
	query := "SELECT event_ref, webhook_ref FROM deliveries WHERE " + isAmong
	err := e.sql.Query(query, db.Args{list}, func(rows db.Rows) error {
		var pair eventAndWebhook
		err := rows.Scan(&pair.eventRef, &pair.webhookRef)
		pairs[pair] = true
		return err
	})
	return pairs, err
}
