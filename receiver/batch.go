package receiver

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
)

// batchIDPrefix starts the webhook-id of a delivery that contains several events.
const batchIDPrefix = "bat_"

// parseBatch returns the events of a batch, with only their ids, types and bodies set.
// It returns nil if the delivery is not a batch.
func parseBatch(header http.Header, body []byte) []*Event {
	if !strings.HasPrefix(header.Get("Webhook-Id"), batchIDPrefix) {
		return nil
	}

	var batch struct {
		ID     json.RawMessage
		Type   json.RawMessage
		Events []struct {
			ID   string
			Type string
			Body json.RawMessage
		}
	}
	if err := json.Unmarshal(body, &batch); err != nil {
		return nil
	}
	if batch.ID != nil || batch.Type != nil {
		return nil // Only a single event has these fields. Its own id happens to start with the prefix.
	}

	var events []*Event
	for _, member := range batch.Events {
		if !isValidName(member.ID) || !isValidName(member.Type) || member.Body == nil {
			return nil
		}
		events = append(events, &Event{ID: member.ID, Type: member.Type, Body: member.Body})
	}
	return events
}

// batchAdder is an [Inbox] that can add several entries in one transaction.
type batchAdder interface {
	AddAll(ctx context.Context, entries []Entry) error
}

// addAll uses one transaction if the inbox supports that. Otherwise a failure may leave half of a batch stored, and
// the rest is stored when the sender retries the batch.
func addAll(ctx context.Context, inbox Inbox, entries []Entry) error {
	adder, canAddAll := inbox.(batchAdder)
	if canAddAll && len(entries) > 1 {
		return adder.AddAll(ctx, entries)
	}

	for _, entry := range entries {
		if err := inbox.Add(ctx, entry); err != nil {
			return err
		}
	}
	return nil
}
