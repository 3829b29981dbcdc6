package store

import (
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Channel is a way of telling someone of an alert.
type Channel string

// The channels.
const (
	ByMail  Channel = "mail"
	ByEvent Channel = "event"
)

// Notice is an alert on its way to one recipient.
type Notice struct {
	AlertID   int64
	Channel   Channel
	Recipient string // a mail address; empty for an event
	Attempts  int

	// ClaimNotice fills these in. Webhook is nil if it has been deleted.
	Alert   *hook.Alert
	Org     *hook.Org
	Webhook *hook.Webhook

	orgID int64
	dueAt time.Time
}

var notices = newTable("notices", func(n *Notice) []column {
	return []column{
		{key, "alert_id", &n.AlertID},
		{key, "channel", &n.Channel},
		{key, "recipient", &n.Recipient},
		{fixed, "org_id", &n.orgID},
		{mutable, "attempts", &n.Attempts},
		{mutable, "due_at", asTime(&n.dueAt)},
	}
})

// Announce closes the next alert that is due, and queues the notices that address
// makes for it. It returns that alert, or nil if none is due.
func (s *Store) Announce(ctx context.Context, address func(*hook.Org) []*Notice) (announced *hook.Alert, err error) {
	for announced == nil && err == nil { // again if another node took the one found
		due, readErr := Read(ctx, s, func(tx *Tx) ([]*hook.Alert, error) {
			return alerts.find(tx, "WHERE NOT announced AND announce_at <= $1 ORDER BY announce_at, id LIMIT 1", micros(tx.now))
		})
		if readErr != nil || len(due) == 0 {
			return nil, readErr
		}
		err = s.Update(ctx, due[0].OrgID, func(tx *Tx) error {
			found, err := alerts.find(tx, "WHERE id = $1 AND NOT announced", due[0].ID)
			if err != nil || len(found) == 0 {
				return err
			}
			announced = found[0]
			return tx.announce(announced, address)
		})
	}
	return announced, err
}

func (tx *Tx) announce(alert *hook.Alert, address func(*hook.Org) []*Notice) error {
	org, err := tx.Org(alert.OrgID)
	if err != nil {
		return err
	}
	queued := address(org)
	for _, notice := range queued {
		notice.AlertID, notice.orgID, notice.dueAt = alert.ID, org.ID, hook.AtOnce
	}
	alert.Announced = true
	if err := alerts.update(tx, alert); err != nil {
		return err
	}
	return notices.insert(tx, queued...)
}

// ClaimNotice returns the next notice that is due on a channel, or nil. Nobody else
// gets it for the length of the lease; after that it is due again unless it was finished.
func (s *Store) ClaimNotice(ctx context.Context, channel Channel, lease time.Duration) (claimed *Notice, err error) {
	// A recipient's notices go in order, so that a retried "paused" cannot follow its "recovered".
	const isDue = `WHERE channel = $1 AND due_at <= $2 AND NOT EXISTS (
		SELECT 1 FROM notices earlier WHERE earlier.org_id = notices.org_id AND earlier.channel = notices.channel
			AND earlier.recipient = notices.recipient AND earlier.alert_id < notices.alert_id)`
	for claimed == nil && err == nil { // again if another node took the one found
		due, readErr := Read(ctx, s, func(tx *Tx) ([]*Notice, error) {
			return notices.find(tx, isDue+" ORDER BY due_at, alert_id LIMIT 1", string(channel), micros(tx.now))
		})
		if readErr != nil || len(due) == 0 {
			return nil, readErr
		}
		err = s.Update(ctx, due[0].orgID, func(tx *Tx) error {
			found, err := notices.find(tx, isDue+" AND alert_id = $3 AND recipient = $4", string(channel), micros(tx.now), due[0].AlertID, due[0].Recipient)
			if err != nil || len(found) == 0 {
				return err
			}
			claimed = found[0]
			return tx.claim(claimed, lease)
		})
	}
	return claimed, err
}

func (tx *Tx) claim(notice *Notice, lease time.Duration) (err error) {
	if notice.Alert, err = alerts.get(tx, "alert", "WHERE id = $1", notice.AlertID); err != nil {
		return err
	}
	if notice.Org, err = tx.Org(notice.orgID); err != nil {
		return err
	}
	if notice.Webhook, err = tx.webhookAt(notice.Alert.WebhookRef); err != nil && hook.CodeOf(err) != hook.CodeNotFound {
		return err
	}
	notice.Attempts++
	notice.dueAt = tx.now.Add(lease)
	return notices.update(tx, notice)
}

// RetryNotice makes a claimed notice due again after a pause.
func (s *Store) RetryNotice(ctx context.Context, notice *Notice, pause time.Duration) error {
	return s.Update(ctx, notice.orgID, func(tx *Tx) error {
		notice.dueAt = tx.now.Add(pause)
		return notices.update(tx, notice)
	})
}

// FinishNotice forgets a notice that was sent, or given up.
func (s *Store) FinishNotice(ctx context.Context, notice *Notice) error {
	return s.Update(ctx, notice.orgID, func(tx *Tx) error {
		return tx.exec("DELETE FROM notices WHERE alert_id = $1 AND channel = $2 AND recipient = $3", notice.AlertID, string(notice.Channel), notice.Recipient)
	})
}
