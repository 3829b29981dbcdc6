package client

import (
	"context"
	"iter"
	"time"
)

// Backlog describes the pending deliveries of an org, or of one of its webhooks.
type Backlog struct {
	OrgID   int64  `json:"org_id"`
	OrgName string `json:"org_name"`
	// WebhookID and Status are set only in a list by webhook.
	WebhookID       string    `json:"webhook_id,omitzero"`
	Status          string    `json:"status,omitzero"`
	PendingCount    int64     `json:"pending_count"`
	OldestPendingAt time.Time `json:"oldest_pending_at,omitzero"`
	// FailingCount is the number of failing webhooks.
	FailingCount int64 `json:"failing_count"`
	Held         bool  `json:"held"`
}

// BacklogQuery has the options of [Client.Backlogs].
type BacklogQuery struct {
	// By is "org", the default, or "webhook".
	By string
	// Sort is "pending", the default, or "age".
	Sort string
}

// Backlogs lists the orgs or webhooks that have pending or failing deliveries, the worst first.
// It needs an operator key.
func (c *Client) Backlogs(ctx context.Context, query BacklogQuery) iter.Seq2[*Backlog, error] {
	return list[Backlog](ctx, c, "/backlog", parameters{"by": query.By, "sort": query.Sort})
}

// Tally counts the attempts of one hour or one day. A duration that is not known is zero.
type Tally struct {
	Start     time.Time `json:"start"`
	Successes int64     `json:"successes"`
	Failures  int64     `json:"failures"`
	MeanMS    float64   `json:"mean_ms,omitzero"`
	P50MS     float64   `json:"p50_ms,omitzero"`
	P95MS     float64   `json:"p95_ms,omitzero"`
	P99MS     float64   `json:"p99_ms,omitzero"`
}

// TallyQuery has the options of [Client.Tallies].
type TallyQuery struct {
	WebhookID string
	// By is "hour" (the default) for the last 24 hours, or "day" for the last 30 days.
	By string
}

// Tallies lists the tallies of a webhook, oldest first. Without a WebhookID they cover the client's org, or all orgs
// if the client has no org.
func (c *Client) Tallies(ctx context.Context, query TallyQuery) ([]Tally, error) {
	params := parameters{"webhook_id": query.WebhookID, "by": query.By}
	return getAll[Tally](ctx, c, "/tallies"+params.encode())
}
