package ingest

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Passing reports which of some stored events a webhook's filter lets through. An event on which the filter fails does not pass.
func (in *Ingester) Passing(ctx context.Context, webhook *hook.Webhook, eventRefs []int64) (map[int64]bool, error) {
	judged := Missed{Failures: store.FilterFailures{}}
	if err := in.addPassing(ctx, &judged, webhook, eventRefs); err != nil {
		return nil, err
	}
	passing := make(map[int64]bool, len(judged.EventRefs))
	for _, ref := range judged.EventRefs {
		passing[ref] = true
	}
	return passing, nil
}
