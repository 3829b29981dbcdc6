package store

import (
	"fmt"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// The error of an attempt may repeat a part of the event: in the Location of a redirect, in a broker's message, or in
// the cause of a failed transformation. The webhook's last error and its alerts have copies of that text.

// clearEchoedErrors removes such errors from the given attempts, and from the copies.
func (a Attempts) clearEchoedErrors(echoes []Echo) error {
	type webhookKey struct{ orgID, ref int64 }
	// replacements has the new text for each old text, by webhook.
	replacements := map[webhookKey]map[string]string{}
	var inputs []db.Args
	for _, echo := range echoes {
		if echo.storedError == "" {
			continue
		}
		inputs = append(inputs, db.Args{echo.attempt.DeliveryID, echo.attempt.Attempt})
		text, err := a.tx.decryptText(errorPlace(echo.orgID, echo.attempt), echo.storedError)
		if err != nil {
			return err
		}

		inCopies := hook.WithoutLocation(text)
		if !echo.hasResponse {
			inCopies = hook.ErasedError
		}
		if inCopies == text {
			continue
		}
		webhook := webhookKey{orgID: echo.orgID, ref: echo.webhookRef}
		if replacements[webhook] == nil {
			replacements[webhook] = map[string]string{}
		}
		replacements[webhook][text] = inCopies
	}

	for webhook, texts := range replacements {
		if err := a.tx.For(webhook.orgID).replaceInLastErrors(webhook.ref, texts); err != nil {
			return fmt.Errorf("clear a webhook's last errors: %w", err)
		}
	}
	return a.sql.ExecEach("UPDATE attempts SET error = '' WHERE delivery_id = $1 AND number = $2", inputs)
}

// replaceInLastErrors replaces texts in a webhook's last error, and in those of its alerts.
func (s Scope) replaceInLastErrors(webhookRef int64, replacements map[string]string) error {
	replace := func(lastError string) string {
		for old, replacement := range replacements {
			lastError = strings.ReplaceAll(lastError, old, replacement)
		}
		return lastError
	}

	alerts, err := s.Alerts().findEach("WHERE webhook_ref = $1 AND last_error <> ''", []db.Args{{webhookRef}})
	if err != nil {
		return err
	}
	var changed []*hook.Alert
	for _, alert := range alerts {
		cleared := replace(alert.LastError)
		if cleared != alert.LastError {
			alert.LastError = cleared
			changed = append(changed, alert)
		}
	}
	if err := s.Alerts().Save(changed...); err != nil {
		return err
	}

	queue, err := s.Queues().Get(webhookRef)
	if hook.CodeOf(err) == hook.CodeNotFound {
		return nil // The webhook has been deleted.
	}
	if err != nil {
		return err
	}
	lastError, err := s.tx.decryptText(lastErrorPlace(s.orgID, webhookRef), queue.LastError)
	if err != nil {
		return err
	}
	queue.LastError = replace(lastError)
	if queue.LastError == lastError {
		return nil
	}
	return s.Queues().Save(queue)
}
