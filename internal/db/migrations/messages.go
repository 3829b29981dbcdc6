package migrations

import (
	"fmt"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/format/intake"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// labelBytes is about how much of the messages one transaction reads.
const labelBytes = 4 << 20

// labelMessages gives the postponed and rejected messages of format 2 their event ids and digests, a few at a time.
func labelMessages(tx *db.Tx) (float64, error) {
	for _, table := range []string{"postponed_messages", "rejected_messages"} {
		ids, err := db.QueryList[int64](tx, "SELECT id FROM "+table+" WHERE event_id IS NULL LIMIT 200")
		if err != nil {
			return 0, fmt.Errorf("list %s: %w", table, err)
		}
		if len(ids) == 0 {
			continue
		}
		bytesRead := 0
		for _, id := range ids {
			size, err := labelMessage(tx, table, id)
			if err != nil {
				return 0, fmt.Errorf("label message %d: %w", id, err)
			}
			bytesRead += size
			if bytesRead >= labelBytes {
				break
			}
		}
		return 0, nil
	}
	return 1, nil
}

// labelMessage stores the event id of one message, and also the digest if the message was rejected. It returns the
// size of the message.
func labelMessage(tx *db.Tx, table string, id int64) (int, error) {
	var kept hook.RejectedMessage
	message := &kept.Message
	err := tx.Query("SELECT source, org_id, message_id, default_org, headers, body FROM "+table+" WHERE id = $1",
		db.Args{id},
		db.Into(&kept.Source, &kept.OrgID, &message.ID, &message.DefaultOrg, db.JSONMap(&message.Header), &message.Body))
	if err != nil {
		return 0, err
	}

	eventID := ""
	orgName := message.DefaultOrg
	if parts := intake.Read(*message); len(parts) > 0 {
		eventID = parts[0].EventID()
		orgName = *parts[0].Event.Org
	}
	if table == "postponed_messages" {
		return message.Size(), tx.Exec("UPDATE postponed_messages SET event_id = $2 WHERE id = $1", id, eventID)
	}

	if err := correctOrg(tx, &kept, orgName); err != nil {
		return 0, err
	}
	return message.Size(), tx.Exec("UPDATE rejected_messages SET event_id = $2, org_id = $3, digest = $4 WHERE id = $1",
		id, eventID, kept.OrgID, kept.Digest())
}

// correctOrg fixes the org of a rejected message. Format 2 used the source's default org when it could not read the
// org from the message, for example inside an SNS envelope. A retry would publish such a message in the wrong org.
func correctOrg(tx *db.Tx, rejected *hook.RejectedMessage, ownName hook.OrgName) error {
	defaultName := rejected.Message.DefaultOrg
	if defaultName == "" || ownName == defaultName {
		return nil
	}
	defaultID, err := orgIDNamed(tx, defaultName)
	if err != nil {
		return err
	}
	if defaultID != rejected.OrgID && defaultID != 0 {
		return nil
	}
	rejected.OrgID, err = orgIDNamed(tx, ownName)
	return err
}

// orgIDNamed returns the id of the org with the given name. It returns 0 if the name is invalid or ambiguous, or if
// no org has the name.
func orgIDNamed(tx *db.Tx, name hook.OrgName) (int64, error) {
	if name.Check("") != nil {
		return 0, nil //nolint:nilerr // An unreadable name is no fault of the migration.
	}
	id, externalIDs := name.Candidates()
	var candidates []*hook.Org
	collect := func(rows db.Rows) error {
		org := new(hook.Org)
		candidates = append(candidates, org)
		return rows.Scan(&org.ID, &org.ExternalID)
	}
	if err := tx.Query("SELECT id, external_id FROM orgs WHERE id = $1", db.Args{id}, collect); err != nil {
		return 0, err
	}
	err := tx.QueryEach("SELECT id, external_id FROM orgs WHERE external_id = $1 AND external_id <> ''",
		db.Each(externalIDs), collect)
	if err != nil {
		return 0, err
	}
	org, err := name.Choose(candidates)
	if err != nil {
		return 0, nil //nolint:nilerr // The message then belongs to no org.
	}
	return org.ID, nil
}
