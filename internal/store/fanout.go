package store

import (
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// DeliverySummary is how an event's delivery to one webhook stands.
type DeliverySummary struct {
	WebhookID      string
	DeliveryID     int64
	Status         hook.DeliveryStatus
	Attempts       int
	LastStatusCode int // 0 where no answer came
}

// Receivers returns, by event ref, the webhooks that each event was owed to, oldest first.
func (tx *Tx) Receivers(owed ...*hook.Event) (map[int64][]DeliverySummary, error) {
	inputs := make([]args, len(owed))
	for i, event := range owed {
		inputs[i] = args{event.Ref}
	}
	receivers := map[int64][]DeliverySummary{}
	err := tx.queryEach(`
		SELECT event_ref, webhooks.id, deliveries.id, status, deliveries.attempts,
			COALESCE((SELECT status_code FROM attempts WHERE delivery_id = deliveries.id AND number = deliveries.attempts), first_status_code, 0)
		FROM deliveries CROSS JOIN webhooks WHERE event_ref = $1 AND webhooks.ref = webhook_ref ORDER BY webhook_ref`,
		inputs, func(rows cursor) error {
			var eventRef int64
			var found DeliverySummary
			err := rows.Scan(&eventRef, &found.WebhookID, &found.DeliveryID, &found.Status, &found.Attempts, &found.LastStatusCode)
			found.LastStatusCode = (&hook.Attempt{StatusCode: found.LastStatusCode}).HTTPStatus()
			receivers[eventRef] = append(receivers[eventRef], found)
			return err
		})
	return receivers, err
}
