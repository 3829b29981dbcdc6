package cli

import (
	"context"
	"fmt"
	"math"

	"github.com/arauto-webhooks/arauto/client"
)

type backlogCommand struct {
	remote `embed:""`
	By     string `default:"org" enum:"org,webhook" help:"org or webhook."`
	Sort   string `default:"pending" enum:"pending,age" help:"pending for the most first, or age for the oldest."`
	Limit  int    `default:"20" help:"How many; 0 is all."`
}

func (c *backlogCommand) Run(ctx context.Context, api *client.Client, out *output) error {
	byWebhook := c.By == "webhook"
	return layout[client.Backlog]{
		{"org", true, func(b *client.Backlog) string { return number(b.OrgID) }},
		{"name", true, func(b *client.Backlog) string { return b.OrgName }},
		{"webhook", byWebhook, func(b *client.Backlog) string { return b.WebhookID }},
		{"status", byWebhook, func(b *client.Backlog) string { return b.Status }},
		{"pending", true, func(b *client.Backlog) string { return number(b.PendingCount) }},
		{"oldest", true, func(b *client.Backlog) string { return when(b.OldestPendingAt) }},
		{"failing", true, func(b *client.Backlog) string { return number(b.FailingCount) }},
		{"hold", true, func(b *client.Backlog) string { return onlyIf(b.Held, "held") }},
	}.list(out, api.Backlogs(ctx, client.BacklogQuery{By: c.By, Sort: c.Sort}), c.Limit)
}

type talliesCommand struct {
	remote  `embed:""`
	Webhook string `arg:"" optional:"" help:"A webhook's id. Without it, the org's, or everyone's."`
	By      string `default:"hour" enum:"hour,day" help:"hour for the last 24, or day for the last 30."`
}

func (c *talliesCommand) Run(ctx context.Context, api *client.Client, out *output) error {
	tallies, err := api.Tallies(ctx, client.TallyQuery{WebhookID: c.Webhook, By: c.By})
	if err != nil {
		return err
	}
	ms := func(took float64) string { return onlyIf(took > 0, fmt.Sprintf("%.0f", math.Ceil(took))) }
	return layout[client.Tally]{
		{"start", true, func(t *client.Tally) string { return when(t.Start) }},
		{"successes", true, func(t *client.Tally) string { return number(t.Successes) }},
		{"failures", true, func(t *client.Tally) string { return number(t.Failures) }},
		{"p50 ms", true, func(t *client.Tally) string { return ms(t.P50MS) }},
		{"p95 ms", true, func(t *client.Tally) string { return ms(t.P95MS) }},
		{"p99 ms", true, func(t *client.Tally) string { return ms(t.P99MS) }},
	}.list(out, each(tallies), 0)
}
