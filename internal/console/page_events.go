package console

import (
	"net/http"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// eventsPage lists an org's events.
type eventsPage struct {
	Events []*service.TracedEvent
	// IsSearchDenied is true if the address asks for a search by text or tag that the visitor may not run.
	IsSearchDenied bool
}

func (eventsPage) templateName() string { return "events" }

func showEvents(v *visit) error {
	if v.form.HasAny("text", "tag") && !v.can(auth.ReadPayloads) {
		v.form.addError("", explanation{Text: v.translate("search.no_text")}, http.StatusForbidden)
		return v.render(eventsPage{IsSearchDenied: true})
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
	// A list shows no payloads, so it must not be audited as a read. A text search does read them.
	caller := v.caller
	if search.Text == "" {
		caller = caller.WithoutPayloads()
	}

	return fillPage(v, size, func(past hook.Position, limit int) (hook.PartialPage[service.TracedEvent], error) {
		search.Past = past
		search.Limit = limit
		return v.Feed.Search(v.ctx, caller, search)
	})
}
