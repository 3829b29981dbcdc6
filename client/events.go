package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Object is the thing that an event is about. The zero value is none.
type Object struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

// NewEvent is an event to publish. Type and Data are required.
type NewEvent struct {
	Type string          `json:"type"`
	Data json.RawMessage `json:"data,omitzero"`
	// ID makes publishing the same event again a no-op.
	ID         string    `json:"id,omitzero"`
	Object     Object    `json:"object,omitzero"`
	CreatedAt  time.Time `json:"created_at,omitzero"`
	APIVersion string    `json:"api_version,omitzero"`
	// DataByVersion is for the webhooks that pin another API version.
	DataByVersion map[string]json.RawMessage `json:"data_by_version,omitzero"`
	Channels      []string                   `json:"channels,omitzero"`
	// ContentType says that Data is a string, whose text is the body in a profile that sends the data alone.
	ContentType string `json:"content_type,omitzero"`
	// Org is for the operator's [Client.PublishBatch], whose events may be of several orgs.
	Org string `json:"org,omitzero"`
}

// Receipt is an event that is on the server's disk.
type Receipt struct {
	ID        string    `json:"id"`
	Type      string    `json:"type"`
	OrgID     int64     `json:"org_id"`
	CreatedAt time.Time `json:"created_at"`
	// Erased says that the id is that of an erased event, so nothing was stored and nothing will be sent.
	Erased bool `json:"erased,omitempty"`
}

// Publish publishes an event.
func (c *Client) Publish(ctx context.Context, event NewEvent) (*Receipt, error) {
	if event.Org != "" {
		c, event.Org = c.WithOrg(event.Org), ""
	}
	return call[Receipt](ctx, c, http.MethodPost, "/events", &event)
}

// PublishBatch publishes up to 1,000 events in order, all or none.
func (c *Client) PublishBatch(ctx context.Context, events []NewEvent) ([]Receipt, error) {
	batch := struct {
		Events []NewEvent `json:"events"`
	}{events}
	receipts, err := call[page[Receipt]](ctx, c, http.MethodPost, "/events/batch", &batch)
	if err != nil {
		return nil, err
	}
	return receipts.Data, nil
}

// Broadcast starts a job that publishes an event to each org. It needs an operator key with no org.
func (c *Client) Broadcast(ctx context.Context, event NewEvent) (*Job, error) {
	return call[Job](ctx, c, http.MethodPost, "/events/broadcast", &event)
}

// Event is an event in the feed.
type Event struct {
	ID         string    `json:"id"`
	Type       string    `json:"type"`
	CreatedAt  time.Time `json:"created_at"`
	OrgID      int64     `json:"org_id"`
	APIVersion string    `json:"api_version"`
	// DataByVersion is for the webhooks that pin another API version.
	DataByVersion map[string]json.RawMessage `json:"data_by_version,omitzero"`
	Channels      []string                   `json:"channels,omitzero"`
	// ContentType says that Data is a string, whose text is the body in a profile that sends the data alone.
	ContentType string `json:"content_type,omitzero"`
	// UID is the eventId that it was published with in Svix's style.
	UID    string          `json:"uid,omitzero"`
	Object *Object         `json:"object"`
	Data   json.RawMessage `json:"data"`
	// Erased is set once the data has been erased, and is null.
	Erased bool `json:"erased,omitzero"`
	// Raw is set where Data is JSON that was published as text, and the text or its type says more than Data does.
	Raw *RawBody `json:"raw,omitzero"`
}

// RawBody is what a profile sends that sends the data alone.
type RawBody struct {
	ContentType string `json:"content_type"`
	Body        string `json:"body"`
}

// FeedQuery selects events. Its zero value is all of them, from the oldest.
type FeedQuery struct {
	// Types are types or patterns, such as "card.*".
	Types []string
	// Since and Until bound when the events were accepted. Since is inclusive.
	Since, Until time.Time
	Cursor       string
	// APIVersion has the events shown as a webhook gets them that pins it.
	APIVersion string
	// WebhookID narrows the feed to the events that this webhook was owed, or missed while disabled, at its pinned
	// version. Cancelled and erased events are left out, and the cursor does not advance during a hold.
	WebhookID string
	// OnlyWebhook is WebhookID for the org's only webhook. With several, the error has the code "ambiguous_webhook".
	OnlyWebhook bool
	// Limit is the size of a page, up to 200.
	Limit int
	// Wait, up to 30 seconds, is how long the server waits for an event if there is none.
	Wait time.Duration
}

func (q *FeedQuery) parameters() parameters {
	query := parameters{"type": strings.Join(q.Types, ","), "cursor": q.Cursor, "api_version": q.APIVersion}
	query["webhook_id"] = q.WebhookID
	if q.OnlyWebhook {
		query["only_webhook"] = "true"
	}
	if !q.Since.IsZero() {
		query["created_since"] = q.Since.Format(time.RFC3339Nano)
	}
	if !q.Until.IsZero() {
		query["created_until"] = q.Until.Format(time.RFC3339Nano)
	}
	if q.Limit != 0 {
		query["limit"] = strconv.Itoa(q.Limit)
	}
	if q.Wait != 0 {
		query["wait"] = strconv.FormatFloat(q.Wait.Seconds(), 'f', -1, 64)
	}
	return query
}

// FeedPage is a stretch of the feed.
type FeedPage struct {
	Events []Event `json:"data"`
	// NextCursor is set on the last page too, to go on from later.
	NextCursor string `json:"next_cursor"`
	HasMore    bool   `json:"has_more"`
}

// Feed reads one page of the feed, for a reader that keeps its cursor.
func (c *Client) Feed(ctx context.Context, query FeedQuery) (*FeedPage, error) {
	return get[FeedPage](ctx, c, "/webhook-events"+query.parameters().encode())
}

// Events lists the feed to its present end, oldest first.
func (c *Client) Events(ctx context.Context, query FeedQuery) iter.Seq2[*Event, error] {
	return list[Event](ctx, c, "/webhook-events", query.parameters())
}

// Event returns an event of the feed.
func (c *Client) Event(ctx context.Context, id string) (*Event, error) {
	return get[Event](ctx, c, "/webhook-events/"+url.PathEscape(id))
}

// EraseEventData removes an event's data for good, and cancels its pending deliveries.
func (c *Client) EraseEventData(ctx context.Context, id string) error {
	return c.delete(ctx, "/events/"+url.PathEscape(id)+"/data")
}

// FilterResult is what a filter makes of one event.
type FilterResult struct {
	EventID   string `json:"event_id"`
	EventType string `json:"event_type"`
	Matches   bool   `json:"matches"`
	// Problem is why the filter gave neither true nor false, such as a missing field.
	Problem string `json:"problem,omitzero"`
	// Failed says that the Problem is a failure, which raises an alert, and not a missing field.
	Failed bool `json:"failed"`
}

// PreviewFilter tries a filter, written on one line, on the latest events of some types or of all.
func (c *Client) PreviewFilter(ctx context.Context, filter string, types ...string) ([]FilterResult, error) {
	found, err := get[page[FilterResult]](ctx, c, "/filter-preview"+parameters{"filter": filter, "type": strings.Join(types, ",")}.encode())
	if err != nil {
		return nil, err
	}
	return found.Data, nil
}
