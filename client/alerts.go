package client

import (
	"context"
	"iter"
	"time"
)

// Alert is something that an org's admins were told about a webhook.
type Alert struct {
	ID int64 `json:"id"`
	// Type is such as "webhook.paused" or "deliveries.exhausted".
	Type           string    `json:"type"`
	OrgID          int64     `json:"org_id"`
	WebhookID      string    `json:"webhook_id"`
	Message        string    `json:"message"`
	LastError      string    `json:"last_error"`
	PendingCount   int64     `json:"pending_count"`
	ExhaustedCount int64     `json:"exhausted_count"`
	CreatedAt      time.Time `json:"created_at"`
	// FailedEventCount is how many events a "filter.failed" alert has gathered.
	FailedEventCount int64 `json:"failed_event_count"`
}

// Alerts lists alerts, newest first: all orgs' for an operator key with no org.
func (c *Client) Alerts(ctx context.Context) iter.Seq2[*Alert, error] {
	return list[Alert](ctx, c, "/alerts", nil)
}
