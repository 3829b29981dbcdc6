package profile

import (
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Sample returns a delivery for examples, which is the same every time. Its webhook has the given secret.
func Sample(secret string) *Delivery {
	sentAt := time.Date(2026, time.October, 5, 10, 0, 0, 0, time.UTC)
	return &Delivery{
		Event: &hook.Event{
			OrgID:      7,
			ID:         "evt_0199b3a1c0007abc8def0123456789ab",
			Type:       "order.paid",
			APIVersion: "1.0.0",
			CreatedAt:  sentAt,
			Object:     hook.Object{Type: "order", ID: "1042"},
			Data:       []byte(`{"id":"1042","total":59.90}`),
		},
		Webhook: &hook.Webhook{
			ID:            "whk_0199b3a1c0007abc8def0123456789cd",
			OrgExternalID: "acme",
			Payload:       hook.Full,
			Secrets:       hook.Secrets{{Text: secret}},
		},
		DeliveryID: 731,
		Sequence:   12,
		Attempt:    1,
		SentAt:     sentAt,
	}
}
