package client

import (
	"context"
	"iter"
	"net/url"
	"strings"
	"time"
)

// EventSearch selects events. Its zero value is all of them.
type EventSearch struct {
	ID string
	// Types are types or patterns, such as "card.*".
	Types   []string
	Object  Object // which may give either part alone
	Channel string
	// Since and Until bound when the events were accepted. Since is inclusive.
	Since, Until time.Time
	// Text must be somewhere in the data, in any letter case.
	Text string
}

// FoundEvent is an event, and how it fared.
type FoundEvent struct {
	Event
	AcceptedAt time.Time       `json:"accepted_at"`
	Deliveries []EventDelivery `json:"deliveries"`
	// Only [Client.TraceEvent] returns these. DeliveriesMade is nil where it is not known; those of a deleted webhook are gone.
	NotSent        []NotSent `json:"not_sent,omitzero"`
	DeliveriesMade *int      `json:"deliveries_made,omitzero"`
}

// EventDelivery is how an event's delivery to one webhook stands.
type EventDelivery struct {
	WebhookID string `json:"webhook_id"`
	ID        int64  `json:"id"`
	Status    string `json:"status"`
	Attempts  int    `json:"attempts"`
	// LastStatusCode is 0 where no answer came.
	LastStatusCode int `json:"last_status_code,omitzero"`
}

// NotSent is a webhook that has no delivery of an event.
type NotSent struct {
	WebhookID string `json:"webhook_id"`
	// Reason is "not_subscribed", "filtered", "filter_failed", "disabled", "created_later" or "unknown".
	Reason string `json:"reason"`
	// MissingField may go with "filtered". It is the field that the filter read and the event lacks.
	MissingField string `json:"missing_field,omitzero"`
	// Cause goes with "filter_failed".
	Cause string `json:"cause,omitzero"`
}

// SearchEvents lists the events that match, newest first. With an ID or an object's, an operator key with no org searches all orgs.
func (c *Client) SearchEvents(ctx context.Context, search EventSearch) iter.Seq2[*FoundEvent, error] {
	return list[FoundEvent](ctx, c, "/events", parameters{
		"id": search.ID, "type": strings.Join(search.Types, ","), "object_type": search.Object.Type, "object_id": search.Object.ID, "q": search.Text, "channel": search.Channel,
	}.within(search.Since, search.Until))
}

// TraceEvent says which webhooks got an event, and why the others did not.
func (c *Client) TraceEvent(ctx context.Context, id string) (*FoundEvent, error) {
	return get[FoundEvent](ctx, c, "/events/"+url.PathEscape(id))
}
