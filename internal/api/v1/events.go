package v1

import (
	"bytes"
	"context"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/format/intake"
	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type object struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

// NewEvent is exported only because embedding needs it.
type NewEvent struct {
	Type          string               `json:"type" example:"order.paid"`
	Data          rest.JSON            `json:"data" doc:"Any JSON value of up to 1 MiB. It is delivered as written."`
	ID            *string              `json:"id,omitempty" pattern:"^[A-Za-z0-9_-]{1,64}$" doc:"Unique in the org. The same event again is a no-op."`
	Object        *object              `json:"object,omitempty" doc:"What the event is about."`
	CreatedAt     *time.Time           `json:"created_at,omitempty"`
	APIVersion    *string              `json:"api_version,omitempty"`
	DataByVersion map[string]rest.JSON `json:"data_by_version,omitempty" doc:"The data for webhooks that pin another API version. It counts towards the 1 MiB."`
	Channels      hook.Channels        `json:"channels,omitempty" doc:"A webhook that has channels gets only the events that share one."`
	ContentType   string               `json:"content_type,omitempty" doc:"Says that data is a string, whose text is the body in a profile that sends the data alone."`

	cloudEvents *intake.CloudEvents
}

// ReadOtherForm implements [rest.OtherForms].
func (e *NewEvent) ReadOtherForm(header http.Header, raw []byte) (isCloudEvents bool, err error) {
	e.cloudEvents, err = intake.ReadCloudEvents(header, raw)
	return e.cloudEvents != nil || err != nil, err
}

func (e *NewEvent) isBatch() bool { return e.cloudEvents != nil && e.cloudEvents.IsBatch }

// published must not be called on a batch.
func (e *NewEvent) published() service.NewEvent {
	if e.cloudEvents != nil {
		return e.cloudEvents.Events[0]
	}
	published := service.NewEvent{ID: e.ID, Type: e.Type, APIVersion: e.APIVersion, CreatedAt: e.CreatedAt, Data: e.Data}
	published.Channels, published.ContentType = e.Channels, e.ContentType
	if len(e.DataByVersion) > 0 {
		published.DataByVersion = map[string][]byte{}
	}
	for version, data := range e.DataByVersion {
		published.DataByVersion[version] = data
	}
	if e.Object != nil {
		published.Object = &hook.Object{Type: e.Object.Type, ID: e.Object.ID}
	}
	return published
}

type batchEvent struct {
	NewEvent
	Org batchOrg `json:"org,omitzero" doc:"With an operator key: the id or external id of this event's org."`
}

// batchOrg tells an org that is null, which is an error, from one that is left out, which means the request's org.
type batchOrg struct {
	name    strictjson.ID
	isGiven bool
}

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (o *batchOrg) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	o.isGiven = true
	return o.name.UnmarshalJSONFrom(decoder)
}

// Schema keeps the type out of the document's components. TransformSchema completes it.
func (batchOrg) Schema(huma.Registry) *huma.Schema { return &huma.Schema{Type: huma.TypeString} }

// TransformSchema says that an org's id may be a number.
func (*batchEvent) TransformSchema(_ huma.Registry, schema *huma.Schema) *huma.Schema {
	schema.Properties["org"] = &huma.Schema{
		Description: schema.Properties["org"].Description, OneOf: []*huma.Schema{{Type: huma.TypeString}, {Type: huma.TypeInteger}},
	}
	return schema
}

type batchEvents []batchEvent

// UnmarshalJSONFrom stops one past the limit, because 16 MiB of {} would decode into a gigabyte.
func (b *batchEvents) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '[' {
		return json.UnmarshalDecode(decoder, (*[]batchEvent)(b))
	}
	*b = nil
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != ']' {
		if len(*b) > hook.MaxBatchEvents {
			err = decoder.SkipValue()
			continue
		}
		*b = append(*b, batchEvent{})
		err = json.UnmarshalDecode(decoder, &(*b)[len(*b)-1])
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

func (batchEvents) Schema(registry huma.Registry) *huma.Schema {
	return registry.Schema(reflect.TypeFor[[]batchEvent](), true, "")
}

type batch struct {
	Events batchEvents `json:"events" minItems:"1" maxItems:"1000"`

	cloudEvents *intake.CloudEvents
}

// ReadOtherForm implements [rest.OtherForms].
func (b *batch) ReadOtherForm(header http.Header, raw []byte) (isCloudEvents bool, err error) {
	b.cloudEvents, err = intake.ReadCloudEvents(header, raw)
	return b.cloudEvents != nil || err != nil, err
}

type receipt struct {
	ID        string    `json:"id"`
	Type      string    `json:"type"`
	OrgID     int64     `json:"org_id"`
	CreatedAt time.Time `json:"created_at"`
	Erased    bool      `json:"erased,omitempty" doc:"The id is that of an erased event, so nothing was stored and nothing will be sent."`
}

func viewReceipt(r *hook.Receipt) receipt {
	return receipt{ID: r.ID, Type: r.Type, OrgID: r.OrgID, CreatedAt: r.CreatedAt.Truncate(time.Second), Erased: r.Erased}
}

type receipts struct {
	Data []receipt `json:"data"`
}

// publishResult is a receipt. For a batch of CloudEvents, which senders post to the same URL, it is their receipts.
type publishResult struct {
	single receipt
	batch  *receipts
}

// MarshalJSON implements [json.Marshaler].
func (r publishResult) MarshalJSON() ([]byte, error) {
	var response any = r.single
	if r.batch != nil {
		response = r.batch
	}
	var text bytes.Buffer
	err := rest.Encode(&text, response)
	return text.Bytes(), err
}

// Schema describes the response to the only body that the document describes.
func (publishResult) Schema(registry huma.Registry) *huma.Schema {
	return registry.Schema(reflect.TypeFor[receipt](), true, "")
}

func viewReceipts(stored []hook.Receipt, err error) (*receipts, error) {
	if err != nil {
		return nil, err
	}
	response := &receipts{Data: make([]receipt, len(stored))}
	for i := range stored {
		response.Data[i] = viewReceipt(&stored[i])
	}
	return response, nil
}

func (a api) registerEvents(style *rest.Style) {
	const tag, maxBatchBytes = "Events", 16 << 20
	rest.Handle(style, rest.Route{
		Pattern: "POST /events", ID: "publishEvent", Tag: tag, Summary: "Publish an event", Status: http.StatusAccepted,
		Description: needsPublish + " The answer comes only once the event is on disk. It also takes a CloudEvent, in structured or binary mode." +
			" A batch of CloudEvents gets the response of /events/batch.",
	}, func(ctx context.Context, caller *service.Caller, _ *none, body *NewEvent) (*publishResult, error) {
		if body.isBatch() {
			stored, err := viewReceipts(a.Events.PublishCloudEvents(ctx, caller, body.cloudEvents.Events))
			return &publishResult{batch: stored}, err
		}
		publish := a.Events.Publish
		if body.cloudEvents != nil {
			publish = a.Events.PublishCloudEvent
		}
		stored, err := publish(ctx, caller, body.published())
		if err != nil {
			return nil, err
		}
		return &publishResult{single: viewReceipt(stored)}, nil
	})
	rest.Handle(style, rest.Route{
		Pattern: "POST /events/batch", ID: "publishEvents", Tag: tag, Summary: "Publish events together", Status: http.StatusAccepted,
		Description:  needsPublish + " They are stored in order, all or none. It also takes a batch of CloudEvents.",
		MaxBodyBytes: maxBatchBytes,
	}, func(ctx context.Context, caller *service.Caller, _ *none, body *batch) (*receipts, error) {
		if body.cloudEvents != nil {
			return viewReceipts(a.Events.PublishCloudEvents(ctx, caller, body.cloudEvents.Events))
		}
		published := make([]service.NewEvent, len(body.Events))
		for i := range body.Events {
			published[i] = body.Events[i].published()
			if org := body.Events[i].Org; org.isGiven {
				published[i].Org = new(hook.OrgName(org.name))
			}
		}
		return viewReceipts(a.Events.PublishBatch(ctx, caller, published))
	})
	rest.Handle(style, rest.Route{
		Pattern: "POST /events/broadcast", ID: "broadcastEvent", Tag: tag, Summary: "Publish an event to every org", Status: http.StatusAccepted,
		Description: needsOperator + " A job publishes it once to each org that exists now, under one id.",
	}, func(ctx context.Context, caller *service.Caller, _ *none, body *NewEvent) (*job, error) {
		if body.isBatch() {
			return nil, hook.Errorf(hook.CodeMalformed, "a broadcast takes one event, and not a batch")
		}
		event := body.published()
		if event.Org != nil {
			return nil, hook.Invalid("org", "cannot go with a broadcast, which is to every org")
		}
		return jobs.one(a.Events.Broadcast(ctx, caller, event))
	})
	rest.Handle(style, rest.Route{
		Pattern: "DELETE /events/{event_id}/data", ID: "eraseEventData", Tag: tag, Summary: "Erase an event's data",
		Description: needsManage + " The data becomes null, receivers' answers to it are dropped, and its pending deliveries are cancelled.",
	}, func(ctx context.Context, caller *service.Caller, path *eventPath, _ *none) (*none, error) {
		return nil, a.Events.Erase(ctx, caller, path.EventID)
	})
}
