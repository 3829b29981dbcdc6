package console

import (
	"cmp"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

func showOverview(v *visit) error {
	queues, healthErr := v.Insight.Health(v.ctx, v.caller)
	troubled, listErr := v.Webhooks.List(v.ctx, v.caller, hook.WebhookFilter{Unhealthy: true}, number(v.cursor()), pageSize)
	traffic, err := v.chart(nil)
	if err = cmp.Or(healthErr, listErr, err); err != nil {
		return err
	}
	var orgIDs []int64
	for _, webhook := range troubled.Items {
		orgIDs = append(orgIDs, webhook.OrgID)
	}
	turnPage(v, troubled, func(w *hook.Webhook) int64 { return w.Ref })
	return v.render("overview", struct {
		Sending, Held, Enabled, Stopped int64
		Health                          *hook.SystemHealth
		Troubled                        []*hook.Webhook
		OrgNames                        map[int64]string
		Chart                           *chart
	}{
		queues.Pending[hook.Enabled], queues.Pending[hook.Paused] + queues.Pending[hook.Disabled],
		queues.Webhooks[hook.Enabled], queues.Webhooks[hook.Paused] + queues.Webhooks[hook.Disabled],
		queues, troubled.Items, v.orgNames(orgIDs), traffic,
	})
}

// orgNames is for a list across orgs. One that has been deleted has no name to show.
func (v *visit) orgNames(ids []int64) map[int64]string {
	names := map[int64]string{}
	for _, id := range ids {
		if v.caller.Org != nil || id == store.NoOrg || names[id] != "" {
			continue
		}
		if org, err := v.Orgs.Get(v.ctx, v.caller, hook.OrgNameOf(id)); err == nil {
			names[id] = org.Name
		}
	}
	return names
}

func showBacklog(v *visit) error {
	after, err := hook.ParseBacklogPosition(v.cursor())
	if err != nil {
		return err
	}
	found, err := v.Insight.Backlog(v.ctx, v.caller, hook.BacklogQuery{ByWebhook: v.form.Get("by") == "webhook", OldestFirst: v.form.Get("sort") == "oldest", After: after, Limit: pageSize})
	if err != nil {
		return err
	}
	turnPage(v, found, func(last *hook.BacklogEntry) string { return last.Position.String() })
	return v.render("backlog", found.Items)
}

func putHold(v *visit) error {
	return v.done(v.Holds.Put(v.ctx, v.caller, v.form.text("reason")), v.referrer(), "held")
}

func releaseHold(v *visit) error {
	return v.done(v.Holds.Release(v.ctx, v.caller), v.referrer(), "released")
}

func showAudit(v *visit) error {
	var found hook.PartialPage[hook.AuditEntry]
	period, err := v.period()
	if err == nil {
		found, err = v.Audit.List(v.ctx, v.caller, hook.AuditQuery{Action: hook.Action(v.form.text("change")), TargetID: v.form.text("target"), Period: period, Before: v.position(), Limit: pageSize})
	}
	if err := v.note(cmp.Or(v.caller.Require(auth.Manage), err)); err != nil {
		return err
	}
	var orgIDs []int64
	for _, entry := range found.Items {
		orgIDs = append(orgIDs, entry.OrgID)
	}
	turnStretch(v, found)
	return v.render("audit", struct {
		Entries  []*hook.AuditEntry
		OrgNames map[int64]string
	}{found.Items, v.orgNames(orgIDs)})
}
