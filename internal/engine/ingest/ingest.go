// Package ingest takes valid events as far as "these deliveries are owed". It checks schemas,
// runs filters, shares the store's committer fairly between orgs, and refuses work when too much is waiting.
//
// Schemas and filters run on the publisher's goroutine and never in the committer, for which all orgs wait.
package ingest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/format/schema"
	"github.com/arauto-webhooks/arauto/internal/hook"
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
	Processors *limit.Pool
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
	// Patience, unless nil, limits the filter time of each org. When an org runs out, its later events are left out, and
	// their receipts have no id. Its first event is left out only if the filters go on in the background, as with NoWait.
	TimeBudget *TimeBudget
	// NoWait is for a caller that other orgs wait for. If filters are slow, it gets [ErrStillFiltering] and must try again.
	NoWait bool
}

// Publish returns once the events, and the deliveries that they are owed, are on disk.
func (in *Ingester) Publish(ctx context.Context, request Request) ([]hook.Receipt, error) {
	load := loadOf(request.Events)
	known := in.filters.cached(load.orgIDs)
	for {
		receipts, err := in.publishWith(ctx, &request, load, known)
		if !errors.Is(err, errNewFilter) {
			return receipts, err
		}
		known, err = in.filters.read(ctx, load.orgIDs)
		if err != nil {
			return nil, fmt.Errorf("read the filters again: %w", err)
		}
	}
}

// publishWith publishes with the filters that are known. It returns errNewFilter, and stores nothing, if they are out of date.
func (in *Ingester) publishWith(ctx context.Context, request *Request, load load, known map[int64]*orgFilters) ([]hook.Receipt, error) {
	findings, err := in.examine(ctx, request, known)
	if err != nil {
		return nil, err
	}
	if len(findings) == 0 {
		return make([]hook.Receipt, len(request.Events)), nil
	}
	receipts, err := in.commit(ctx, load, in.publication(request, findings))
	if err != nil || len(findings) == len(request.Events) {
		return receipts, err
	}
	all := make([]hook.Receipt, len(request.Events))
	for i, found := range findings {
		all[found.index] = receipts[i]
	}
	return all, nil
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
	request.TimeBudget.beginRequest()
	for i := range request.Events {
		event := &request.Events[i]
		if request.TimeBudget.IsStillFiltering(event.OrgID) || request.TimeBudget.IsSpent(event.OrgID) && hasOne[event.OrgID] {
			continue
		}
		found, err := in.examineOne(ctx, request, i, known[event.OrgID])
		if errors.Is(err, ErrStillFiltering) && request.TimeBudget != nil {
			request.TimeBudget.leave(event.OrgID)
			continue
		}
		if err != nil {
			return nil, err
		}
		hasOne[event.OrgID] = true
		findings = append(findings, found)
	}
	return findings, nil
}

// examineOne checks an event's schema and runs its filters. org is nil where the event's org has no filters.
func (in *Ingester) examineOne(ctx context.Context, request *Request, index int, org *orgFilters) (finding, error) {
	event, found := &request.Events[index], finding{index: index}
	enforced := request.Schemas[event.Type]
	if enforced == nil && org == nil {
		return found, nil
	}
	began := time.Now()
	defer func() { request.TimeBudget.spend(event.OrgID, time.Since(began)) }()

	if enforced != nil {
		err := in.Processors.RunFor(ctx, event.OrgID, func() { found.violation = enforced.Check(event, in.APIVersion) })
		if err != nil {
			return found, err
		}
	}
	if org == nil || found.violation != nil {
		return found, nil //nolint:nilerr // the violation waits for the store
	}
	var err error
	found.verdicts, err = in.filters.judge(ctx, org, event, request.NoWait || request.TimeBudget != nil)
	return found, err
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
