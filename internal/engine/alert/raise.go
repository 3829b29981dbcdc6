package alert

import (
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// AfterAttempt raises the alerts that an attempt has caused, in the transaction that records it. The caller stores the queue.
func AfterAttempt(tx *store.Tx, queue *hook.Queue, attempt *hook.Attempt, effect hook.Effect) error {
	if attempt.Succeeded() && queue.Alerted && queue.Status == hook.Enabled && queue.FailingSince.IsZero() {
		return afterRecovery(tx, queue)
	}
	if effect.Exhausted > 0 {
		if err := afterExhaustion(tx, queue, int64(effect.Exhausted)); err != nil {
			return err
		}
	}
	if effect.Stopped {
		return AfterStop(tx, queue)
	}
	return nil
}

var stopAlerts = map[hook.StopReason]hook.AlertType{
	hook.ConsecutiveFailures: hook.AlertPaused, hook.RecurringExhaustion: hook.AlertSuspended,
	hook.Gone: hook.AlertDisabled, hook.FailingTooLong: hook.AlertDisabled, hook.Abandoned: hook.AlertAbandoned,
}

// AfterStop raises the alert for a webhook that Arauto has just stopped. The caller stores the queue.
func AfterStop(tx *store.Tx, queue *hook.Queue) error {
	// What is still gathering goes out first, so that the admins' last word is the stop.
	if err := tx.HurryAlerts(queue.WebhookRef); err != nil {
		return err
	}
	return raise(tx, queue, hook.Alert{Type: stopAlerts[queue.Reason], Exhausted: int64(queue.Exhaustions), AnnounceAt: tx.Now()})
}

// afterExhaustion gathers exhausted deliveries into one alert: for a moment at first, and then for an hour since the last.
func afterExhaustion(tx *store.Tx, queue *hook.Queue, count int64) error {
	last, err := lastExhaustion(tx, queue)
	if err != nil {
		return err
	}
	if last.Announced {
		announceAt := hook.GatherUntil(tx.Now(), last.AnnounceAt)
		return raise(tx, queue, hook.Alert{Type: hook.AlertExhausted, Exhausted: count, AnnounceAt: announceAt})
	}
	if !queue.Alerted { // it recovered meanwhile, which is no longer true and has not been told
		if err := tx.DeleteAlertsAfter(last, hook.AlertRecovered); err != nil {
			return err
		}
	}
	queue.Alerted = true
	last.Exhausted += count
	last.LastError, last.Pending = queue.LastError, queue.Pending
	return tx.SaveAlert(last)
}

func afterRecovery(tx *store.Tx, queue *hook.Queue) error {
	last, err := lastExhaustion(tx, queue)
	if err != nil {
		return err
	}
	// The recovery must not be told before the trouble.
	return raise(tx, queue, hook.Alert{Type: hook.AlertRecovered, AnnounceAt: hook.Latest(tx.Now(), last.AnnounceAt)})
}

// lastExhaustion returns an empty alert, announced long ago, where there is none.
func lastExhaustion(tx *store.Tx, queue *hook.Queue) (*hook.Alert, error) {
	last, err := tx.LastAlert(queue.WebhookRef, hook.AlertExhausted)
	if hook.CodeOf(err) == hook.CodeNotFound {
		return &hook.Alert{Announced: true}, nil
	}
	return last, err
}

func raise(tx *store.Tx, queue *hook.Queue, alert hook.Alert) error {
	alert.WebhookRef, alert.LastError, alert.Pending = queue.WebhookRef, queue.LastError, queue.Pending
	queue.Alerted = alert.Type != hook.AlertRecovered
	return tx.AddAlert(&alert)
}
