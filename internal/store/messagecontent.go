package store

import (
	"encoding/json"
	"fmt"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// listedBodyBytes is how much of a rejected message's body a list shows.
const listedBodyBytes = 4096

// storedContent is the part of a kept message that may hold an event's data, as it is stored.
type storedContent struct {
	// summary is an encrypted [contentSummary]. It is in the column named headers.
	summary []byte
	body    []byte
}

// contentSummary is all that a list of messages needs. Its JSON is a stored format.
type contentSummary struct {
	Header hook.Headers `json:"header,omitempty"`
	Reason string       `json:"reason,omitempty"`
	// BodyStart is set only for a long body, of which a list cannot decrypt just a part.
	BodyStart []byte `json:"body_start,omitempty"`
}

// unreadableBody stands for a message that cannot be decrypted. It is no event, so the message is never published.
const unreadableBody = "the stored message cannot be decrypted"

func (tx *Tx) encryptContent(orgID, id int64, message *hook.SourceMessage, reason string) (storedContent, error) {
	summary := contentSummary{Header: message.Header, Reason: reason}
	if len(message.Body) > listedBodyBytes {
		summary.BodyStart = message.Body[:listedBodyBytes]
	}
	encoded, err := json.Marshal(summary)
	if err != nil {
		return storedContent{}, db.Permanent(err)
	}

	var stored storedContent
	stored.summary, err = tx.encrypt(place{kind: messageSummary, orgID: orgID, row: id}, encoded)
	if err != nil {
		return storedContent{}, err
	}
	stored.body, err = tx.encrypt(place{kind: messageBody, orgID: orgID, row: id}, message.Body)
	if err != nil {
		return storedContent{}, err
	}
	return stored, nil
}

// decryptContent fills in a message's headers and body, and returns the reason for its rejection, if that is encrypted.
// With onlyStart, the stored body may be cut short after listedBodyBytes and the overhead.
func (tx *Tx) decryptContent(orgID, id int64, message *hook.SourceMessage, stored storedContent, onlyStart bool) (string, error) {
	if tx.isOldForm(stored.summary) {
		message.Body = stored.body
		return "", db.JSONMap(&message.Header).Scan(stored.summary)
	}

	summary, body, err := tx.openContent(orgID, id, stored, onlyStart)
	if isUnreadable(err) {
		message.Body = []byte(unreadableBody)
		return unreadableBody, nil
	}
	if err != nil {
		return "", err
	}
	message.Header = summary.Header
	message.Body = body
	return summary.Reason, nil
}

func (tx *Tx) openContent(orgID, id int64, stored storedContent, onlyStart bool) (*contentSummary, []byte, error) {
	encoded, err := tx.decrypt(place{kind: messageSummary, orgID: orgID, row: id}, stored.summary)
	if err != nil {
		return nil, nil, err
	}
	summary := new(contentSummary)
	if err := json.Unmarshal(encoded, summary); err != nil {
		return nil, nil, fmt.Errorf("decode message %d: %w", id, err)
	}
	if onlyStart && summary.BodyStart != nil {
		return summary, summary.BodyStart, nil
	}

	body, err := tx.decrypt(place{kind: messageBody, orgID: orgID, row: id}, stored.body)
	if err != nil {
		return nil, nil, err
	}
	return summary, body, nil
}
