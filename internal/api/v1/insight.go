package v1

import (
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type debt struct {
	OrgID           int64       `json:"org_id"`
	OrgName         string      `json:"org_name"`
	WebhookID       string      `json:"webhook_id,omitempty"`
	Status          hook.Status `json:"status,omitempty" enum:"enabled,paused,disabled" doc:"The webhook's."`
	PendingCount    int64       `json:"pending_count"`
	OldestPendingAt *time.Time  `json:"oldest_pending_at"`
	FailingCount    int64       `json:"failing_count" doc:"Webhooks with a failure since their last success."`
	Held            bool        `json:"held"`
}

func viewDebt(d *hook.BacklogEntry) debt {
	return debt{
		OrgID: d.OrgID, OrgName: d.OrgName, WebhookID: d.WebhookID, Status: d.Status,
		PendingCount: d.Pending, OldestPendingAt: rest.Time(d.OldestPendingAt), FailingCount: d.Failing, Held: d.Held,
	}
}

type backlogParams struct {
	rest.Paging
	By   string `query:"by" enum:"org,webhook" default:"org"`
	Sort string `query:"sort" enum:"pending,age" default:"pending" doc:"The most pending first, or the oldest."`
}

type tally struct {
	Start     time.Time `json:"start"`
	Successes int64     `json:"successes"`
	Failures  int64     `json:"failures"`
	MeanMS    *float64  `json:"mean_ms" doc:"Null where there was no attempt."`
	P50MS     *float64  `json:"p50_ms" doc:"Like the next two, from a histogram whose buckets are 41% wide. Null where not every attempt is in it."`
	P95MS     *float64  `json:"p95_ms"`
	P99MS     *float64  `json:"p99_ms"`
}

func viewTally(t *hook.Tally) tally {
	ms := func(took time.Duration) *float64 { return rest.OrNull(float64(took.Microseconds()) / 1000) }
	return tally{
		Start: t.Hour, Successes: t.Successes, Failures: t.Failures,
		MeanMS: ms(t.Mean()), P50MS: ms(t.Quantile(0.5)), P95MS: ms(t.Quantile(0.95)), P99MS: ms(t.Quantile(0.99)),
	}
}

type tallies struct {
	Data []tally `json:"data"`
}

type tallyParams struct {
	WebhookID string `query:"webhook_id"`
	By        string `query:"by" enum:"hour,day" default:"hour" doc:"The last 24 hours, or the last 30 days in UTC."`
}

func (a api) registerInsight(style *rest.Style) {
	const tag, backlog = "Incidents", rest.List("backlog")
	rest.Handle(style, rest.Route{
		Pattern: "GET /backlog", ID: "listBacklog", Tag: tag, Summary: "List the orgs or webhooks that have something pending or failing",
		Description: needsOperator + " The order changes with traffic, so pages may overlap.",
	}, func(ctx context.Context, caller *service.Caller, params *backlogParams, _ *none) (*pageOf[debt], error) {
		position, err := backlog.Position(params.Cursor)
		if err != nil {
			return nil, err
		}
		after, err := hook.ParseBacklogPosition(position)
		if err != nil {
			return nil, err
		}
		next := func(last *hook.BacklogEntry) string { return last.Position.String() }
		query := hook.BacklogQuery{ByWebhook: params.By == "webhook", OldestFirst: params.Sort == "age", After: after, Limit: params.Limit}
		return listing[hook.BacklogEntry, debt]{List: backlog, view: viewDebt, position: next}.page(a.Insight.Backlog(ctx, caller, query))
	})
	rest.Handle(style, rest.Route{Pattern: "GET /tallies", ID: "listTallies", Tag: tag, Summary: "Count attempts and their times, oldest first", Description: needsRead + spansOrgs},
		func(ctx context.Context, caller *service.Caller, params *tallyParams, _ *none) (_ *tallies, err error) {
			var webhook *hook.Webhook
			if params.WebhookID != "" {
				if webhook, err = a.Webhooks.Get(ctx, caller, params.WebhookID); err != nil {
					return nil, err
				}
			}
			span, count := time.Hour, 24
			if params.By == "day" {
				span, count = 24*time.Hour, 30
			}
			found, err := a.Insight.Traffic(ctx, caller, webhook, span, count)
			shown := &tallies{Data: make([]tally, len(found))}
			for i := range found {
				shown.Data[i] = viewTally(&found[i])
			}
			return shown, err
		})
}
