package ingest

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Missed finds, oldest first, up to [hook.MaxBatchDeliveries] events of a period that match a
// webhook and never had a delivery to it. The search may be long, so it takes no lock and reads in steps.
// It also returns the part of the period that holds any more of them.
func (in *Ingester) Missed(ctx context.Context, webhook *hook.Webhook, period hook.Period) (owed []store.Owed, _ hook.Period, _ error) {
	for rest := new(period); rest != nil && len(owed) < hook.MaxBatchDeliveries; {
		var found []int64
		period = *rest
		err := in.Store.View(ctx, func(tx *store.Tx) (err error) {
			found, rest, err = tx.Missed(webhook, period)
			return err
		})
		if err == nil {
			owed, err = in.appendPassing(ctx, owed, webhook, found)
		}
		if err != nil {
			return nil, period, err
		}
	}
	return owed[:min(len(owed), hook.MaxBatchDeliveries)], period, nil
}

// appendPassing adds the events that a filter lets through. It holds no connection while the filter runs.
func (in *Ingester) appendPassing(ctx context.Context, passed []store.Owed, webhook *hook.Webhook, eventRefs []int64) ([]store.Owed, error) {
	const pageEvents = 64
	for ; webhook.Filter == "" && len(eventRefs) > 0; eventRefs = eventRefs[1:] {
		passed = append(passed, store.Owed{EventRef: eventRefs[0]})
	}
	for len(eventRefs) > 0 {
		page, err := store.Read(ctx, in.Store, func(tx *store.Tx) ([]*hook.Event, error) {
			return tx.EventsAt(eventRefs[:min(len(eventRefs), pageEvents)], hook.MaxDataBytes)
		})
		if err != nil {
			return nil, err
		}
		for _, event := range page {
			if event == nil {
				continue
			}
			var verdict expr.Verdict
			if err := in.Processors.RunFor(ctx, event.OrgID, func() { verdict = in.filters.run(ctx, webhook.Filter, expr.NewSubject(event), webhook.APIVersion) }); err != nil {
				return nil, err
			}
			if verdict.Matches {
				passed = append(passed, store.Owed{EventRef: event.Ref, Verdict: verdictOf(verdict)})
			}
		}
		eventRefs = eventRefs[len(page):]
	}
	return passed, ctx.Err()
}
