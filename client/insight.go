package client

import (
	"context"
	"iter"
	"time"
)

// Backlog is what an org, or one of its webhooks, is still owed.
type Backlog struct {
	OrgID   int64  `json:"org_id"`
	OrgName string `json:"org_name"`
	// WebhookID and Status are set only in a list by webhook.
	WebhookID       string    `json:"webhook_id,omitzero"`
	Status          string    `json:"status,omitzero"`
	PendingCount    int64     `json:"pending_count"`
	OldestPendingAt time.Time `json:"oldest_pending_at,omitzero"`
	// FailingCount is of webhooks.
	FailingCount int64 `json:"failing_count"`
	Held         bool  `json:"held"`
}

// BacklogQuery is for [Client.Backlogs].
type BacklogQuery struct {
	// By is "org", the default, or "webhook".
	By string
	// Sort is "pending", the default, or "age".
	Sort string
}

// Backlogs lists who has something pending or failing, the worst first. It needs an operator key.
func (c *Client) Backlogs(ctx context.Context, query BacklogQuery) iter.Seq2[*Backlog, error] {
	return list[Backlog](ctx, c, "/backlog", parameters{"by": query.By, "sort": query.Sort})
}

// Tally counts the attempts of an hour or a day. A time that is not known is zero.
type Tally struct {
	Start     time.Time `json:"start"`
	Successes int64     `json:"successes"`
	Failures  int64     `json:"failures"`
	MeanMS    float64   `json:"mean_ms,omitzero"`
	P50MS     float64   `json:"p50_ms,omitzero"`
	P95MS     float64   `json:"p95_ms,omitzero"`
	P99MS     float64   `json:"p99_ms,omitzero"`
}

// TallyQuery is for [Client.Tallies].
type TallyQuery struct {
	WebhookID string
	// By is "hour", the default, for the last 24, or "day" for the last 30.
	By string
}

// Tallies lists a webhook's, or else the org's, or with no org everyone's, oldest first.
func (c *Client) Tallies(ctx context.Context, query TallyQuery) ([]Tally, error) {
	found, err := get[page[Tally]](ctx, c, "/tallies"+parameters{"webhook_id": query.WebhookID, "by": query.By}.encode())
	if err != nil {
		return nil, err
	}
	return found.Data, nil
}
