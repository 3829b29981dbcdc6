package store

import (
	"fmt"
	"maps"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// FilterFailures are the failures of webhooks' filters that one transaction reports, by webhook ref.
// Each is the alert that would be raised if the webhook had none that is still gathering.
type FilterFailures map[int64]*hook.Alert

// Add counts an event on which a webhook's filter failed. The cause must not quote the event.
func (f FilterFailures) Add(orgID, webhookRef int64, webhookID, cause string) {
	alert := f[webhookRef]
	if alert == nil {
		alert = &hook.Alert{Type: hook.AlertFilterFailed, OrgID: orgID, WebhookRef: webhookRef, WebhookID: webhookID}
		f[webhookRef] = alert
	}
	alert.FailedEvents++
	alert.LastError = cause
}

// RaiseFilterAlerts adds the failures to each webhook's alert that is yet to be announced, or else to a new alert.
// The committer calls it while other orgs wait, so it reads and writes all the alerts together.
func (tx *Tx) RaiseFilterAlerts(failures FilterFailures) error {
	if len(failures) == 0 {
		return nil
	}
	refs := slices.Sorted(maps.Keys(failures))
	latest, err := alerts.findEach(tx, "WHERE webhook_ref = $1 AND type = $2 ORDER BY id DESC LIMIT 1",
		each(refs, string(hook.AlertFilterFailed)))
	if err != nil {
		return fmt.Errorf("read filter alerts: %w", err)
	}
	latestByRef := map[int64]hook.Alert{}
	for _, alert := range latest {
		latestByRef[alert.WebhookRef] = *alert
	}

	var added, changed []*hook.Alert
	for _, ref := range refs {
		alert := *failures[ref]
		last, hasLast := latestByRef[ref]
		if hasLast && !last.Announced {
			last.FailedEvents += alert.FailedEvents
			last.LastError = alert.LastError
			changed = append(changed, &last)
			continue
		}
		alert.CreatedAt = tx.now
		alert.AnnounceAt = hook.GatherUntil(tx.now, last.AnnounceAt)
		added = append(added, &alert)
	}

	ids, err := tx.nextIDs(len(added))
	if err != nil {
		return fmt.Errorf("number filter alerts: %w", err)
	}
	for i, alert := range added {
		alert.ID = ids[i]
	}
	if err := alerts.insert(tx, added...); err != nil {
		return fmt.Errorf("add filter alerts: %w", err)
	}
	return alerts.update(tx, changed...)
}
