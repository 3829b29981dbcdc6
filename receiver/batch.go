package receiver

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
)

// parseBatch returns the events of a batch, with no more than their ids, types and bodies, or nil if the body is not one.
func parseBatch(header http.Header, body []byte) (events []*Event) {
	var batch struct {
		ID, Type json.RawMessage // which only an event has
		Events   []struct {
			ID, Type string
			Body     json.RawMessage
		}
	}
	if !strings.HasPrefix(header.Get("Webhook-Id"), "bat_") || json.Unmarshal(body, &batch) != nil || batch.ID != nil || batch.Type != nil {
		return nil
	}
	for _, event := range batch.Events {
		if !isPlain(event.ID) || !isPlain(event.Type) || event.Body == nil {
			return nil
		}
		events = append(events, &Event{ID: event.ID, Type: event.Type, Body: event.Body})
	}
	return events
}

// addAll uses one transaction where the inbox can. Otherwise a failure halfway is made good when the batch comes again.
func addAll(ctx context.Context, inbox Inbox, entries []Entry) (err error) {
	if whole, can := inbox.(interface {
		AddAll(context.Context, []Entry) error
	}); can && len(entries) > 1 {
		return whole.AddAll(ctx, entries)
	}
	for i := 0; err == nil && i < len(entries); i++ {
		err = inbox.Add(ctx, entries[i])
	}
	return err
}
