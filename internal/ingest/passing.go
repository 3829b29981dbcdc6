package ingest

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Passing reports which of some stored events a webhook's filter lets through. An event on which the filter fails does not pass.
func (in *Ingester) Passing(ctx context.Context, webhook *hook.Webhook, eventRefs []int64) (map[int64]bool, error) {
	passed, err := in.appendPassing(ctx, nil, webhook, eventRefs)
	if err != nil {
		return nil, err
	}
	passing := make(map[int64]bool, len(passed))
	for _, event := range passed {
		passing[event.EventRef] = true
	}
	return passing, nil
}
