package store

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

var alerts = newTable("alerts", func(a *hook.Alert) []column {
	return []column{
		{key, "id", &a.ID},
		{fixed, "org_id", &a.OrgID},
		{fixed, "webhook_ref", &a.WebhookRef},
		{fixed, "webhook_id", &a.WebhookID},
		{fixed, "type", &a.Type},
		{mutable, "last_error", &a.LastError},
		{mutable, "pending", &a.Pending},
		{mutable, "exhausted", &a.Exhausted},
		{mutable, "failed_events", &a.FailedEvents},
		{fixed, "created_at", asTime(&a.CreatedAt)},
		{mutable, "announce_at", asTime(&a.AnnounceAt)},
		{mutable, "announced", &a.Announced},
	}
})

// Alerts lists an org's alerts, or with [NoOrg] those of all, newest first. A beforeID of 0 is the start.
func (tx *Tx) Alerts(orgID, beforeID int64, limit int) (hook.Page[hook.Alert], error) {
	clauses, input := "WHERE id < $1", args{cmp.Or(beforeID, math.MaxInt64), limit + 1}
	if orgID != NoOrg {
		clauses, input = clauses+" AND org_id = $3", append(input, orgID)
	}
	found, err := alerts.find(tx, clauses+" ORDER BY id DESC LIMIT $2", input...)
	return pageOf(found, limit), err
}

// LastAlert returns a webhook's newest alert of a type.
func (tx *Tx) LastAlert(webhookRef int64, alertType hook.AlertType) (*hook.Alert, error) {
	return alerts.get(tx, "alert", "WHERE webhook_ref = $1 AND type = $2 ORDER BY id DESC LIMIT 1", webhookRef, string(alertType))
}

// AddAlert stores an alert about the webhook at its WebhookRef, and fills in the ids.
func (tx *Tx) AddAlert(alert *hook.Alert) error {
	ids, err := tx.nextIDs(1)
	if err != nil {
		return err
	}
	alert.ID, alert.CreatedAt = ids[0], tx.now
	return cmp.Or(tx.query("SELECT org_id, id FROM webhooks WHERE ref = $1", args{alert.WebhookRef}, into(&alert.OrgID, &alert.WebhookID)), alerts.insert(tx, alert))
}

// SaveAlert stores changes to an alert.
func (tx *Tx) SaveAlert(alert *hook.Alert) error { return alerts.update(tx, alert) }

// DeleteAlertsAfter removes the alerts of a type that came after another about the same webhook.
func (tx *Tx) DeleteAlertsAfter(earlier *hook.Alert, alertType hook.AlertType) error {
	return tx.exec("DELETE FROM alerts WHERE webhook_ref = $1 AND type = $2 AND id > $3", earlier.WebhookRef, string(alertType), earlier.ID)
}

// HurryAlerts makes a webhook's alerts that are yet to be announced due now.
func (tx *Tx) HurryAlerts(webhookRef int64) error {
	return tx.exec("UPDATE alerts SET announce_at = $2 WHERE webhook_ref = $1 AND NOT announced", webhookRef, micros(tx.now))
}

// ForgetAlerts deletes one batch of the alerts from before horizon, and reports whether more may be left.
// An alert is kept while a notice of it waits on one of the channels that are in use. A notice on
// a channel that has been turned off would wait for ever, so that notice is deleted with its alert.
func (s *Store) ForgetAlerts(ctx context.Context, horizon time.Time, inUse []Channel) (more bool, err error) {
	var expired []int64
	err = s.View(ctx, func(tx *Tx) error {
		const query = `
			SELECT id FROM (SELECT id, announced, announce_at FROM alerts ORDER BY id LIMIT $2) oldest
			WHERE announced AND announce_at < $1 AND NOT EXISTS (
				SELECT 1 FROM notices WHERE alert_id = oldest.id AND (channel = $3 AND $4 OR channel = $5 AND $6))`
		input := args{
			micros(horizon), sweepSize,
			string(ByMail), slices.Contains(inUse, ByMail),
			string(ByEvent), slices.Contains(inUse, ByEvent),
		}
		return tx.query(query, input, onto(&expired))
	})
	if err != nil {
		return false, fmt.Errorf("find expired alerts: %w", err)
	}
	if len(expired) == 0 {
		return false, nil
	}
	return true, s.Update(ctx, NoOrg, func(tx *Tx) error {
		if err := tx.execEach("DELETE FROM notices WHERE alert_id = $1", each(expired)); err != nil {
			return err
		}
		return tx.execEach("DELETE FROM alerts WHERE id = $1", each(expired))
	})
}
