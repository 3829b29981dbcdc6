package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/arauto-webhooks/arauto/client"
)

type typeAndTimeFlags struct {
	Type  []string `placeholder:"PATTERN" help:"Only these types, such as order.*."`
	Since moment   `placeholder:"TIME" help:"Accepted from then on: RFC 3339, a date, or 2h for two hours ago."`
	Until moment   `placeholder:"TIME" help:"Accepted before then."`
}

// eventFlags select events.
type eventFlags struct {
	typeAndTimeFlags `embed:""`
	ObjectType       given `placeholder:"TYPE" help:"Only those about this type of object."`
	ObjectID         given `placeholder:"ID" help:"Only those about the object with this id."`
	Channel          given `help:"Only those on this channel."`
}

// given is a filter's value. An empty one, as from a variable that is not set, would select everything.
type given string

func (g *given) UnmarshalText(text []byte) error {
	if *g = given(text); len(text) == 0 {
		return errors.New("is empty")
	}
	return nil
}

// refuseEmpty is [given] for a flag that is shared with commands which take it empty.
func refuseEmpty(parsed *kong.Context, name string) error {
	for _, step := range parsed.Path {
		if step.Flag != nil && step.Flag.Name == name && parsed.Value(step).Len() == 0 {
			return fmt.Errorf("--%s: is empty", name)
		}
	}
	return nil
}

func (f *eventFlags) object() client.Object {
	return client.Object{Type: string(f.ObjectType), ID: string(f.ObjectID)}
}

var foundLayout = layout[client.FoundEvent]{
	{"id", true, func(e *client.FoundEvent) string { return e.ID }},
	{"org", true, func(e *client.FoundEvent) string { return number(e.OrgID) }},
	{"type", true, func(e *client.FoundEvent) string { return e.Type }},
	{"accepted", true, func(e *client.FoundEvent) string { return when(e.AcceptedAt) }},
	{"object", true, func(e *client.FoundEvent) string { return objectOf(&e.Event) }},
	{"deliveries", true, func(e *client.FoundEvent) string {
		counts, parts := map[string]int{}, []string{}
		for _, delivery := range e.Deliveries {
			counts[delivery.Status]++
		}
		for _, status := range slices.Sorted(maps.Keys(counts)) {
			parts = append(parts, number(counts[status])+" "+status)
		}
		return cmp.Or(strings.Join(parts, ", "), "none")
	}},
	{"data", false, func(e *client.FoundEvent) string { return cmp.Or(onlyIf(e.Erased, "erased"), string(e.Data)) }},
}

func objectOf(event *client.Event) string {
	if event.Object == nil {
		return ""
	}
	return event.Object.Type + ":" + event.Object.ID
}

type eventSearch struct {
	Text       string `arg:"" optional:"" help:"Text inside the data, in any letter case."`
	ID         given  `help:"Only the event with this id."`
	eventFlags `embed:""`
	Limit      int `default:"50" help:"How many; 0 is all."`
}

func (c *eventSearch) Run(ctx context.Context, api *client.Client, out *output) error {
	return foundLayout.list(out, api.SearchEvents(ctx, client.EventSearch{
		ID: string(c.ID), Types: c.Type, Object: c.object(), Since: time.Time(c.Since), Until: time.Time(c.Until), Text: c.Text, Channel: string(c.Channel),
	}), c.Limit)
}

type eventTrace eventGet

var skipReasons = map[string]string{
	"not_subscribed": "it was not subscribed to this event", "filtered": "its filter left the event out", "disabled": "it was disabled",
	"created_later": "it was created later", "unknown": "the reason was not kept", "filter_failed": "its filter failed",
}

func whyNotSent(skipped client.NotSent) string {
	reason := cmp.Or(skipReasons[skipped.Reason], skipped.Reason)
	switch {
	case skipped.MissingField != "":
		return reason + "; the event has no field " + skipped.MissingField
	case skipped.Cause != "":
		return reason + "; " + skipped.Cause
	}
	return reason
}

func (c *eventTrace) Run(ctx context.Context, api *client.Client, out *output) error {
	event, err := api.TraceEvent(ctx, c.ID)
	if err := foundLayout.one(out)(event, err); err != nil || out.json {
		return err
	}
	out.printf("\n")
	table := newTable(out.Out, "WEBHOOK", "DELIVERY", "OUTCOME")
	for _, delivery := range event.Deliveries {
		table.row(delivery.WebhookID, number(delivery.ID),
			fmt.Sprintf("%s; attempts: %d%s", delivery.Status, delivery.Attempts, onlyIf(delivery.LastStatusCode != 0, "; last answer: HTTP "+number(delivery.LastStatusCode))))
	}
	for _, skipped := range event.NotSent {
		table.row(skipped.WebhookID, "", "not sent: "+whyNotSent(skipped))
	}
	if made := event.DeliveriesMade; made != nil && *made > len(event.Deliveries) {
		table.row("", "", "it was also owed to a webhook that has since been deleted")
	}
	return table.Flush()
}
