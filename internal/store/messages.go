package store

import (
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// A page of kept messages ends at whichever of these limits comes first.
const (
	messagesInPage   = 200
	messagePageBytes = 4 << 20
)

// messagePlace says where a kept message is: one that was postponed or rejected.
// The two tables draw their ids from the same numbers as events and jobs do.
type messagePlace struct {
	table string
	id    int64
	size  int
}

// keptMessage is what postponed and rejected messages have in common.
type keptMessage struct {
	messagePlace
	source  string
	orgID   int64
	keptAt  time.Time
	message hook.SourceMessage
}

// findMessages returns the places of the messages that the SQL after WHERE selects, without reading their bodies.
func (tx *Tx) findMessages(table, clauses string, input ...any) (places []messagePlace, err error) {
	err = tx.query("SELECT id, "+messageBytes+" FROM "+table+" WHERE "+clauses, input, func(rows cursor) error {
		place := messagePlace{table: table}
		err := rows.Scan(&place.id, &place.size)
		places = append(places, place)
		return err
	})
	return places, err
}

// firstPage returns as many of the first places as one transaction should read, and at least one if there is any.
func firstPage(places []messagePlace) []messagePlace {
	bytes := 0
	for i, place := range places {
		if i == messagesInPage || bytes >= messagePageBytes {
			return places[:i]
		}
		bytes += place.size
	}
	return places
}

// readMessage returns a NotFound error if the message has gone.
func (tx *Tx) readMessage(place messagePlace) (*keptMessage, error) {
	timeColumn := "rejected_at"
	if place.table == postponedMessages.name {
		timeColumn = "postponed_at"
	}
	var kept *keptMessage
	query := "SELECT source, org_id, " + timeColumn + ", message_id, default_org, headers, body FROM " + place.table
	err := tx.query(query+" WHERE id = $1", args{place.id}, func(rows cursor) error {
		kept = &keptMessage{messagePlace: place}
		message := &kept.message
		return rows.Scan(&kept.source, &kept.orgID, asTime(&kept.keptAt),
			&message.ID, &message.DefaultOrg, asJSONMap(&message.Header), &message.Body)
	})
	if err != nil {
		return nil, err
	}
	if kept == nil {
		return nil, hook.NotFound("message")
	}
	return kept, nil
}

// orgIDNamed returns [NoOrg] if the name is unreadable or ambiguous, or no org has it.
func (tx *Tx) orgIDNamed(name hook.OrgName) (int64, error) {
	org, err := tx.OrgNamed(name)
	if err != nil {
		return NoOrg, tx.failure // which is set only if a statement failed
	}
	return org.ID, nil
}
