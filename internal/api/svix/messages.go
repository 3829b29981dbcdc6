package svix

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// MessageOut is exported only because embedding needs it.
type MessageOut struct {
	ID        string    `json:"id"`
	EventID   *string   `json:"eventId"`
	EventType string    `json:"eventType"`
	Channels  []string  `json:"channels" nullable:"true"`
	Payload   rest.JSON `json:"payload"`
	Timestamp time.Time `json:"timestamp"`
}

func viewMessage(event *hook.Event, withContent bool) MessageOut {
	shown := MessageOut{ID: event.ID, EventID: rest.OrNull(event.UID), EventType: event.Type, Channels: event.Channels, Payload: []byte("{}"), Timestamp: cmp.Or(event.AcceptanceTime(), event.CreatedAt)}
	if withContent {
		shown.Payload = payloadOf(event)
	}
	return shown
}

// payloadOf wraps whatever is no object, since Svix's clients can read nothing else.
func payloadOf(event *hook.Event) []byte {
	switch {
	case event.Erased:
		return []byte(`{"expired":true}`)
	case event.ContentType != "":
		if text := bytes.TrimSpace(event.Text()); bytes.HasPrefix(text, []byte("{")) && json.Valid(text) {
			return text
		}
		return slices.Concat([]byte(`{"raw":`), event.Data, []byte("}"))
	case event.Data[0] != '{':
		return slices.Concat([]byte(`{"data":`), event.Data, []byte("}"))
	}
	return event.Data
}

type transformationsParams struct {
	RawPayload rest.JSON    `json:"rawPayload,omitempty" doc:"A string, which is sent in place of the payload."`
	Headers    hook.Headers `json:"headers,omitempty" doc:"Only content-type, beside rawPayload."`
}

type messageIn struct {
	EventType       string                 `json:"eventType"`
	Payload         rest.JSON              `json:"payload"`
	EventID         *string                `json:"eventId,omitempty" doc:"Unique in the application, for as long as the message is kept."`
	Channels        hook.Channels          `json:"channels,omitempty"`
	Application     *applicationIn         `json:"application,omitempty"`
	Transformations *transformationsParams `json:"transformationsParams,omitempty"`
	RetentionDays   *float64               `json:"payloadRetentionPeriod,omitempty" doc:"90, or the server's retention, which is what applies."`
	RetentionHours  *float64               `json:"payloadRetentionHours,omitempty" doc:"Only the server's retention is taken."`
	DeliverAt       *string                `json:"deliverAt,omitempty" doc:"Not supported."`
	Tags            []string               `json:"tags,omitempty" doc:"Not supported."`
}

func (a api) read(in *messageIn) (event service.NewEvent, err error) {
	const usualDays = 90 // which some clients always send
	event = service.NewEvent{Type: in.EventType, Data: in.Payload, Extras: hook.Extras{Channels: in.Channels}, ShortID: true}
	err = cmp.Or(unsupported("deliverAt", in.DeliverAt != nil), unsupported("tags", len(in.Tags) > 0))
	if in.EventID != nil {
		event.UID, err = *in.EventID, cmp.Or(err, hook.CheckUID("eventId", *in.EventID))
	}
	if days := in.RetentionDays; days != nil && *days != usualDays {
		err = cmp.Or(err, a.Events.CheckRetention("payloadRetentionPeriod", 24**days))
	}
	if in.RetentionHours != nil {
		err = cmp.Or(err, a.Events.CheckRetention("payloadRetentionHours", *in.RetentionHours))
	}
	params := cmp.Or(in.Transformations, new(transformationsParams))
	isRaw := len(params.RawPayload) > 0 && string(params.RawPayload) != "null"
	for name := range params.Headers {
		err = cmp.Or(err, unsupported("transformationsParams."+hook.HeaderField(name), !isRaw || !strings.EqualFold(name, "content-type")))
	}
	if isRaw {
		event.Data, event.ContentType = params.RawPayload, cmp.Or(params.Headers.Get("content-type"), "application/json")
	} else if !bytes.HasPrefix(in.Payload, []byte("{")) {
		err = cmp.Or(err, hook.Invalid("payload", "must be an object"))
	}
	return event, err
}

// Content is exported only because embedding needs it.
type Content struct {
	WithContent bool `query:"with_content" default:"true"`
}

type publishParams struct {
	AppPath
	Content
}

func (a api) createMessage(ctx context.Context, caller *service.Caller, params *publishParams, body *messageIn) (*MessageOut, error) {
	event, err := a.read(body)
	if err = cmp.Or(caller.Require(auth.Publish), err); err == nil {
		err = a.enterOrCreate(ctx, caller, params.App, body.Application)
	}
	if err != nil {
		return nil, err
	}
	published := &hook.Event{Extras: event.Extras}
	if params.WithContent {
		published.Data = bytes.Clone(event.Data) // which is about to be compacted in place
	}
	receipt, err := a.Events.Publish(ctx, caller, event)
	if err != nil {
		return nil, err
	}
	if receipt.IsRepeat { // whose request may have said something else
		if first, err := a.Feed.Get(ctx, caller, receipt.ID); err == nil {
			published = first
		}
	}
	published.ID, published.Type, published.CreatedAt = receipt.ID, receipt.Type, receipt.CreatedAt
	return new(viewMessage(published, params.WithContent)), nil
}

// MessageFilter is exported only because embedding needs it.
type MessageFilter struct {
	Paging
	Content
	Channel    string   `query:"channel"`
	Before     string   `query:"before"`
	After      string   `query:"after"`
	EventTypes []string `query:"event_types,explode"`
	Tag        string   `query:"tag" doc:"Not supported."`
}

func (f *MessageFilter) events() (filter hook.EventFilter, err error) {
	var afterErr, beforeErr error
	filter.Period.Since, afterErr = rest.ParseTime("after", f.After)
	filter.Period.Until, beforeErr = rest.ParseTime("before", f.Before)
	if filter.Channel = f.Channel; f.After != "" {
		filter.Period.Since = filter.Period.Since.Add(time.Nanosecond)
	}
	if f.Before != "" { // nothing lies between two times that are the wrong way round
		filter.Period.Until = hook.Latest(filter.Period.Since, filter.Period.Until)
	}
	filter.Patterns, err = service.ParseTypes("event_types", rest.SplitList(f.EventTypes))
	return filter, cmp.Or(afterErr, beforeErr, err, unsupported("tag", f.Tag != ""))
}

type messageListParams struct {
	AppPath
	MessageFilter
}

func (a api) listMessages(ctx context.Context, caller *service.Caller, params *messageListParams, _ *none) (*listResponse[MessageOut], error) {
	past, pastErr := params.place(func(id string) (hook.Position, error) {
		event, err := a.Feed.Get(ctx, caller, id)
		return hook.Position{At: cmp.Or(event, new(hook.Event)).AcceptedAt}, err
	})
	filter, err := params.events()
	if err = cmp.Or(pastErr, err); err != nil {
		return nil, err
	}
	_, isBackwards := params.past()
	found, err := a.Feed.Search(ctx, caller, hook.EventSearch{EventFilter: filter, Past: past, OldestFirst: isBackwards, Limit: params.Limit})
	view := func(e *service.TracedEvent) MessageOut { return viewMessage(e.Event, params.WithContent) }
	iterator := func(e *service.TracedEvent) string { return iteratorAt(hook.Position{At: e.AcceptedAt}) }
	return listOf(&params.Paging, found, view, iterator), err
}

// MessagePath is exported only because embedding needs it.
type MessagePath struct {
	AppPath
	Message string `path:"msg_id" doc:"The message's id or eventId."`
}

type messageParams struct {
	MessagePath
	Content
}

type exampleIn struct {
	EventType    string `json:"eventType"`
	ExampleIndex *int   `json:"exampleIndex,omitempty" doc:"Only 0."`
}

// pingType is the event type for which Svix has an example without an entry in the catalog.
const pingType = "svix.ping"

// event returns the example to publish. If it has no data, the service takes the catalog's.
func (in *exampleIn) event() service.NewEvent {
	event := service.NewEvent{Type: in.EventType, ShortID: true}
	if in.EventType == pingType {
		event.Data = []byte(`{"success":true}`)
	}
	return event
}

type bulkExpungeIn struct {
	IDs []string `json:"ids,omitempty" doc:"Up to 100 ids or eventIds."`
}

type bulkExpungeOut struct {
	Results map[string]string `json:"results" doc:"For each id, expunged or not-found."`
}

func (a api) expunge(ctx context.Context, caller *service.Caller, name string) error {
	event, err := a.Feed.Get(ctx, caller, name)
	if err != nil {
		return err
	}
	return a.Events.Erase(ctx, caller, event.ID)
}

func (a api) bulkExpunge(ctx context.Context, caller *service.Caller, _ *AppPath, body *bulkExpungeIn) (*bulkExpungeOut, error) {
	const mostIDs = 100
	if len(body.IDs) > mostIDs {
		return nil, hook.Invalid("ids", "must be at most %d", mostIDs)
	}
	for _, name := range body.IDs {
		if err := hook.CheckUID("ids", name); err != nil {
			return nil, err
		}
	}
	done := &bulkExpungeOut{Results: map[string]string{}}
	for _, name := range body.IDs {
		switch err := a.expunge(ctx, caller, name); {
		case err == nil:
			done.Results[name] = "expunged"
		case hook.CodeOf(err) == hook.CodeNotFound:
			done.Results[name] = "not-found"
		default:
			return nil, err
		}
	}
	return done, nil
}

const messagePath = " /app/{app_id}/msg/{msg_id}"

func (a api) registerMessages() {
	const tag = "Message"
	rest.Handle(a.style, rest.Route{Pattern: "POST /app/{app_id}/msg", ID: "createMessage", Tag: tag, Status: http.StatusAccepted}, a.createMessage)
	inApp(a, rest.Route{Pattern: "GET /app/{app_id}/msg", ID: "listMessages", Tag: tag}, a.listMessages)
	inApp(a, rest.Route{Pattern: "GET" + messagePath, ID: "getMessage", Tag: tag},
		func(ctx context.Context, caller *service.Caller, params *messageParams, _ *none) (*MessageOut, error) {
			return viewed(func(e *hook.Event) MessageOut { return viewMessage(e, params.WithContent) })(a.Feed.Get(ctx, caller, params.Message))
		})
	inApp(a, rest.Route{Pattern: "DELETE" + messagePath + "/content", ID: "expungeMessageContent", Tag: tag},
		func(ctx context.Context, caller *service.Caller, path *MessagePath, _ *none) (*none, error) {
			return nil, a.expunge(ctx, caller, path.Message)
		})
	inApp(a, rest.Route{Pattern: "POST /app/{app_id}/msg/bulk-expunge", ID: "bulkExpungeContent", Tag: tag, NotIdempotent: true}, a.bulkExpunge)
	atEndpoint(a, rest.Route{Pattern: "POST" + endpointPath + "/send-example", ID: "sendExample", Tag: "Endpoint"},
		func(ctx context.Context, caller *service.Caller, webhook *hook.Webhook, _ *EndpointPath, body *exampleIn) (*MessageOut, error) {
			if err := unsupported("exampleIndex", *cmp.Or(body.ExampleIndex, new(0)) != 0); err != nil {
				return nil, err
			}
			return viewed(func(r *hook.Receipt) MessageOut {
				return viewMessage(&hook.Event{ID: r.ID, Type: r.Type, CreatedAt: r.CreatedAt}, false)
			})(a.Events.PublishExample(ctx, caller, webhook.ID, body.event()))
		})
}
