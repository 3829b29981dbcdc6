package store

import (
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
	return e.sql.Exec("INSERT INTO cancelled_events SELECT ref, CAST($2 AS BIGINT), org_id FROM events WHERE "+isAmong+
		" AND org_id + 0 = $3 ON CONFLICT DO NOTHING", list, webhookRef, e.orgID)
}

// UnmarkCancelled undoes [Events.MarkCancelled].
func (e Events) UnmarkCancelled(refs []int64, webhookRef int64) error {
	isAmong, list := e.sql.Among("event_ref", "$1", refs)
	if webhookRef == AllWebhooks {
		return e.sql.Exec("DELETE FROM cancelled_events WHERE "+isAmong+" AND org_id = $2", list, e.orgID)
	}
	// A mark for all webhooks becomes one for each of the others.
	err := e.sql.Exec(`
		INSERT INTO cancelled_events
		SELECT event_ref, webhooks.ref, webhooks.org_id FROM cancelled_events CROSS JOIN webhooks
		WHERE `+isAmong+` AND webhook_ref = 0 AND webhooks.org_id = $3 AND webhooks.ref + 0 <> $2
		ON CONFLICT DO NOTHING`, list, webhookRef, e.orgID)
	if err != nil {
		return err
	}
	return e.sql.Exec("DELETE FROM cancelled_events WHERE "+isAmong+" AND webhook_ref IN (0, $2) AND org_id = $3",
		list, webhookRef, e.orgID)
}

// Miss is an event that a webhook would have been sent, had it been enabled or had its filter not failed.
type Miss struct {
	EventRef   int64
	WebhookRef int64
	Reason     hook.SkipReason
	// IsCancelled says that a job has marked the event for this webhook.
	IsCancelled bool
}

// Misses returns the misses of the given events, in order of event. It omits a miss if the webhook has since been
// given a delivery of the event.
func (e Events) Misses(refs []int64) ([]Miss, error) {
	misses, err := e.missesAtPublish(refs)
	if err != nil || len(misses) == 0 {
		return nil, err
	}
	webhookRefs, err := Webhooks(e).refs()
	if err != nil {
		return nil, err
	}
	delivered, err := e.pairsIn("deliveries", refs)
	if err != nil {
		return nil, err
	}
	cancelled, err := e.pairsIn("cancelled_events", refs)
	if err != nil {
		return nil, err
	}

	misses = slices.DeleteFunc(misses, func(miss Miss) bool {
		return delivered[eventAndWebhook{miss.EventRef, miss.WebhookRef}] ||
			!slices.Contains(webhookRefs, miss.WebhookRef)
	})
	for i, miss := range misses {
		misses[i].IsCancelled = cancelled[eventAndWebhook{miss.EventRef, miss.WebhookRef}] ||
			cancelled[eventAndWebhook{miss.EventRef, AllWebhooks}]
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

// pairsIn returns the pairs of an event and a webhook that a table has for the given events.
func (e Events) pairsIn(table string, eventRefs []int64) (map[eventAndWebhook]bool, error) {
	pairs := map[eventAndWebhook]bool{}
	isAmong, list := e.sql.Among("event_ref", "$1", eventRefs)
	query := "SELECT event_ref, webhook_ref FROM " + table + " WHERE " + isAmong
	err := e.sql.Query(query, db.Args{list}, func(rows db.Rows) error {
		var pair eventAndWebhook
		err := rows.Scan(&pair.eventRef, &pair.webhookRef)
		pairs[pair] = true
		return err
	})
	return pairs, err
}
