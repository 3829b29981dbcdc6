package store

import (
	"fmt"

	"github.com/arauto-webhooks/arauto/internal/format/intake"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// labelMessages is the migration step that gives the messages of format 2 their event ids and digests.
// It takes one page of them at a time.
func labelMessages(tx *Tx) (done float64, err error) {
	for _, table := range []string{postponedMessages.name, rejectedMessages.name} {
		places, err := tx.findMessages(table, "event_id IS NULL LIMIT $1", messagesInPage)
		if err != nil {
			return 0, fmt.Errorf("list %s: %w", table, err)
		}
		for _, place := range firstPage(places) {
			if err := tx.labelMessage(place); err != nil {
				return 0, fmt.Errorf("label message %d: %w", place.id, err)
			}
		}
		if len(places) > 0 {
			return 0, nil
		}
	}
	return 1, nil
}

func (tx *Tx) labelMessage(place messagePlace) error {
	kept, err := tx.readMessage(place)
	if err != nil {
		return err
	}
	var eventID string
	name := kept.message.DefaultOrg
	if parts := intake.Read(kept.message); len(parts) > 0 {
		eventID = parts[0].EventID()
		name = *parts[0].Event.Org
	}
	if place.table == postponedMessages.name {
		return tx.exec("UPDATE postponed_messages SET event_id = $2 WHERE id = $1", place.id, eventID)
	}

	// Format 2 gave a message its source's default org if the message's own was out of sight, as in SNS's envelope.
	// A retry would now publish it there, so such a message loses that org, and goes by the name that it has.
	if kept.message.DefaultOrg != "" && name != kept.message.DefaultOrg {
		named, err := tx.orgIDNamed(name)
		if err != nil {
			return err
		}
		byDefault, err := tx.orgIDNamed(kept.message.DefaultOrg)
		if err != nil {
			return err
		}
		if byDefault == kept.orgID || byDefault == NoOrg {
			kept.orgID = named
		}
	}
	digest := messageDigest(&hook.RejectedMessage{Source: kept.source, OrgID: kept.orgID, Message: kept.message})
	return tx.exec("UPDATE rejected_messages SET event_id = $2, org_id = $3, digest = $4 WHERE id = $1",
		place.id, eventID, kept.orgID, digest)
}
