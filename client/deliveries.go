package client

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"strconv"
	"time"
)

// Delivery is one event owed to one webhook.
type Delivery struct {
	ID         int64     `json:"id"`
	WebhookID  string    `json:"webhook_id"`
	EventID    string    `json:"event_id"`
	EventType  string    `json:"event_type"`
	ObjectType string    `json:"object_type,omitzero"`
	ObjectID   string    `json:"object_id,omitzero"`
	AcceptedAt time.Time `json:"accepted_at"`
	Sequence   int64     `json:"sequence"`
	// Status is "pending", "succeeded", "exhausted" or "cancelled".
	Status        string    `json:"status"`
	NextAttemptAt time.Time `json:"next_attempt_at,omitzero"`
	Attempts      []Attempt `json:"attempts"`
	// Payload is the body. Only [Client.Delivery] returns it, to a key that may read events.
	Payload json.RawMessage `json:"payload,omitzero"`
	// PayloadSource is "sent", or "preview" where Payload is only what would be sent now.
	PayloadSource string `json:"payload_source,omitzero"`
	// Dismissed says that someone cancelled it, and Unfiltered that an earlier release let it past a filter that cost too much.
	Dismissed  bool `json:"dismissed,omitzero"`
	Unfiltered bool `json:"unfiltered,omitzero"`
}

// Attempt is one POST of a delivery.
type Attempt struct {
	Number    int       `json:"number"`
	StartedAt time.Time `json:"started_at"`
	Manual    bool      `json:"manual"`
	// BatchSize is 0 unless the request was a batch.
	BatchSize int `json:"batch_size,omitzero"`
	// StatusCode is 0 where no answer came.
	StatusCode   int    `json:"status_code,omitzero"`
	DurationMS   int64  `json:"duration_ms"`
	Error        string `json:"error,omitzero"`
	ResponseBody string `json:"response_body"`
	// ResponseHidden says that the body and the headers were left out, because the key may not read events.
	ResponseHidden bool `json:"response_hidden,omitzero"`
	// ResponseHeaders is nil where no answer came, or none were kept.
	ResponseHeaders *Headers `json:"response_headers,omitzero"`
	// Request is what was sent, where that was kept. Lists leave it out. With RequestOmitted, [Client.Attempt] returns it.
	Request        *Request `json:"request,omitzero"`
	RequestOmitted bool     `json:"request_omitted,omitzero"`
}

// Headers are by name. A credential's value is "***".
type Headers map[string]string

// Request is what an attempt sent, byte for byte.
type Request struct {
	URL     string  `json:"url"`
	Headers Headers `json:"headers"`
	// Body is nil for a key that may not read events.
	Body *string `json:"body"`
}

// DeliveryFilter narrows a list. Its zero value selects all.
type DeliveryFilter struct {
	Status  string
	EventID string
	// Type is a type or a pattern, or several with commas between.
	Type    string
	Object  Object // which may give either part alone
	Channel string
	// Since and Until bound when the events were accepted. Since is inclusive.
	Since, Until time.Time
}

func (f *DeliveryFilter) parameters() parameters {
	return parameters{"status": f.Status, "event_id": f.EventID, "type": f.Type, "object_type": f.Object.Type, "object_id": f.Object.ID, "channel": f.Channel}.within(f.Since, f.Until)
}

func deliveryPath(webhookID string, id int64) string {
	return webhookPath(webhookID) + "/deliveries/" + strconv.FormatInt(id, 10)
}

// Deliveries lists a webhook's deliveries, newest first.
func (c *Client) Deliveries(ctx context.Context, webhookID string, filter DeliveryFilter) iter.Seq2[*Delivery, error] {
	return list[Delivery](ctx, c, webhookPath(webhookID)+"/deliveries", filter.parameters())
}

// OrgDeliveries lists the deliveries of all the org's webhooks, newest first.
func (c *Client) OrgDeliveries(ctx context.Context, filter DeliveryFilter) iter.Seq2[*Delivery, error] {
	return list[Delivery](ctx, c, "/deliveries", filter.parameters())
}

// Delivery returns a delivery.
func (c *Client) Delivery(ctx context.Context, webhookID string, id int64) (*Delivery, error) {
	return get[Delivery](ctx, c, deliveryPath(webhookID, id))
}

// Attempt returns one of a delivery's attempts, counted from 1, with its request.
func (c *Client) Attempt(ctx context.Context, webhookID string, deliveryID int64, number int) (*Attempt, error) {
	delivery, err := get[Delivery](ctx, c, deliveryPath(webhookID, deliveryID)+"?attempt="+strconv.Itoa(number))
	if err != nil {
		return nil, err
	}
	if number < 1 || number > len(delivery.Attempts) {
		return nil, fmt.Errorf("the delivery has no attempt %d", number)
	}
	return &delivery.Attempts[number-1], nil
}

// CancelDelivery takes a pending delivery out of its lane.
func (c *Client) CancelDelivery(ctx context.Context, webhookID string, id int64) (*Delivery, error) {
	return call[Delivery, none](ctx, c, http.MethodPost, deliveryPath(webhookID, id)+"/cancel", nil)
}

// Redeliver sends a finished delivery once more, or tries a lane's pending head now.
func (c *Client) Redeliver(ctx context.Context, webhookID string, id int64) (*Delivery, error) {
	return call[Delivery, none](ctx, c, http.MethodPost, deliveryPath(webhookID, id)+"/redeliver", nil)
}

// RecoverOptions select events by when they were accepted. Since is required.
type RecoverOptions struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until,omitzero"`
	// IncludeMissed also queues matching events that never had a delivery.
	IncludeMissed bool `json:"include_missed,omitzero"`
}

// Recovery counts what [Client.Recover] queued.
type Recovery struct {
	Recovered int `json:"recovered"`
	Missed    int `json:"missed"`
	// FilterFailed counts the missed events that were not queued because the filter fails on them.
	FilterFailed int `json:"filter_failed"`
	// HasMore means that the same call again would queue more.
	HasMore bool `json:"has_more"`
}

// Recover puts exhausted and abandoned deliveries back with a fresh schedule. It passes over those that someone cancelled.
func (c *Client) Recover(ctx context.Context, webhookID string, options RecoverOptions) (*Recovery, error) {
	return call[Recovery](ctx, c, http.MethodPost, webhookPath(webhookID)+"/recover", &options)
}
