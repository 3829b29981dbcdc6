package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

func rejectedMessageColumns(r *hook.RejectedMessage) []column {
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
		{fixed, "event_id", &r.EventID},
	}
}

var rejectedMessages = newTable("rejected_messages", rejectedMessageColumns)

// digestedMessage is a rejected message as it is inserted.
type digestedMessage struct {
	hook.RejectedMessage
	digest []byte
}

var digestedMessages = newTable("rejected_messages", func(d *digestedMessage) []column {
	return append(rejectedMessageColumns(&d.RejectedMessage), column{fixed, "digest", &d.digest})
})

// messageDigest is the same only for a message that its broker has delivered again.
func messageDigest(rejected *hook.RejectedMessage) []byte {
	message := &rejected.Message
	digest := sha256.New()
	// The fields are quoted, so that none can run into the next. A map is printed in order of its keys.
	_, _ = fmt.Fprintf(digest, "%q %q %d %q %q ",
		rejected.Source, message.ID, rejected.OrgID, message.DefaultOrg, map[string]string(message.Header))
	digest.Write(message.Body)
	return digest.Sum(nil)
}

// Reject keeps some messages, but for those that are kept already. It needs the lock of [NoOrg].
func (tx *Tx) Reject(messages []*hook.RejectedMessage) error {
	ids, err := tx.nextIDs(len(messages))
	if err != nil {
		return err
	}
	digests := make([][]byte, len(messages))
	for i, message := range messages {
		digests[i] = messageDigest(message)
	}
	var keptDigests [][]byte
	err = tx.queryEach("SELECT digest FROM rejected_messages WHERE digest = $1", each(digests), onto(&keptDigests))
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
		message.RejectedAt = tx.now
		rows = append(rows, &digestedMessage{RejectedMessage: *message, digest: digests[i]})
	}
	return digestedMessages.insert(tx, rows...)
}

// RejectedMessage returns one with all that is kept of its body.
func (tx *Tx) RejectedMessage(id int64) (*hook.RejectedMessage, error) {
	return rejectedMessages.get(tx, "rejected message", "WHERE id = $1", id)
}

// RejectedMessages lists those of a source, or for "" of all, oldest first, with the start of each body.
func (tx *Tx) RejectedMessages(source string, afterID int64, limit int) (hook.Page[hook.RejectedMessage], error) {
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
