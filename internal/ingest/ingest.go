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
	// Patience, unless nil, has the events of an org that has spent it left out, but for its first. Their receipts have no id.
	Patience *Patience
}

// Publish returns once the events, and the deliveries that they are owed, are on disk.
func (in *Ingester) Publish(ctx context.Context, request Request) ([]hook.Receipt, error) {
	load := loadOf(request.Events)
	for known := in.filters.cached(load.orgIDs); ; {
		findings, err := in.examine(ctx, &request, known)
		if err != nil {
			return nil, err
		}
		receipts, err := in.commit(ctx, load, in.publication(&request, findings))
		if err == nil && len(findings) < len(request.Events) {
			all := make([]hook.Receipt, len(request.Events))
			for i, found := range findings {
				all[found.index] = receipts[i]
			}
			return all, nil
		}
		if !errors.Is(err, errNewFilter) {
			return receipts, err
		}
		if known, err = in.filters.read(ctx, load.orgIDs); err != nil {
			return nil, err
		}
	}
}

// finding is what the schema and the filters made of one of a request's events.
type finding struct {
	index int
	// violation waits for the store, which knows whether the event was accepted before its schema changed.
	violation error
	verdicts  verdicts
}

// examine has a finding for each event that is not left out.
func (in *Ingester) examine(ctx context.Context, request *Request, known map[int64]*orgFilters) ([]finding, error) {
	findings, hasOne := make([]finding, 0, len(request.Events)), map[int64]bool{}
	for i := range request.Events {
		event, found := &request.Events[i], finding{index: i}
		if request.Patience.IsSpent(event.OrgID) && hasOne[event.OrgID] {
			continue
		}
		if enforced, org := request.Schemas[event.Type], known[event.OrgID]; enforced != nil || org != nil {
			began := time.Now()
			err := in.Processors.RunFor(ctx, event.OrgID, func() {
				if enforced != nil {
					found.violation = enforced.Check(event, in.APIVersion)
				}
				if org != nil && found.violation == nil {
					found.verdicts = in.filters.judge(ctx, org, event)
				}
			})
			if err != nil {
				return nil, err
			}
			request.Patience.spend(event.OrgID, time.Since(began))
		}
		hasOne[event.OrgID] = true
		findings = append(findings, found)
	}
	return findings, nil
}

func (in *Ingester) publication(request *Request, findings []finding) store.Publication {
	events := request.Events
	if len(findings) < len(events) {
		events = make([]hook.Event, len(findings))
		for i, found := range findings {
			events[i] = request.Events[found.index]
		}
	}
	return store.Publication{
		Events: events, APIVersion: in.APIVersion, Claim: request.Claim, Batch: request.Batch, NewID: request.NewID,
		Route: func(i int, current *store.Subscriptions) ([]store.Route, error) {
			if findings[i].violation != nil {
				return nil, findings[i].violation
			}
			return in.filters.route(&events[i], findings[i].verdicts, current)
		},
	}
}

func (in *Ingester) commit(ctx context.Context, load load, publication store.Publication) ([]hook.Receipt, error) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	leave, err := in.gate.enter(ctx, load, in.Store.CommitTime(), func() { in.Store.Isolate(load.orgIDs[0]) })
	if err != nil {
		return nil, err
	}
	defer leave()
	return in.Store.Publish(ctx, publication)
}
