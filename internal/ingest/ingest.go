// Package ingest takes valid events as far as "these deliveries are owed". It checks schemas,
// runs filters, shares the store's committer fairly between orgs, and refuses work when too much is waiting.
//
// Schemas and filters run on the publisher's goroutine and never in the committer, for which all orgs wait.
package ingest

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/arauto-webhooks/arauto/internal/fair"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/schema"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/telemetry"
)

// commitTimeout is how long a publisher waits for the store before it is told to try again.
const commitTimeout = 4 * time.Second

// Options are what an Ingester works with.
type Options struct {
	Store      *store.Store
	Log        *slog.Logger
	Metrics    *telemetry.Metrics
	Processors *fair.Pool
	// APIVersion is for the events that have none.
	APIVersion string
}

// Ingester is the one way by which events reach the store.
type Ingester struct {
	Options
	filters *filters
	gate    *gate
}

// New returns an Ingester.
func New(options Options) *Ingester {
	return &Ingester{Options: options, filters: newFilters(options), gate: newGate()}
}

// Request is events to be published in order, all or none.
type Request struct {
	// Events are normalized.
	Events []hook.Event
	Claim  *store.Claim
	// Batch has errors name the event at fault, as events[i].
	Batch bool
	// NewID, unless nil, names the events that have no id.
	NewID func() string
	// Schemas are those that are enforced, by event type.
	Schemas map[string]*schema.Entry
}

// Publish returns once the events, and the deliveries that they are owed, are on disk.
func (in *Ingester) Publish(ctx context.Context, request Request) ([]hook.Receipt, error) {
	// A violation waits for the store, which knows whether the event was accepted before its schema changed.
	violations := make([]error, len(request.Events))
	for i := range request.Events {
		if event := &request.Events[i]; request.Schemas[event.Type] != nil {
			if err := in.Processors.RunFor(ctx, event.OrgID, func() { violations[i] = request.Schemas[event.Type].Check(event, in.APIVersion) }); err != nil {
				return nil, err
			}
		}
	}
	load := loadOf(request.Events)
	for known := in.filters.cached(load.orgIDs); ; {
		verdicts, err := in.filters.judge(ctx, request.Events, known)
		if err != nil {
			return nil, err
		}
		receipts, err := in.commit(ctx, load, store.Publication{
			Events: request.Events, APIVersion: in.APIVersion, Claim: request.Claim, Batch: request.Batch, NewID: request.NewID,
			Route: func(i int, current *store.Subscriptions) ([]store.Route, error) {
				if violations[i] != nil {
					return nil, violations[i]
				}
				return in.filters.route(&request.Events[i], verdicts[i], current)
			},
		})
		if !errors.Is(err, errNewFilter) {
			return receipts, err
		}
		if known, err = in.filters.read(ctx, load.orgIDs); err != nil {
			return nil, err
		}
	}
}

func (in *Ingester) commit(ctx context.Context, load load, publication store.Publication) ([]hook.Receipt, error) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	leave, err := in.gate.enter(ctx, load, in.Store.CommitTime(), func() { in.Store.Isolate(load.orgIDs[0], time.Second) })
	if err != nil {
		return nil, err
	}
	defer leave()
	return in.Store.Publish(ctx, publication)
}
