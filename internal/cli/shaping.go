package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

type transformFlags struct {
	Transform     *string `xor:"transform" placeholder:"CEL" help:"Make the body with this expression, or @FILE; empty for none."`
	Starter       string  `xor:"transform" placeholder:"NAME" help:"Make the body with one that arauto webhook starters lists, such as slack."`
	TransformType string  `placeholder:"TYPE" help:"The content type, where the expression gives a string."`
}

// transform returns nil if none was given.
func (f *transformFlags) transform(ctx context.Context, api *client.Client, terminal *Terminal) (*client.Transform, error) {
	switch {
	case f.Starter != "":
		starter, err := findStarter(ctx, api, f.Starter)
		return &client.Transform{Body: starter.Body, ContentType: f.TransformType}, err
	case f.Transform == nil && f.TransformType != "":
		return nil, errors.New("--transform-type: needs --transform")
	case f.Transform == nil:
		return nil, nil
	}
	body := []byte(*f.Transform)
	if path, inFile := strings.CutPrefix(*f.Transform, "@"); inFile {
		var err error
		if body, err = terminal.readText(path); err == nil && len(bytes.TrimSpace(body)) == 0 {
			err = errors.New("the file is empty")
		}
		if err != nil {
			return nil, fmt.Errorf("--transform: %w", err)
		}
	}
	return &client.Transform{Body: strings.ReplaceAll(string(body), "\r\n", "\n"), ContentType: f.TransformType}, nil
}

func findStarter(ctx context.Context, api *client.Client, name string) (client.TransformStarter, error) {
	starters, err := api.TransformStarters(ctx)
	var names []string
	for _, starter := range starters {
		if names = append(names, starter.Name); strings.EqualFold(starter.Name, name) {
			return starter, nil
		}
	}
	return client.TransformStarter{}, cmp.Or(err, hook.CheckOneOf("the starter", name, names...))
}

type shapingFlags struct {
	Destination    string `placeholder:"JSON" help:"A queue or a bucket in place of a URL, or @FILE."`
	transformFlags `embed:""`
	APIVersion     *string        `placeholder:"VERSION" help:"Pin the version of the data that it gets; empty for none."`
	Batch          *int           `placeholder:"EVENTS" help:"Send up to this many events in a request; 0 for no batches."`
	BatchWait      *time.Duration `help:"How long an event waits for its batch to fill."`
	Timeout        *string        `placeholder:"SPAN" help:"With an operator key: the timeout of an attempt; empty for the profile's."`
	RetrySchedule  *string        `placeholder:"PAUSE,..." help:"With an operator key: the pauses between attempts; none for no retries, and empty for the profile's."`
}

// shape adds what was given to a change.
func (f *shapingFlags) shape(ctx context.Context, api *client.Client, terminal *Terminal, change *client.WebhookChange) (err error) {
	if f.Destination != "" {
		text, err := terminal.readJSON("--destination", f.Destination)
		if err != nil {
			return err
		}
		if err := strictjson.Decode(text, &change.Destination); err != nil {
			return fmt.Errorf("--destination: %w", err)
		}
	}
	change.APIVersion, change.Timeout = f.APIVersion, f.Timeout
	if f.Batch != nil {
		change.Batch = &client.Batch{MaxEvents: *f.Batch, MaxWaitMS: int(orZero(f.BatchWait).Milliseconds())}
	} else if orZero(f.BatchWait) != 0 {
		return errors.New("--batch-wait: needs --batch")
	}
	switch pauses := givenList(f.RetrySchedule); {
	case pauses == nil:
	case len(pauses) == 0:
		change.RetrySchedule = new([]string)
	case slices.Equal(pauses, []string{"none"}):
		change.RetrySchedule = &[]string{}
	default:
		change.RetrySchedule = &pauses
	}
	change.Transform, err = f.transform(ctx, api, terminal)
	return err
}

func describeBatch(batch client.Batch) string {
	return onlyIf(batch.MaxEvents > 0, "up to "+number(batch.MaxEvents)) + onlyIf(batch.MaxWaitMS > 0, ", waiting "+number(batch.MaxWaitMS)+" ms")
}

type webhookStarters struct {
	Name string `arg:"" optional:"" help:"Print this one's expression, to edit it."`
}

func (c *webhookStarters) Run(ctx context.Context, api *client.Client, out *output) error {
	if c.Name != "" {
		starter, err := findStarter(ctx, api, c.Name)
		for line := range strings.Lines(starter.Body) {
			out.printf("%s\n", hook.Printable(strings.TrimSuffix(line, "\n"), hook.MaxTransformBytes))
		}
		return err
	}
	starters, err := api.TransformStarters(ctx)
	if err != nil {
		return err
	}
	return layout[client.TransformStarter]{{"name", true, func(s *client.TransformStarter) string { return s.Name }}}.list(out, each(starters), 0)
}

type eventPreviewTransform struct {
	transformFlags `embed:""`
	Type           []string `placeholder:"PATTERN" help:"Only these types, such as order.*."`
	Example        string   `placeholder:"TYPE" help:"Use the catalog's example of this type instead."`
	APIVersion     string   `placeholder:"VERSION" help:"As a webhook that pins this version sees them."`
}

func (c *eventPreviewTransform) Run(ctx context.Context, api *client.Client, out *output) error {
	transform, err := c.transform(ctx, api, out.Terminal)
	if transform == nil || err != nil {
		return cmp.Or(err, errors.New("give --transform or --starter"))
	}
	results, err := api.PreviewTransform(ctx, client.TransformTrial{Transform: *transform, Types: c.Type, Example: c.Example, APIVersion: c.APIVersion})
	if err != nil {
		return err
	}
	return layout[client.TransformResult]{
		{"event", true, func(r *client.TransformResult) string { return r.EventID }},
		{"type", true, func(r *client.TransformResult) string { return r.EventType }},
		{"body or problem", true, func(r *client.TransformResult) string { return cmp.Or(r.Problem, r.Body) }},
	}.list(out, each(results), 0)
}
