package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/client"
)

type deliveryCommand struct {
	remote `embed:""`

	List      deliveryList      `cmd:"" help:"List the org's deliveries or a webhook's, newest first."`
	Get       deliveryGet       `cmd:"" help:"Show a delivery with every attempt."`
	Request   deliveryRequest   `cmd:"" help:"Print what an attempt sent: as a curl command, or with --json for arauto verify."`
	Cancel    deliveryCancel    `cmd:"" help:"Take a pending delivery out of its lane."`
	Redeliver deliveryRedeliver `cmd:"" help:"Send a finished delivery again, or try a pending one now."`
}

func answerOf(attempt *client.Attempt) string {
	return cmp.Or(attempt.Error, "HTTP "+number(attempt.StatusCode))
}

var deliveryLayout = layout[client.Delivery]{
	{"id", true, func(d *client.Delivery) string { return number(d.ID) }},
	{"webhook", true, func(d *client.Delivery) string { return d.WebhookID }},
	{"sequence", true, func(d *client.Delivery) string { return number(d.Sequence) }},
	{"event", true, func(d *client.Delivery) string { return d.EventID }},
	{"type", true, func(d *client.Delivery) string { return d.EventType }},
	{"status", true, func(d *client.Delivery) string { return d.Status }},
	{"attempts", true, func(d *client.Delivery) string { return number(len(d.Attempts)) }},
	{"next attempt", true, func(d *client.Delivery) string { return when(d.NextAttemptAt) }},
	{"last answer", true, func(d *client.Delivery) string {
		if len(d.Attempts) == 0 {
			return ""
		}
		return answerOf(&d.Attempts[len(d.Attempts)-1])
	}},
	{"filter", false, func(d *client.Delivery) string {
		return onlyIf(d.Unfiltered, "cost too much on this event, and so let it through")
	}},
	{"payload", false, func(d *client.Delivery) string { return onlyIf(d.PayloadSource != "preview", string(d.Payload)) }},
	{"payload if sent now", false, func(d *client.Delivery) string { return onlyIf(d.PayloadSource == "preview", string(d.Payload)) }},
}

type deliveryList struct {
	Webhook    string `arg:"" optional:"" help:"The webhook's id."`
	eventFlags `embed:""`
	Status     string `help:"Only those that are pending, succeeded, exhausted or cancelled."`
	Event      string `help:"Only that of this event."`
	Limit      int    `default:"50" help:"How many; 0 is all."`
}

func (c *deliveryList) Run(ctx context.Context, api *client.Client, out *output) error {
	filter := client.DeliveryFilter{Status: c.Status, EventID: c.Event, Type: strings.Join(c.Type, ","), Object: c.object(), Channel: string(c.Channel), Since: time.Time(c.Since), Until: time.Time(c.Until)}
	if c.Webhook == "" {
		return deliveryLayout.list(out, api.OrgDeliveries(ctx, filter), c.Limit)
	}
	// A script may count on the columns of a webhook's own list.
	return slices.Delete(slices.Clone(deliveryLayout), 1, 2).list(out, api.Deliveries(ctx, c.Webhook, filter), c.Limit)
}

type deliveryGet struct {
	webhookArg `embed:""`
	Delivery   int64 `arg:"" help:"The delivery's id."`
}

func (c *deliveryGet) Run(ctx context.Context, api *client.Client, out *output) error {
	delivery, err := api.Delivery(ctx, c.Webhook, c.Delivery)
	if err := deliveryLayout.one(out)(delivery, err); err != nil || out.json || len(delivery.Attempts) == 0 {
		return err
	}
	out.printf("\n")
	table := newTable(out.Out, "ATTEMPT", "STARTED", "TOOK", "ANSWER", "BODY")
	for _, attempt := range delivery.Attempts {
		table.row(number(attempt.Number), when(attempt.StartedAt), number(attempt.DurationMS)+" ms", answerOf(&attempt),
			cmp.Or(attempt.ResponseBody, onlyIf(attempt.ResponseHidden, "(this key may not read responses)")))
	}
	return table.Flush()
}

type deliveryRedeliver deliveryGet

func (c *deliveryRedeliver) Run(ctx context.Context, api *client.Client, out *output) error {
	return deliveryLayout.one(out)(api.Redeliver(ctx, c.Webhook, c.Delivery))
}

type deliveryCancel deliveryGet

func (c *deliveryCancel) Run(ctx context.Context, api *client.Client, out *output) error {
	return deliveryLayout.one(out)(api.CancelDelivery(ctx, c.Webhook, c.Delivery))
}
