package v1

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type transform struct {
	Body        string `json:"body" doc:"A CEL expression over id, type, created_at, object and data. A map or a list is sent as JSON, and a string as it is."`
	ContentType string `json:"content_type,omitempty" doc:"Required for a string."`
}

type batching struct {
	MaxEvents int `json:"max_events" minimum:"0" maximum:"1000" doc:"0 turns batches off."`
	MaxWaitMS int `json:"max_wait_ms,omitempty" minimum:"0" maximum:"60000" doc:"How long an event waits for others. Without it, a batch is whatever is due."`
}

type transformTrial struct {
	Transform  transform `json:"transform"`
	Types      typeList  `json:"type,omitempty" doc:"Only the events of these types or patterns."`
	Example    string    `json:"example,omitempty" doc:"A type whose example in the catalog is used instead of events."`
	APIVersion string    `json:"api_version,omitempty" doc:"As a webhook that pins this version sees them."`
}

type transformResult struct {
	EventID     string  `json:"event_id"`
	EventType   string  `json:"event_type"`
	Body        *string `json:"body" doc:"Byte for byte. Null where there is a problem."`
	ContentType string  `json:"content_type"`
	Problem     *string `json:"problem"`
}

type transformPreview struct {
	Data []transformResult `json:"data"`
}

type starter struct {
	Name                 string  `json:"name"`
	Body                 string  `json:"body"`
	MaxRequestsPerSecond float64 `json:"max_requests_per_second" doc:"The rate that a webhook gets with this starter, unless it is given another."`
	Query                string  `json:"query,omitempty" doc:"A parameter that is added to the URL of a webhook with this starter."`
}

type starters struct {
	Data []starter `json:"data"`
}

func (a api) registerShaping(style *rest.Style) {
	const tag = webhooksTag
	rest.Handle(style, rest.Route{
		Pattern: "POST /transform-preview", ID: "previewTransform", Tag: tag, Summary: "Try a transformation on the latest 20 events", NotIdempotent: true,
		Description: needsEvents + " It stops early once the bodies come to 1 MiB.",
	}, func(ctx context.Context, caller *service.Caller, _ *none, body *transformTrial) (*transformPreview, error) {
		results, err := a.Feed.PreviewTransform(ctx, caller, service.TransformTrial{Transform: hook.Transform(body.Transform), Types: body.Types, Example: body.Example, APIVersion: body.APIVersion})
		if err != nil {
			return nil, err
		}
		preview := &transformPreview{Data: make([]transformResult, len(results))}
		for i, result := range results {
			event := result.Delivery.Event
			if preview.Data[i] = (transformResult{EventID: event.ID, EventType: event.Type, ContentType: result.ContentType, Problem: rest.OrNull(result.Problem)}); result.Problem == "" {
				preview.Data[i].Body = new(string(result.Body.Bytes()))
			}
		}
		return preview, nil
	})
	rest.Handle(style, rest.Route{Pattern: "GET /transform-starters", ID: "listTransformStarters", Tag: tag, Summary: "List transformations to begin from", Description: "Needs any org's key."},
		func(_ context.Context, caller *service.Caller, _, _ *none) (*starters, error) {
			all, err := a.Catalog.Starters(caller)
			shown := new(starters)
			for _, one := range all {
				shown.Data = append(shown.Data, starter(one))
			}
			return shown, err
		})
}
