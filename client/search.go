package client

import (
	"context"
	"iter"
	"net/url"
	"strings"
	"time"
)

// EventSearch selects events. Its zero value selects every event.
type EventSearch struct {
	ID string
	// Types are event types or patterns, such as "card.*".
	Types   []string
	Object  Object // The type or the id may be given alone.
	Channel string
	// Tag is one of the event's tags.
	Tag string
	// Since and Until limit the time at which the events were accepted. Since is inclusive.
	Since, Until time.Time
	// Text selects events whose data contains this text, ignoring letter case.
	Text string
}

// FoundEvent is an event together with the state of its deliveries.
type FoundEvent struct {
	Event
	AcceptedAt time.Time       `json:"accepted_at"`
	Deliveries []EventDelivery `json:"deliveries"`
	// Only [Client.TraceEvent] returns NotSent and DeliveriesMade. DeliveriesMade is nil if it is not known.
	// It also counts deliveries to webhooks that have been deleted, which Deliveries no longer lists.
	NotSent        []NotSent `json:"not_sent,omitzero"`
	DeliveriesMade *int      `json:"deliveries_made,omitzero"`
}

// EventDelivery is the state of an event's delivery to one webhook.
type EventDelivery struct {
	WebhookID string `json:"webhook_id"`
	ID        int64  `json:"id"`
	Status    string `json:"status"`
	Attempts  int    `json:"attempts"`
	// LastStatusCode is 0 if the last attempt got no response.
	LastStatusCode int `json:"last_status_code,omitzero"`
	// URL is where the last attempt went, if that is on record. Only [Client.TraceEvent] returns it.
	URL string `json:"url,omitzero"`
}

// NotSent says why a webhook has no delivery of an event.
type NotSent struct {
	WebhookID string `json:"webhook_id"`
	// Reason is "not_subscribed", "filtered", "filter_failed", "disabled", "cancelled", "created_later" or "unknown".
	Reason string `json:"reason"`
	// OtherChannel may be set if Reason is "not_subscribed". It says that the event has none of the webhook's channels.
	OtherChannel bool `json:"other_channel,omitzero"`
	// MissingField may be set if Reason is "filtered". It is a field that the filter read and the event lacks.
	MissingField string `json:"missing_field,omitzero"`
	// Cause is the filter's error, if Reason is "filter_failed".
	Cause string `json:"cause,omitzero"`
}

// SearchEvents lists the events that match, newest first.
// An operator key with no org searches all orgs, if the search has an event's id, an object's id or a tag.
func (c *Client) SearchEvents(ctx context.Context, search EventSearch) iter.Seq2[*FoundEvent, error] {
	query := parameters{
		"id":          search.ID,
		"type":        strings.Join(search.Types, ","),
		"object_type": search.Object.Type,
		"object_id":   search.Object.ID,
		"q":           search.Text,
		"channel":     search.Channel,
		"tag":         search.Tag,
		"since":       timeParameter(search.Since),
		"until":       timeParameter(search.Until),
	}
	return list[FoundEvent](ctx, c, "/events", query)
}

// TraceEvent says which webhooks got an event, and why the others did not.
func (c *Client) TraceEvent(ctx context.Context, id string) (*FoundEvent, error) {
	return get[FoundEvent](ctx, c, "/events/"+url.PathEscape(id))
}
