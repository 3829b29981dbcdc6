package console

import (
	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// eventsPage lists an org's events.
type eventsPage struct {
	Events []*service.TracedEvent
}

func (eventsPage) templateName() string { return "events" }

func showEvents(v *visit) error {
	// The service checks the right too, but is not called if the filter is invalid.
	if err := v.caller.Require(auth.ReadEvents); err != nil {
		return err
	}
	events, err := v.findEvents()
	if err := v.attachToForm(err); err != nil {
		return err
	}

	setPagerByPosition(v, events)
	return v.render(eventsPage{Events: events.Items})
}

func (v *visit) findEvents() (hook.PartialPage[service.TracedEvent], error) {
	filter, err := v.readEventFilter()
	if err != nil {
		return hook.PartialPage[service.TracedEvent]{}, err
	}
	return v.searchEvents(hook.EventSearch{EventFilter: filter, Text: v.form.text("text")}, pageSize)
}

// searchEvents returns one page of the events that match.
func (v *visit) searchEvents(search hook.EventSearch, size int) (hook.PartialPage[service.TracedEvent], error) {
	return fillPage(v, size, func(past hook.Position, limit int) (hook.PartialPage[service.TracedEvent], error) {
		search.Past = past
		search.Limit = limit
		return v.Feed.Search(v.ctx, v.caller, search)
	})
}
