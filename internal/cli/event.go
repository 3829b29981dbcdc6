package cli

import (
	"context"
	"strconv"
	"time"

	"github.com/arauto-webhooks/arauto/client"
)

type eventCommand struct {
	remote `embed:""`

	Publish          eventPublish          `cmd:"" help:"Publish one event, or a file of JSON Lines."`
	Broadcast        eventBroadcast        `cmd:"" help:"Publish an event to every org."`
	List             eventList             `cmd:"" help:"Read the feed, oldest first."`
	Search           eventSearch           `cmd:"" help:"Find events, newest first, with how their deliveries stand."`
	Trace            eventTrace            `cmd:"" help:"Say which webhooks got an event, and why the others did not."`
	Get              eventGet              `cmd:"" help:"Show an event."`
	Erase            eventErase            `cmd:"" help:"Erase an event's data, and cancel its pending deliveries."`
	PreviewFilter    eventPreview          `cmd:"" help:"Try a webhook's filter on the latest events."`
	PreviewTransform eventPreviewTransform `cmd:"" help:"Try a transformation on the latest events."`
}

var eventLayout = layout[client.Event]{
	{"id", true, func(e *client.Event) string { return e.ID }},
	{"type", true, func(e *client.Event) string { return e.Type }},
	{"created", true, func(e *client.Event) string { return when(e.CreatedAt) }},
	{"object", true, objectOf},
	{"data", false, func(e *client.Event) string { return string(e.Data) }},
}

type eventList struct {
	APIVersion       string `placeholder:"VERSION" help:"As a webhook that pins this version gets them."`
	Webhook          string `placeholder:"ID" help:"Only the events that this webhook was owed, or missed while disabled."`
	typeAndTimeFlags `embed:""`
	Limit            int `default:"50" help:"How many; 0 is all."`
}

func (c *eventList) Run(ctx context.Context, api *client.Client, out *output) error {
	query := client.FeedQuery{
		WebhookID: c.Webhook, APIVersion: c.APIVersion,
		Types: c.Type, Since: time.Time(c.Since), Until: time.Time(c.Until),
	}
	return eventLayout.list(out, api.Events(ctx, query), c.Limit)
}

type eventGet struct {
	ID string `arg:"" help:"The event's id."`
}

func (c *eventGet) Run(ctx context.Context, api *client.Client, out *output) error {
	return eventLayout.one(out)(api.Event(ctx, c.ID))
}

type eventErase struct {
	eventGet `embed:""`
	Yes      bool `required:"" help:"Confirm it, since it cannot be undone."`
}

func (c *eventErase) Run(ctx context.Context, api *client.Client, out *output) error {
	return out.gone(c.ID+"/data", api.EraseEventData(ctx, c.ID))
}

type eventPreview struct {
	Filter string   `arg:"" help:"A CEL expression, such as: data.total > 100"`
	Type   []string `placeholder:"PATTERN" help:"Only these types, such as order.*."`
}

func (c *eventPreview) Run(ctx context.Context, api *client.Client, out *output) error {
	results, err := api.PreviewFilter(ctx, c.Filter, c.Type...)
	if err != nil {
		return err
	}
	return layout[client.FilterResult]{
		{"event", true, func(r *client.FilterResult) string { return r.EventID }},
		{"type", true, func(r *client.FilterResult) string { return r.EventType }},
		{"matches", true, func(r *client.FilterResult) string { return strconv.FormatBool(r.Matches) }},
		{"problem", true, func(r *client.FilterResult) string { return onlyIf(r.Failed, "fails: ") + r.Problem }},
	}.list(out, each(results), 0)
}
