package console

import (
	"fmt"
	"net/url"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/store"
)

func showEvents(v *visit) error {
	var before time.Time
	if after := number(v.form.Get("after")); after != 0 {
		before = time.UnixMicro(after)
	}
	found, err := v.Feed.History(v.ctx, v.caller, rest.SplitList(v.form.Values["type"]), before, pageSize)
	render := func(v *visit) error {
		return v.render("events", struct {
			Events []*service.TracedEvent
			Next   string
		}{found.Items, next(v, found, func(e *service.TracedEvent) string { return fmt.Sprint(e.AcceptedAt.UnixMicro()) })})
	}
	switch hook.CodeOf(err) {
	case "":
		return render(v)
	case hook.CodeInvalid:
		return v.refuse(err, render)
	default:
		return err
	}
}

func showEvent(v *visit) error {
	event, err := v.Feed.Trace(v.ctx, v.caller, v.request.PathValue("event"))
	if err != nil {
		return err
	}
	urls := map[string]string{}
	if v.can(hook.ReadWebhooks) {
		webhooks, err := v.Webhooks.List(v.ctx, v.caller, store.WebhookFilter{}, 0, hook.MaxWebhooksPerOrg)
		if err != nil {
			return err
		}
		for _, webhook := range webhooks.Items {
			urls[webhook.ID] = hook.MaskURL(webhook.URL)
		}
	}
	return v.render("event", struct {
		*service.Story
		URLs map[string]string
	}{event, urls})
}

func eraseEvent(v *visit) error {
	id := v.request.PathValue("event")
	return v.done(v.Events.Erase(v.ctx, v.caller, id), v.base()+"/events/"+url.PathEscape(id), "erased")
}
