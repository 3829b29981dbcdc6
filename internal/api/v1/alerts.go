package v1

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/format/alertview"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

const alertList rest.List = "alert"

func (a api) registerAlerts(style *rest.Style) {
	rest.Handle(style, rest.Route{
		Pattern:     "GET /alerts",
		ID:          "listAlerts",
		Tag:         "Alerts",
		Summary:     "List alerts, newest first",
		Needs:       rest.Read,
		Description: needsRead + spansOrgs,
	}, a.listAlerts)
}

func (a api) listAlerts(
	ctx context.Context, caller *service.Caller, paging *rest.Paging, _ *none,
) (*pageOf[alertview.Alert], error) {
	before, err := alertList.ParseNumber(paging.Cursor)
	if err != nil {
		return nil, err
	}
	found, err := a.Alerts.List(ctx, caller, before, paging.Limit)
	if err != nil {
		return nil, err
	}
	cursorAfter := func(last *hook.Alert) string { return alertList.NumberCursor(last.ID) }
	return newPage(found, alertview.Of, cursorAfter), nil
}
