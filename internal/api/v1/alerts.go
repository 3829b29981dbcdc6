package v1

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/engine/alert"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

var alerts = listing[hook.Alert, alert.Alert]{
	List:     "alert",
	position: func(a *hook.Alert) string { return decimal(a.ID) },
	view:     alert.Describe,
}

func (a api) registerAlerts(style *rest.Style) {
	rest.Handle(style, rest.Route{
		Pattern: "GET /alerts", ID: "listAlerts", Tag: "Alerts", Summary: "List what the admins were told, newest first",
		Description: needsRead + spansOrgs,
	}, func(ctx context.Context, caller *service.Caller, paging *rest.Paging, _ *none) (*pageOf[alert.Alert], error) {
		before, err := alerts.Number(paging.Cursor)
		if err != nil {
			return nil, err
		}
		return alerts.page(a.Alerts.List(ctx, caller, before, paging.Limit))
	})
}
