package service

import (
	"context"
	"errors"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
)

// previewSize is how many of the latest events a filter or a transformation is tried on.
const previewSize = 20

// JudgedEvent is an event, and what a filter makes of it.
type JudgedEvent struct {
	*hook.Event
	expr.FilterResult
}

// Preview tries a filter on the latest events of some types, newest first.
func (s *Feed) Preview(ctx context.Context, caller *Caller, expression string, types []string, apiVersion string) ([]JudgedEvent, error) {
	latest, err := s.History(ctx, caller, types, time.Time{}, previewSize)
	if err != nil {
		return nil, err
	}
	err = s.options.compute(ctx, func() error {
		_, err := expr.CompileFilter(expression)
		return err
	})
	if err != nil {
		return nil, err
	}
	judged := make([]JudgedEvent, len(latest.Items))
	for i, event := range latest.Items {
		verdict, err := s.options.Ingester.Judge(ctx, event.Event, expression, apiVersion)
		if err != nil {
			return nil, err
		}
		judged[i] = JudgedEvent{event.Event, verdict}
	}
	return judged, nil
}

// TransformTrial is a transformation to try on the latest events of some types, or else on the catalog's example of one.
type TransformTrial struct {
	Transform  hook.Transform
	Types      []string
	Example    string
	APIVersion string
}

// TransformedEvent is an event with its body, or else the Problem.
type TransformedEvent struct {
	render.Part
	Problem string
}

// PreviewTransform returns the newest first, and stops once their bodies come to 1 MiB.
func (s *Feed) PreviewTransform(ctx context.Context, caller *Caller, trial TransformTrial) (results []TransformedEvent, _ error) {
	if err := caller.requireInOrg(auth.ReadEvents); err != nil {
		return nil, err
	}
	if trial.Transform.Body == "" {
		return nil, hook.Invalid("transform.body", "is required")
	}
	if err := s.options.compute(ctx, func() error { return expr.CheckTransform(trial.Transform) }); err != nil {
		return nil, err
	}
	events, err := s.triedOn(ctx, caller, &trial)
	webhook := &hook.Webhook{Transform: trial.Transform, APIVersion: trial.APIVersion}
	for size := 0; err == nil && len(results) < len(events) && size < hook.MaxDataBytes; {
		var result TransformedEvent
		err = s.options.compute(ctx, func() (err error) {
			result.Part, err = render.Shape(nil, profile.Delivery{Event: events[len(results)], Webhook: webhook}, expr.Full)
			return err
		})
		if failure, failed := errors.AsType[*expr.TransformError](err); failed {
			result.Problem, err = failure.Detail, nil
		}
		results, size = append(results, result), size+result.Body.Len()
	}
	return results, err
}

func (s *Feed) triedOn(ctx context.Context, caller *Caller, trial *TransformTrial) (events []*hook.Event, _ error) {
	if trial.Example != "" {
		if len(trial.Types) > 0 {
			return nil, hook.Invalid("example", "cannot go with type")
		}
		event, err := s.options.example(ctx, "example", trial.Example, trial.APIVersion)
		return []*hook.Event{event}, err
	}
	latest, err := s.History(ctx, caller, trial.Types, time.Time{}, previewSize)
	for _, event := range latest.Items {
		events = append(events, event.Event)
	}
	return events, err
}
