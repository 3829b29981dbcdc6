package console

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

func showEvents(v *visit) error {
	var found hook.PartialPage[service.TracedEvent]
	filter, err := v.eventFilter()
	if err == nil {
		found, err = v.Feed.Search(v.ctx, v.caller, hook.EventSearch{EventFilter: filter, Text: v.form.text("text"), Past: v.position(), Limit: pageSize})
	}
	if err := v.note(cmp.Or(v.caller.Require(auth.ReadEvents), err)); err != nil {
		return err
	}
	turnStretch(v, found)
	return v.render("events", found.Items)
}

func showEvent(v *visit) error {
	story, err := v.Feed.Trace(v.ctx, v.caller, v.request.PathValue("event"))
	if err != nil {
		return err
	}
	urls, err := v.webhookURLs()
	if err != nil {
		return err
	}
	return v.render("event", struct {
		*service.EventTrace
		URLs map[string]string
		// Gone is how many deliveries, at least, went with their webhooks.
		Gone int
	}{story, urls, max(0, story.Made-len(story.Receivers))})
}

func eraseEvent(v *visit) error {
	id := v.request.PathValue("event")
	return v.done(v.Events.Erase(v.ctx, v.caller, id), v.base()+"/events/"+url.PathEscape(id), "erased")
}

func showPublish(v *visit) error {
	catalog, err := v.Catalog.List(v.ctx, v.caller, hook.CatalogQuery{Limit: pickerSize})
	if err = cmp.Or(v.caller.Require(auth.Operate), err); err != nil {
		return err
	}
	v.fill(map[string]string{"data": "{}"})
	for _, entry := range catalog.Items {
		if entry.Name == v.form.Get("example") {
			v.fill(map[string]string{"name": entry.Name, "data": pretty(entry.Sample())})
		}
	}
	return v.render("publish", slices.DeleteFunc(catalog.Items, func(entry *hook.EventType) bool { return entry.Sample() == nil }))
}

func publish(v *visit) error {
	data, err := v.json("data")
	event := service.NewEvent{Type: v.form.text("name"), Data: data, Object: rest.OrNull(hook.Object{Type: v.form.text("object_type"), ID: v.form.text("object_id")})}
	var receipt *hook.Receipt
	if err = cmp.Or(v.caller.Require(auth.Operate), hook.CheckEventType("name", event.Type), err); err == nil {
		receipt, err = v.Events.Publish(v.ctx, v.caller, event)
	}
	if err != nil {
		return v.refuse(err, showPublish)
	}
	return v.done(nil, v.base()+"/events/"+url.PathEscape(receipt.ID), "published")
}
