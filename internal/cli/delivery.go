package cli

import (
	"cmp"
	"context"

	"github.com/arauto-webhooks/arauto/client"
)

type deliveryCommand struct {
	remote `embed:""`

	List      deliveryList      `cmd:"" help:"List a webhook's deliveries, newest first."`
	Get       deliveryGet       `cmd:"" help:"Show a delivery with every attempt."`
	Redeliver deliveryRedeliver `cmd:"" help:"Send a finished delivery again, or try a pending one now."`
}

func answerOf(attempt *client.Attempt) string {
	return cmp.Or(attempt.Error, "HTTP "+number(attempt.StatusCode))
}

var deliveryLayout = layout[client.Delivery]{
	{"id", true, func(d *client.Delivery) string { return number(d.ID) }},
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
	{"payload", false, func(d *client.Delivery) string { return string(d.Payload) }},
}

type deliveryList struct {
	webhookArg `embed:""`
	Status     string `help:"Only those that are pending, succeeded, exhausted or cancelled."`
	Event      string `help:"Only that of this event."`
	Limit      int    `default:"50" help:"How many; 0 is all."`
}

func (c *deliveryList) Run(ctx context.Context, api *client.Client, out *output) error {
	return deliveryLayout.list(out, api.Deliveries(ctx, c.Webhook, client.DeliveryFilter{Status: c.Status, EventID: c.Event}), c.Limit)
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
		table.row(number(attempt.Number), when(attempt.StartedAt), number(attempt.DurationMS)+" ms", answerOf(&attempt), attempt.ResponseBody)
	}
	return table.Flush()
}

type deliveryRedeliver deliveryGet

func (c *deliveryRedeliver) Run(ctx context.Context, api *client.Client, out *output) error {
	return deliveryLayout.one(out)(api.Redeliver(ctx, c.Webhook, c.Delivery))
}
