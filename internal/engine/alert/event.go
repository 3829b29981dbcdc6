package alert

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/ingest"
	"github.com/arauto-webhooks/arauto/internal/format/locale"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Alert is an alert as programs see it: in the API, and as the data of an event in the alerts org.
type Alert struct {
	ID               int64          `json:"id"`
	Type             hook.AlertType `json:"type" enum:"webhook.paused,webhook.suspended,webhook.disabled,webhook.abandoned,webhook.recovered,deliveries.exhausted,filter.failed"`
	OrgID            int64          `json:"org_id"`
	WebhookID        string         `json:"webhook_id"`
	Message          string         `json:"message" doc:"What happened, in English."`
	LastError        string         `json:"last_error"`
	PendingCount     int64          `json:"pending_count" doc:"Deliveries that were waiting. For webhook.abandoned, these were cancelled."`
	ExhaustedCount   int64          `json:"exhausted_count" doc:"Deliveries that this alert gathered, or that were exhausted in a row before a stop."`
	FailedEventCount int64          `json:"failed_event_count" doc:"For filter.failed, the events that this alert gathered. None of them was sent."`
	CreatedAt        time.Time      `json:"created_at"`
}

// Describe returns an alert as programs see it.
func Describe(a *hook.Alert) Alert {
	return Alert{
		ID: a.ID, Type: a.Type, OrgID: a.OrgID, WebhookID: a.WebhookID, Message: locale.Text(hook.English, "alert."+string(a.Type)+".lead", a),
		LastError: a.LastError, PendingCount: a.Pending, ExhaustedCount: a.Exhausted, CreatedAt: a.CreatedAt,
		FailedEventCount: a.FailedEvents,
	}
}

func (a *Announcer) alertsOrg(ctx context.Context) (*hook.Org, error) {
	return store.Read(ctx, a.Store, func(tx *store.Tx) (*hook.Org, error) { return tx.OrgNamed(a.AlertsOrg) })
}

func (a *Announcer) publish(ctx context.Context, notice *store.Notice) error {
	org, err := a.alertsOrg(ctx)
	if err != nil {
		return fmt.Errorf("--alerts-org %s: %w", a.AlertsOrg, err)
	}
	alert := notice.Alert
	data, err := json.Marshal(Describe(alert))
	if err != nil {
		return err
	}
	// The id makes a second try, after a crash, a no-op.
	event := hook.Event{
		OrgID: org.ID, ID: fmt.Sprintf("alert_%d", alert.ID), Type: string(alert.Type), CreatedAt: alert.CreatedAt,
		Object: hook.Object{Type: "webhook", ID: alert.WebhookID}, Data: data,
	}
	if _, err = a.Ingester.Publish(ctx, ingest.Request{Events: []hook.Event{event}}); hook.CodeOf(err) == hook.CodeEventConflict {
		return fmt.Errorf("%w: %w", errHopeless, err)
	}
	return err
}
