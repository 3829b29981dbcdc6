package service

import (
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/filter"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// previewSize is how many of the latest events a filter is tried on.
const previewSize = 20

// JudgedEvent is an event, and what a filter makes of it.
type JudgedEvent struct {
	*hook.Event
	filter.Verdict
}

// Preview tries a filter on the latest events of some types, newest first.
func (s *Feed) Preview(ctx context.Context, caller *Caller, expression string, types []string) ([]JudgedEvent, error) {
	latest, err := s.History(ctx, caller, types, time.Time{}, previewSize)
	if err != nil {
		return nil, err
	}
	var compiled *filter.Filter
	if err := s.options.compute(ctx, func() (err error) { compiled, err = filter.Compile(expression); return err }); err != nil {
		return nil, err
	}
	judged := make([]JudgedEvent, len(latest.Items))
	for i, event := range latest.Items {
		if err := s.options.Processors.Run(ctx, func() { judged[i] = JudgedEvent{event.Event, compiled.Judge(ctx, filter.NewSubject(event.Event))} }); err != nil {
			return nil, err
		}
	}
	return judged, nil
}
