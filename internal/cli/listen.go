package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/cli/forward"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
)

type listenCommand struct {
	remote     `embed:""`
	Events     []string `placeholder:"PATTERN" help:"Only these types, such as order.*."`
	ForwardTo  string   `placeholder:"URL" help:"Your application, which gets each event as a signed delivery."`
	Secret     string   `env:"ARAUTO_SECRET" help:"Sign with this. Without it, a secret is made up and printed."`
	Profile    string   `default:"sursa" help:"The built-in wire format to forward in."`
	Batch      int      `placeholder:"EVENTS" help:"Forward in batches of up to this many."`
	APIVersion string   `placeholder:"VERSION" help:"Show events as a webhook gets them that pins this version."`
}

func (c *listenCommand) Run(ctx context.Context, terminal *Terminal) error {
	forwarder, err := c.newForwarder(terminal)
	if err != nil {
		return err
	}
	// Asking for what is far ahead gives the feed's present end, whatever this machine's clock says.
	page, err := c.client().Feed(ctx, client.FeedQuery{Types: c.Events, Since: time.Now().AddDate(100, 0, 0)})
	if err != nil {
		return err
	}
	if forwarder != nil {
		// Under --json, standard output holds events and nothing else.
		map[bool]func(string, ...any){false: terminal.printf, true: terminal.notef}[c.JSON]("Forwarding, signed with %s\n", forwarder.webhook.Secrets[0].Text)
	}
	terminal.notef("Listening for events from now on. Ctrl-C stops.\n")

	for cursor := page.NextCursor; ; {
		page, err := c.client().Feed(ctx, client.FeedQuery{Types: c.Events, Cursor: cursor, APIVersion: c.APIVersion, Wait: 25 * time.Second})
		switch refusal, refused := errors.AsType[*client.Error](err); {
		case errors.Is(ctx.Err(), context.Canceled):
			return nil
		case refused && refusal.Status < http.StatusInternalServerError && refusal.Status != http.StatusTooManyRequests:
			return err
		case err != nil:
			terminal.notef("Cannot read the feed; will keep trying: %s\n", hook.Printable(err.Error(), hook.MaxNameBytes))
			select {
			case <-time.After(max(time.Second, cmp.Or(refusal, new(client.Error)).RetryAfter)):
			case <-ctx.Done():
			}
			continue
		}
		for events := range slices.Chunk(page.Events, max(1, c.Batch)) {
			for i := range events {
				if err := c.print(terminal, &events[i]); err != nil {
					return err
				}
			}
			if forwarder != nil {
				forwarder.send(ctx, events)
			}
		}
		cursor = page.NextCursor
	}
}

func (c *listenCommand) print(terminal *Terminal, event *client.Event) error {
	if c.JSON {
		return printJSON(terminal, event)
	}
	terminal.printf("%s\n", hook.Printable(fmt.Sprintf("%s  %s  %s  %s", time.Now().Format(time.TimeOnly), event.Type, event.ID, event.Data), 400))
	return nil
}

// forwarder stands in for a webhook, with a sequence of its own from 1.
type forwarder struct {
	terminal *Terminal
	target   *forward.Target
	format   *profile.Profile
	webhook  *hook.Webhook
	sequence int64
}

func (c *listenCommand) newForwarder(terminal *Terminal) (*forwarder, error) {
	if c.ForwardTo == "" {
		return nil, nil
	}
	profiles, err := profile.Compile(nil)
	if err != nil {
		return nil, err
	}
	secret := cmp.Or(c.Secret, hook.NewSecretText())
	f := &forwarder{terminal: terminal, webhook: &hook.Webhook{Profile: c.Profile, ID: hook.NewWebhookID(), Payload: hook.Full, Batch: hook.Batch{MaxEvents: c.Batch}, Secrets: hook.Secrets{{Text: secret}}}}
	if f.format, err = profiles.Find("--profile", c.Profile); err != nil {
		return nil, err
	}
	if f.target, err = forward.NewTarget(c.ForwardTo, 5*time.Minute); err != nil { // long enough to sit at a breakpoint
		return nil, err
	}
	return f, cmp.Or(hook.CheckPasted("--forward-to", c.ForwardTo), hook.CheckSecretText("--secret", secret), f.format.Check(f.webhook))
}

// send waits for an application that is restarting, but goes on after any answer.
func (f *forwarder) send(ctx context.Context, events []client.Event) {
	deliveries := make([]profile.Delivery, len(events))
	for i, event := range events {
		f.sequence++
		deliveries[i] = profile.Delivery{Webhook: f.webhook, DeliveryID: f.sequence, Sequence: f.sequence, Attempt: 1, Event: &hook.Event{
			OrgID: event.OrgID, ID: event.ID, Type: event.Type, APIVersion: event.APIVersion, CreatedAt: event.CreatedAt, Data: event.Data,
			Object: hook.Object(orZero(event.Object)), Erased: event.Erased, Extras: hook.Extras{ContentType: event.ContentType},
		}}
		if raw := event.Raw; raw != nil { // so that it is forwarded byte for byte, as a webhook would get it
			deliveries[i].Event.ContentType = raw.ContentType
			deliveries[i].Event.Data, _ = json.Marshal(raw.Body) // which is a string
		}
	}
	for waiting := false; ctx.Err() == nil; waiting = true {
		sentAt, status := time.Now(), 0
		for i := range deliveries {
			deliveries[i].SentAt = sentAt
		}
		message, _, err := render.Message(f.format, deliveries...)
		if err == nil {
			status, err = f.target.Post(ctx, message.Header, message.Body.Bytes())
		}
		switch {
		case err == nil:
			f.terminal.notef("          -> %d %s in %s\n", status, http.StatusText(status), time.Since(sentAt).Round(time.Millisecond))
			return
		case !forward.IsUnreachable(err):
			f.terminal.notef("          -> %s\n", hook.Printable(err.Error(), hook.MaxNameBytes))
			return
		case !waiting:
			f.terminal.notef("          -> %v; waiting for your application\n", err)
		}
		time.Sleep(300 * time.Millisecond)
	}
}
