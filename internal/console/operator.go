package console

import (
	"fmt"
	"strings"

	"net/http"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/store"
)

func showOverview(v *visit) error {
	queues, err := v.Insight.Health(v.ctx, v.caller)
	if err != nil {
		return err
	}
	failing, err := v.Webhooks.List(v.ctx, v.caller, store.WebhookFilter{Unhealthy: true}, number(v.form.Get("after")), pageSize)
	if err != nil {
		return err
	}
	names := map[int64]string{}
	for _, webhook := range failing.Items {
		// An org that was deleted meanwhile has no name to show.
		if org, err := v.Orgs.Get(v.ctx, v.caller, hook.OrgName(fmt.Sprint(webhook.OrgID))); err == nil {
			names[webhook.OrgID] = org.Name
		}
	}
	traffic, err := v.chart(nil)
	if err != nil {
		return err
	}
	return v.render("overview", struct {
		Sending, Held, Enabled, Stopped int64
		Health                          *store.Health
		Failing                         []*hook.Webhook
		Names                           map[int64]string
		Next                            string
		Chart                           *chart
	}{
		queues.Pending[hook.Enabled], queues.Pending[hook.Paused] + queues.Pending[hook.Disabled],
		queues.Webhooks[hook.Enabled], queues.Webhooks[hook.Paused] + queues.Webhooks[hook.Disabled],
		queues, failing.Items, names, next(v, failing, func(w *hook.Webhook) string { return fmt.Sprint(w.Ref) }), traffic,
	})
}

func showOrgs(v *visit) error {
	found, err := v.Orgs.List(v.ctx, v.caller, store.OrgQuery{Search: strings.TrimSpace(v.form.Get("search")), PastID: number(v.form.Get("after")), Limit: pageSize})
	if err != nil {
		return err
	}
	return v.render("orgs", struct {
		Orgs []*hook.Org
		Next string
	}{found.Items, next(v, found, func(o *hook.Org) string { return fmt.Sprint(o.ID) })})
}

func showNetworks(v *visit) error {
	if err := v.caller.Key.Authorize(hook.Operate); err != nil {
		return err
	}
	if v.request.Method != http.MethodPost {
		v.form.Set("allow_networks", strings.Join(v.caller.Org.AllowNetworks, "\n"))
	}
	return v.render("networks", none{})
}

func saveNetworks(v *visit) error {
	change := service.OrgChange{AllowNetworks: new(v.form.words("allow_networks"))}
	if _, err := v.Orgs.Update(v.ctx, v.caller, hook.OrgName(v.request.PathValue("org")), change); err != nil {
		return v.refuse(err, showNetworks)
	}
	return v.done(nil, v.base()+"/networks", "saved")
}
