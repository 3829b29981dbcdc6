package console

import (
	"github.com/arauto-webhooks/arauto/internal/service"
)

// eventPage shows an event, its deliveries, and why each other webhook did not get it.
type eventPage struct {
	Event       *service.EventTrace
	WebhookURLs urlsByWebhookID
	// DeletedDeliveries is the least number of deliveries that were deleted together with their webhooks.
	DeletedDeliveries int
}

func (eventPage) templateName() string { return "event" }

func showEvent(v *visit) error {
	trace, err := v.Feed.Trace(v.ctx, v.caller, v.eventID())
	if err != nil {
		return err
	}
	urls, err := v.webhookURLs()
	if err != nil {
		return err
	}
	return v.render(eventPage{
		Event:             trace,
		WebhookURLs:       urls,
		DeletedDeliveries: max(0, trace.Made-len(trace.Receivers)),
	})
}

func eraseEvent(v *visit) error {
	if err := v.Events.Erase(v.ctx, v.caller, v.eventID()); err != nil {
		return err
	}
	return v.redirectDone(v.eventPath(v.eventID()), "erased")
}
