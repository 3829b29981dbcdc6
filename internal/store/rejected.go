package store

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

func rejectedColumns(r *hook.RejectedMessage) []db.Column {
	return []db.Column{
		db.Key("id", &r.ID),
		db.Fixed("source", &r.Source),
		db.Fixed("message_id", &r.Message.ID),
		db.Fixed("org_id", &r.OrgID),
		db.Fixed("default_org", &r.Message.DefaultOrg),
		db.Fixed("reason", &r.Reason),
		db.Fixed("rejected_at", db.Time(&r.RejectedAt)),
		db.Fixed("size", &r.Size),
		db.Fixed("headers", db.JSONMap(&r.Message.Header)),
		db.Fixed("body", &r.Message.Body),
		db.Fixed("event_id", &r.EventID),
		db.Fixed("erased_for_org_id", &r.ErasedForOrgID),
	}
}

var rejectedTable = db.NewTable("rejected_messages", rejectedColumns)

// digestedMessage is a rejected message as it is inserted.
type digestedMessage struct {
	*hook.RejectedMessage
	digest []byte
}

var digestedTable = db.NewTable("rejected_messages", func(d *digestedMessage) []db.Column {
	message := cmp.Or(d.RejectedMessage, new(hook.RejectedMessage))
	return append(rejectedColumns(message), db.Fixed("digest", &d.digest))
})

// Reject stores the given messages as rejected, and skips any that are already stored. It needs the installation's
// lock.
func (m Messages) Reject(messages []*hook.RejectedMessage) error {
	ids, err := m.sql.NextIDs(len(messages))
	if err != nil {
		return err
	}
	digests := make([][]byte, len(messages))
	for i, message := range messages {
		digests[i] = message.Digest()
	}
	var keptDigests [][]byte
	err = m.sql.QueryEach("SELECT digest FROM rejected_messages WHERE digest = $1", db.Each(digests),
		db.Onto(&keptDigests))
	if err != nil {
		return fmt.Errorf("look for repeated messages: %w", err)
	}
	isKept := map[string]bool{}
	for _, digest := range keptDigests {
		isKept[string(digest)] = true
	}

	var rows []*digestedMessage
	for i, message := range messages {
		if isKept[string(digests[i])] {
			continue
		}
		isKept[string(digests[i])] = true
		message.ID = ids[i]
		message.RejectedAt = m.sql.Now()
		rows = append(rows, &digestedMessage{message, digests[i]})
	}
	return digestedTable.Insert(m.sql, rows...)
}

// Rejected returns a rejected message with all that is kept of its body.
func (m Messages) Rejected(id int64) (*hook.RejectedMessage, error) {
	return rejectedTable.Get(m.sql, "rejected message", "WHERE id = $1 AND "+inScope("$2", "org_id"), id, m.orgID)
}

// selectRejectedStarts reads only the start of each body.
var selectRejectedStarts = strings.Replace(rejectedTable.Select, "rejected_messages.body", "substr(body, 1, 4096)", 1)

// ListRejected returns a page of the rejected messages of a source, or of all for "", oldest first.
// Each has the start of its body.
func (m Messages) ListRejected(source string, afterID int64, limit int) (hook.Page[hook.RejectedMessage], error) {
	var found []*hook.RejectedMessage
	query := selectRejectedStarts + "WHERE id > $1 AND $2 IN ('', source) AND " + inScope("$4", "org_id") +
		" ORDER BY id LIMIT $3"
	err := m.sql.Query(query, db.Args{afterID, source, limit + 1, m.orgID}, rejectedTable.Onto(&found))
	return pageOf(found, limit), err
}

// DeleteRejected removes a rejected message for good.
func (m Messages) DeleteRejected(id int64) error {
	m.tx.hasErased = true
	statement := "DELETE FROM rejected_messages WHERE id = $1 AND " + inScope("$2", "org_id") + " RETURNING id"
	deleted, err := db.QueryList[int64](m.sql, statement, id, m.orgID)
	if err != nil {
		return err
	}
	if len(deleted) == 0 {
		return hook.NotFound("rejected message")
	}
	return nil
}

// ExpiredRejected finds a batch of the messages that were rejected before a time.
func (tx *Tx) ExpiredRejected(horizon time.Time) (Expired, error) {
	return findByID(tx.sql, rejectedTable.Name, "rejected_at < $1", db.Micros(horizon))
}
