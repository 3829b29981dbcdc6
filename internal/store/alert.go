package store

import (
	"cmp"
	"context"
	"math"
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
		{mutable, "last_answer", &a.LastAnswer},
		{mutable, "pending", &a.Pending},
		{mutable, "exhausted", &a.Exhausted},
		{fixed, "created_at", asTime(&a.CreatedAt)},
		{mutable, "announce_at", asTime(&a.AnnounceAt)},
		{mutable, "announced", &a.Announced},
	}
})

// Alerts lists an org's alerts, or with [NoOrg] those of all, newest first. A beforeID of 0 is the start.
func (tx *Tx) Alerts(orgID, beforeID int64, limit int) (Page[hook.Alert], error) {
	clauses, input := "WHERE id < $1", args{cmp.Or(beforeID, math.MaxInt64), limit + 1}
	if orgID != NoOrg {
		clauses, input = clauses+" AND org_id = $3", append(input, orgID)
	}
	found, err := alerts.find(tx, clauses+" ORDER BY id DESC LIMIT $2", input...)
	return pageOf(found, limit), err
}

// alertAfter raises the alerts that an attempt has caused.
func (tx *Tx) alertAfter(attempt *hook.Attempt, wasReason hook.StopReason, queue *hook.Queue, exhausted bool) error {
	if attempt.Succeeded() {
		if !queue.Alerted || queue.Status != hook.Enabled {
			return nil
		}
		return tx.alertRecovery(queue)
	}
	answer := excerpt(attempt)
	if exhausted {
		if err := tx.alertExhaustion(queue, answer); err != nil {
			return err
		}
	}
	if queue.Reason == wasReason {
		return nil
	}
	return tx.alertStop(queue, answer)
}

func excerpt(attempt *hook.Attempt) string { return hook.Printable(string(attempt.ResponseBody), 200) }

// lastExhaustion returns an empty alert, announced long ago, where there is none.
func (tx *Tx) lastExhaustion(queue *hook.Queue) (*hook.Alert, error) {
	last, err := alerts.get(tx, "alert", "WHERE webhook_ref = $1 AND type = $2 ORDER BY id DESC LIMIT 1", queue.WebhookRef, string(hook.AlertExhausted))
	if hook.CodeOf(err) == hook.CodeNotFound {
		return &hook.Alert{Announced: true}, nil
	}
	return last, err
}

func (tx *Tx) alertExhaustion(queue *hook.Queue, answer string) error {
	last, err := tx.lastExhaustion(queue)
	if err != nil {
		return err
	}
	if last.Announced {
		return tx.raise(queue, hook.Alert{Type: hook.AlertExhausted, LastAnswer: answer, Exhausted: 1, AnnounceAt: hook.ExhaustionAnnounceAt(last.AnnounceAt, tx.now)})
	}
	if !queue.Alerted { // it recovered meanwhile, which is no longer true and has not been told
		if err := tx.exec("DELETE FROM alerts WHERE webhook_ref = $1 AND type = $2 AND id > $3", queue.WebhookRef, string(hook.AlertRecovered), last.ID); err != nil {
			return err
		}
	}
	queue.Alerted = true
	last.Exhausted++
	last.LastError, last.LastAnswer, last.Pending = queue.LastError, answer, queue.Pending
	return alerts.update(tx, last)
}

func (tx *Tx) alertStop(queue *hook.Queue, answer string) error {
	alertType, alerting := hook.StopAlert(queue.Reason)
	if !alerting {
		return nil
	}
	// What is still gathering goes out first, so that the admins' last word is the stop.
	if err := tx.exec("UPDATE alerts SET announce_at = $2 WHERE webhook_ref = $1 AND NOT announced", queue.WebhookRef, micros(tx.now)); err != nil {
		return err
	}
	return tx.raise(queue, hook.Alert{Type: alertType, LastAnswer: answer, Exhausted: int64(queue.Exhaustions), AnnounceAt: tx.now})
}

func (tx *Tx) alertRecovery(queue *hook.Queue) error {
	last, err := tx.lastExhaustion(queue)
	if err != nil {
		return err
	}
	// The good news must not overtake the bad.
	return tx.raise(queue, hook.Alert{Type: hook.AlertRecovered, AnnounceAt: hook.Latest(tx.now, last.AnnounceAt)})
}

// raise stores an alert. The caller stores the queue.
func (tx *Tx) raise(queue *hook.Queue, alert hook.Alert) error {
	ids, err := tx.nextIDs(1)
	if err != nil {
		return err
	}
	if err := tx.query("SELECT id FROM webhooks WHERE ref = $1", args{queue.WebhookRef}, into(&alert.WebhookID)); err != nil {
		return err
	}
	alert.ID, alert.OrgID, alert.WebhookRef, alert.CreatedAt = ids[0], queue.OrgID, queue.WebhookRef, tx.now
	alert.LastError, alert.Pending = queue.LastError, queue.Pending
	queue.Alerted = alert.Type != hook.AlertRecovered
	return alerts.insert(tx, &alert)
}

// ForgetAlerts deletes one batch of the alerts from before horizon that nobody
// is still to be told of, and reports whether more may be left.
func (s *Store) ForgetAlerts(ctx context.Context, horizon time.Time) (more bool, err error) {
	var old []int64
	err = s.View(ctx, func(tx *Tx) error {
		return tx.query(`
			SELECT id FROM (SELECT id, announced, announce_at FROM alerts ORDER BY id LIMIT $2) oldest
			WHERE announced AND announce_at < $1 AND NOT EXISTS (SELECT 1 FROM notices WHERE alert_id = oldest.id)`,
			args{micros(horizon), sweepSize}, onto(&old))
	})
	if err != nil || len(old) == 0 {
		return false, err
	}
	return true, s.Update(ctx, NoOrg, func(tx *Tx) error { return tx.execEach("DELETE FROM alerts /*USING each*/ WHERE id = $1", each(old)) })
}
