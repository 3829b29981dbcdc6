package store

import (
	"context"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

var rejectedMessages = newTable("rejected_messages", func(r *hook.RejectedMessage) []column {
	return []column{
		{key, "id", &r.ID},
		{fixed, "source", &r.Source},
		{fixed, "message_id", &r.Message.ID},
		{fixed, "org_id", &r.OrgID},
		{fixed, "default_org", &r.Message.DefaultOrg},
		{fixed, "reason", &r.Reason},
		{fixed, "rejected_at", asTime(&r.RejectedAt)},
		{fixed, "size", &r.Size},
		{fixed, "headers", asJSONMap(&r.Message.Header)},
		{fixed, "body", &r.Message.Body},
	}
})

// Reject keeps some messages. One that is kept already, since its broker gave it again, is passed over.
func (tx *Tx) Reject(messages []*hook.RejectedMessage) error {
	ids, err := tx.nextIDs(len(messages))
	for i := 0; err == nil && i < len(messages); i++ {
		var isKept bool
		message := messages[i]
		err = tx.query(`SELECT EXISTS (SELECT 1 FROM rejected_messages WHERE message_id = $1 AND source = $2 AND org_id + 0 = $3 AND default_org = $4
			AND COALESCE(body, $7) = COALESCE($5, $7) AND COALESCE(headers, $7) = COALESCE($6, $7))`,
			args{message.Message.ID, message.Source, message.OrgID, string(message.Message.DefaultOrg), message.Message.Body, asJSONMap(&message.Message.Header), []byte("none")}, into(&isKept))
		if message.ID, message.RejectedAt = ids[i], tx.now; err == nil && !isKept {
			err = rejectedMessages.insert(tx, message)
		}
	}
	return err
}

// RejectedMessage returns one with all that is kept of its body.
func (tx *Tx) RejectedMessage(id int64) (*hook.RejectedMessage, error) {
	return rejectedMessages.get(tx, "rejected message", "WHERE id = $1", id)
}

// RejectedMessages lists those of a source, or for "" of all, oldest first, with the start of each body.
func (tx *Tx) RejectedMessages(source string, afterID int64, limit int) (Page[hook.RejectedMessage], error) {
	var found []*hook.RejectedMessage
	shortened := strings.Replace(rejectedMessages.selectSQL, "rejected_messages.body", "substr(body, 1, 4096)", 1)
	err := tx.query(shortened+"WHERE id > $1 AND $2 IN ('', source) ORDER BY id LIMIT $3", args{afterID, source, limit + 1}, rejectedMessages.onto(&found))
	return pageOf(found, limit), err
}

// DeleteRejectedMessage removes one for good.
func (tx *Tx) DeleteRejectedMessage(id int64) error {
	var deleted []int64
	tx.erased = true
	if err := tx.query("DELETE FROM rejected_messages WHERE id = $1 RETURNING id", args{id}, onto(&deleted)); err != nil || len(deleted) > 0 {
		return err
	}
	return hook.NotFound("rejected message")
}

// ForgetRejectedMessages deletes one batch of those from before horizon, and reports whether more may be left.
func (s *Store) ForgetRejectedMessages(ctx context.Context, horizon time.Time) (bool, error) {
	return s.forget(ctx, "rejected_messages", "rejected_at < $1", horizon)
}
