package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
	"github.com/arauto-webhooks/arauto/internal/format/textfile"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

type newEventFlags struct {
	Data          string   `default:"{}" placeholder:"JSON" help:"Its data, or @FILE (default: ${default})."`
	DataByVersion string   `default:"null" placeholder:"JSON" help:"Its data by other API versions, or @FILE."`
	ID            string   `help:"Its id, which makes publishing it again a no-op."`
	Object        string   `placeholder:"TYPE:ID" help:"What it is about."`
	Channel       []string `help:"Its channels."`
}

func (f *newEventFlags) event(terminal *Terminal, eventType string) (event client.NewEvent, err error) {
	event = client.NewEvent{Type: eventType, ID: f.ID, Channels: f.Channel}
	event.Object.Type, event.Object.ID, _ = strings.Cut(f.Object, ":")
	if event.Data, err = terminal.readJSON("--data", f.Data); err != nil {
		return event, err
	}
	byVersion, err := terminal.readJSON("--data-by-version", f.DataByVersion)
	if err == nil && json.Unmarshal(byVersion, &event.DataByVersion) != nil {
		err = errors.New("--data-by-version: must be an object whose names are versions")
	}
	return event, err
}

type eventBroadcast struct {
	Type          string `arg:"" help:"The event's type."`
	newEventFlags `embed:""`
	Yes           bool `required:"" help:"Confirm it, since every org gets it."`
	Detach        bool `help:"Do not wait for the job to end."`
}

func (c *eventBroadcast) Run(ctx context.Context, api *client.Client, out *output) error {
	event, err := c.event(out.Terminal, c.Type)
	if err != nil {
		return err
	}
	job, err := api.Broadcast(ctx, event)
	if err != nil || c.Detach {
		return jobLayout.one(out)(job, err)
	}
	return follow(ctx, api, out, job, 0)
}

type eventPublish struct {
	Type          string `arg:"" optional:"" help:"The event's type."`
	newEventFlags `embed:""`
	File          string `placeholder:"FILE" help:"Publish one event for each line instead, in order; - is standard input."`
	FromLine      int    `help:"Start at this line of the file, to go on after a failure."`
}

var receiptLayout = layout[client.Receipt]{
	{"id", true, func(r *client.Receipt) string { return r.ID }},
	{"type", true, func(r *client.Receipt) string { return r.Type }},
}

func (c *eventPublish) Run(ctx context.Context, api *client.Client, out *output) error {
	if (c.Type == "") == (c.File == "") {
		return errors.New("give an event's type or --file, and not both")
	}
	if c.File != "" && (c.ID != "" || c.Object != "" || c.Channel != nil || c.Data != "{}" || c.DataByVersion != "null") || c.File == "" && c.FromLine != 0 {
		return errors.New("--data, --data-by-version, --id, --object and --channel are for one event, and --from-line is for --file")
	}
	if c.File != "" {
		return c.publishFile(ctx, api, out)
	}
	event, err := c.event(out.Terminal, c.Type)
	if err != nil {
		return err
	}
	receipt, err := api.Publish(ctx, event)
	if err == nil && receipt.Erased {
		out.notef("%s\n", erasedNote)
	}
	return receiptLayout.one(out)(receipt, err)
}

const erasedNote = "The id is that of an erased event, so nothing was stored and nothing will be sent."

// A batch of this many cannot make more deliveries than one may, nor, with one more line, be too large.
const (
	batchEvents              = hook.MaxBatchDeliveries / hook.MaxWebhooksPerOrg
	batchBytes, maxLineBytes = 8 << 20, 2 << 20
)

// batcher stops at the first bad line, with every line before it published, so that order holds when the file is taken up again.
type batcher struct {
	api       *client.Client
	out       *output
	progress  *progress
	events    []client.NewEvent
	lines     []int
	bytes     int
	published int
}

func (c *eventPublish) publishFile(ctx context.Context, api *client.Client, out *output) error {
	input, err := out.open(c.File)
	if err != nil {
		return err
	}
	defer input.Close()
	b := &batcher{api: api, out: out, progress: newProgress(out.Terminal)}
	for line, err := range textfile.Lines(input, maxLineBytes) {
		if err != nil {
			return cmp.Or(b.flush(ctx), fmt.Errorf("%w; the %d events before it are published", err, b.published))
		}
		if line.Number < c.FromLine {
			continue
		}
		event, err := readEvent(line.Text)
		if err != nil {
			return cmp.Or(b.flush(ctx), b.stopped(line.Number, err))
		}
		b.events, b.lines, b.bytes = append(b.events, event), append(b.lines, line.Number), b.bytes+len(line.Text)
		if len(b.events) == batchEvents || b.bytes >= batchBytes {
			if err := b.flush(ctx); err != nil {
				return err
			}
		}
	}
	if err := b.flush(ctx); err != nil || b.published == 0 {
		return cmp.Or(err, fmt.Errorf("the file holds no event from line %d on", max(1, c.FromLine)))
	}
	if !out.json {
		out.printf("Published %d events.\n", b.published)
	}
	return nil
}

func readEvent(line []byte) (client.NewEvent, error) {
	var event struct {
		Type          string                     `json:"type"`
		Data          jsontext.Value             `json:"data"`
		ID            strictjson.ID              `json:"id"`
		Object        client.Object              `json:"object"`
		CreatedAt     time.Time                  `json:"created_at"`
		APIVersion    string                     `json:"api_version"`
		Org           *strictjson.ID             `json:"org"`
		OrgID         int64                      `json:"org_id"` // as event list prints it; it is passed over, so that a feed can be played into another org
		Erased        bool                       `json:"erased"` // likewise
		UID           string                     `json:"uid"`    // likewise
		Channels      []string                   `json:"channels"`
		ContentType   string                     `json:"content_type"`
		DataByVersion map[string]json.RawMessage `json:"data_by_version"`
	}
	if err := strictjson.Decode(line, &event); err != nil {
		return client.NewEvent{}, err
	}
	var org string
	if event.Org != nil {
		org = string(*event.Org)
		if err := hook.OrgName(org).Check("org"); err != nil {
			return client.NewEvent{}, err
		}
	}
	return client.NewEvent{
		Type: event.Type, Data: json.RawMessage(event.Data), ID: string(event.ID), Object: event.Object,
		CreatedAt: event.CreatedAt, APIVersion: event.APIVersion, Org: org, Channels: event.Channels, ContentType: event.ContentType, DataByVersion: event.DataByVersion,
	}, nil
}

func (b *batcher) flush(ctx context.Context) error {
	events, lines := b.events, b.lines
	if b.events, b.lines, b.bytes = nil, nil, 0; len(events) == 0 {
		return nil
	}
	receipts, err := b.api.PublishBatch(ctx, events)
	if refusal, refused := errors.AsType[*client.Error](err); refused {
		var bad int
		if _, scanErr := fmt.Sscanf(refusal.Field, "events[%d]", &bad); scanErr == nil && bad < len(events) {
			b.events, b.lines = events[:bad], lines[:bad]
			refusal.Detail = strings.TrimLeft(strings.TrimPrefix(refusal.Detail, fmt.Sprintf("events[%d]", bad)), ".: ")
			return cmp.Or(b.flush(ctx), b.stopped(lines[bad], refusal))
		}
	}
	if refusal, refused := errors.AsType[*client.Error](err); err != nil && (!refused || refusal.Status >= http.StatusInternalServerError) {
		err = fmt.Errorf("%w; lines %d to %d may or may not be stored, and without ids would be published twice", err, lines[0], lines[len(lines)-1])
	}
	if err != nil {
		return b.stopped(lines[0], explainRemote(err))
	}
	for i := 0; b.out.json && err == nil && i < len(receipts); i++ {
		err = printJSON(b.out.Terminal, &receipts[i])
	}
	for i := range receipts {
		if receipts[i].Erased {
			b.out.notef("Line %d: %s\n", lines[i], erasedNote)
		}
	}
	b.published += len(receipts)
	b.progress.report("%d events published", b.published)
	return err
}

func (b *batcher) stopped(line int, cause error) error {
	return fmt.Errorf("line %d: %w\n%d events before it are published; go on with --from-line %[1]d", line, cause, b.published)
}
