package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"strconv"
	"time"
)

// Delivery is one event owed to one webhook.
type Delivery struct {
	ID        int64  `json:"id"`
	EventID   string `json:"event_id"`
	EventType string `json:"event_type"`
	Sequence  int64  `json:"sequence"`
	// Status is "pending", "succeeded", "exhausted" or "cancelled".
	Status        string    `json:"status"`
	NextAttemptAt time.Time `json:"next_attempt_at,omitzero"`
	Attempts      []Attempt `json:"attempts"`
	// Payload is the body. Only [Client.Delivery] returns it, to a key that may read events.
	Payload json.RawMessage `json:"payload,omitzero"`
}

// Attempt is one POST of a delivery.
type Attempt struct {
	Number    int       `json:"number"`
	StartedAt time.Time `json:"started_at"`
	Manual    bool      `json:"manual"`
	// StatusCode is 0 where no answer came.
	StatusCode   int    `json:"status_code,omitzero"`
	DurationMS   int64  `json:"duration_ms"`
	Error        string `json:"error,omitzero"`
	ResponseBody string `json:"response_body"`
}

// DeliveryFilter narrows a list. Its zero value selects all.
type DeliveryFilter struct {
	Status  string
	EventID string
}

func deliveryPath(webhookID string, id int64) string {
	return webhookPath(webhookID) + "/deliveries/" + strconv.FormatInt(id, 10)
}

// Deliveries lists a webhook's deliveries, newest first.
func (c *Client) Deliveries(ctx context.Context, webhookID string, filter DeliveryFilter) iter.Seq2[*Delivery, error] {
	return list[Delivery](ctx, c, webhookPath(webhookID)+"/deliveries", parameters{"status": filter.Status, "event_id": filter.EventID})
}

// Delivery returns a delivery.
func (c *Client) Delivery(ctx context.Context, webhookID string, id int64) (*Delivery, error) {
	return get[Delivery](ctx, c, deliveryPath(webhookID, id))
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
	// HasMore means that the same call again would queue more.
	HasMore bool `json:"has_more"`
}

// Recover puts exhausted and cancelled deliveries back with a fresh schedule.
func (c *Client) Recover(ctx context.Context, webhookID string, options RecoverOptions) (*Recovery, error) {
	return call[Recovery](ctx, c, http.MethodPost, webhookPath(webhookID)+"/recover", &options)
}
