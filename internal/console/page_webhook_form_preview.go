package console

import (
	"cmp"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// maxPreviewedBodies is how many results of a transformation the form shows.
const maxPreviewedBodies = 3

// webhookPreview holds the results of the form's filter or transformation on the latest events.
type webhookPreview struct {
	Filtered    []service.JudgedEvent
	Transformed []service.TransformedEvent
}

// previewWebhook runs the preview that the visitor asked for, if any. The field "preview" names the pressed button:
// "filter", "transform", or a starter, which is a transformation too.
func (v *visit) previewWebhook(types []*hook.EventType) (webhookPreview, error) {
	// A preview shows real events. The form tells a visitor without this right why there is no preview.
	if !v.form.Has("preview") || !v.can(auth.ReadPayloads) {
		return webhookPreview{}, nil
	}
	patterns, err := service.ParseTypes("events", v.readPatterns())
	if err != nil {
		return webhookPreview{}, err
	}

	if v.form.Get("preview") == "filter" {
		return v.previewFilter()
	}
	return v.previewTransform(firstWithExample(types, patterns))
}

func (v *visit) previewFilter() (webhookPreview, error) {
	results, err := v.Feed.Preview(v.ctx, v.caller, service.FilterTrial{
		Filter:     cmp.Or(v.form.text("filter"), "true"),
		Types:      v.readPatterns(),
		Channels:   v.form.words("channels"),
		APIVersion: v.form.text("api_version"),
	})
	if err != nil {
		return webhookPreview{}, err
	}
	return webhookPreview{Filtered: results}, nil
}

// previewTransform tries the transformation on the latest events.
// If there are none, it uses the catalog's example of exampleType, unless that is empty.
func (v *visit) previewTransform(exampleType string) (webhookPreview, error) {
	if !v.form.HasAny("transform_body") {
		return webhookPreview{}, nil
	}

	trial := service.TransformTrial{
		Transform:  v.readTransform(),
		Types:      v.readPatterns(),
		Channels:   v.form.words("channels"),
		APIVersion: v.form.text("api_version"),
	}
	results, err := v.Feed.PreviewTransform(v.ctx, v.caller, trial)
	if err != nil {
		return webhookPreview{}, err
	}

	if len(results) == 0 && exampleType != "" {
		trial.Types = nil
		trial.Example = exampleType
		results, err = v.Feed.PreviewTransform(v.ctx, v.caller, trial)
		if err != nil {
			return webhookPreview{}, err
		}
	}
	return webhookPreview{Transformed: results[:min(len(results), maxPreviewedBodies)]}, nil
}

// firstWithExample returns the name of the first event type that matches and has example data, or "" if none does.
func firstWithExample(types []*hook.EventType, patterns hook.Patterns) string {
	for _, entry := range types {
		if entry.Sample() != nil && patterns.Match(entry.Name) {
			return entry.Name
		}
	}
	return ""
}
