package ingest

import (
	"context"
	"fmt"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Missed is the events of a period that are of a webhook's types and never had a delivery to it.
type Missed struct {
	// EventRefs are those that its filter lets through, oldest first, up to [hook.MaxBatchDeliveries].
	EventRefs []int64
	// Failures counts those on which its filter fails.
	Failures store.FilterFailures
	// Rest is the part of the period that holds any more.
	Rest hook.Period
}

// Missed finds a webhook's missed events, and runs its present filter on them. The search may be long, so it takes no lock and reads in steps.
func (in *Ingester) Missed(ctx context.Context, webhook *hook.Webhook, period hook.Period) (Missed, error) {
	missed := Missed{Failures: store.FilterFailures{}}
	for rest := new(period); rest != nil && len(missed.EventRefs) < hook.MaxBatchDeliveries; {
		var found []int64
		missed.Rest = *rest
		err := in.Store.View(ctx, func(tx *store.Tx) (err error) {
			found, rest, err = tx.Missed(webhook, missed.Rest)
			return err
		})
		if err != nil {
			return Missed{}, fmt.Errorf("find missed events: %w", err)
		}
		if err := in.addPassing(ctx, &missed, webhook, found); err != nil {
			return Missed{}, fmt.Errorf("filter missed events: %w", err)
		}
	}
	missed.EventRefs = missed.EventRefs[:min(len(missed.EventRefs), hook.MaxBatchDeliveries)]
	return missed, nil
}

// addPassing adds the events that a filter lets through. It holds no connection while the filter runs.
func (in *Ingester) addPassing(ctx context.Context, missed *Missed, webhook *hook.Webhook, eventRefs []int64) error {
	const pageEvents = 64
	if webhook.Filter == "" {
		missed.EventRefs = append(missed.EventRefs, eventRefs...)
		return nil
	}
	for len(eventRefs) > 0 {
		page, err := store.Read(ctx, in.Store, func(tx *store.Tx) ([]*hook.Event, error) {
			return tx.EventsAt(eventRefs[:min(len(eventRefs), pageEvents)], hook.MaxDataBytes)
		})
		if err != nil {
			return err
		}
		for _, event := range page {
			if event == nil || event.Erased { // since it was found
				continue
			}
			verdict, err := in.Judge(ctx, event, webhook.Filter, webhook.APIVersion)
			if err != nil {
				return err
			}
			if verdict.Matches {
				missed.EventRefs = append(missed.EventRefs, event.Ref)
			}
			if verdict.Cause != "" {
				missed.Failures.Add(webhook.OrgID, webhook.Ref, webhook.ID, verdict.Cause)
			}
		}
		eventRefs = eventRefs[len(page):]
	}
	return nil
}
