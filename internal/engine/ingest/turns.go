package ingest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// A filter may run for seconds on a large event, and must not be cut short: its verdict would then depend on the load.
// So the clock decides only when a filter runs. Filters hold a processor for one turn at a time, and orgs take turns.
const (
	turn = 10 * time.Millisecond
	// maxSlowJudgements bounds the memory of filters that wait for their next turn, since each keeps what it has read.
	maxSlowJudgements = 8
	// slotTime is how long an org keeps one of those slots. It then finishes the filter in hand, and queues again.
	slotTime = time.Second
)

var errTurnOver = errors.New("the filters need more than one turn")

// judgement is the work of judging one event for some subscriptions. It can stop and go on, and loses only the filter in hand.
type judgement struct {
	event *hook.Event
	// org is where the subscriptions come from. It is nil for a filter that a caller has given.
	org *orgFilters
	// pending are the subscriptions that have no verdict yet, one for each Key.
	pending  []*store.Subscription
	verdicts verdicts
}

// judgeWhole gives every pending subscription its verdict, however long that takes.
func (f *filters) judgeWhole(ctx context.Context, work *judgement) error {
	err := f.judgeInOneTurn(ctx, work)
	if errors.Is(err, errTurnOver) {
		return f.judgeInTurns(ctx, work)
	}
	return err
}

// judgeInOneTurn is all that nearly every event needs. It returns errTurnOver for any other.
func (f *filters) judgeInOneTurn(ctx context.Context, work *judgement) error {
	processor, err := f.Processors.Acquire(ctx, work.event.OrgID, 1)
	if err != nil {
		return fmt.Errorf("wait for a processor: %w", err)
	}
	defer processor.Release()

	endsAt := time.Now().Add(f.turn)
	checkpoint := func() error {
		if time.Now().After(endsAt) {
			return errTurnOver
		}
		return nil
	}
	subject := expr.NewSubject(work.event)
	for len(work.pending) > 0 {
		if err := f.judgeNext(work, subject, checkpoint); err != nil {
			return err
		}
	}
	return nil
}

// judgeInTurns takes as many turns as the work needs.
func (f *filters) judgeInTurns(ctx context.Context, work *judgement) error {
	for len(work.pending) > 0 {
		if err := f.checkCurrent(ctx, work); err != nil {
			return err
		}
		if err := f.judgeInOneSlot(ctx, work); err != nil {
			return err
		}
	}
	return nil
}

// checkCurrent returns errNewFilter if the org's webhooks have changed since they were read. The committer
// would find that out too, but only after all the slow filters had run, which someone may just have fixed.
func (f *filters) checkCurrent(ctx context.Context, work *judgement) error {
	if work.org == nil {
		return nil
	}
	orgID := work.event.OrgID
	known, err := f.read(ctx, []int64{orgID})
	if err != nil {
		return fmt.Errorf("read the filters again: %w", err)
	}
	current := known[orgID]
	if current == nil {
		f.byOrg.Remove(orgID)
		return errNewFilter
	}
	if current.subscriptions.Revision != work.org.subscriptions.Revision {
		return errNewFilter
	}
	return nil
}

func (f *filters) judgeInOneSlot(ctx context.Context, work *judgement) error {
	orgID := work.event.OrgID
	slot, err := f.slowSlots.Acquire(ctx, orgID, 1)
	if err != nil {
		return fmt.Errorf("wait for a slot for slow filters: %w", err)
	}
	defer slot.Release()

	var processor limit.Grant
	var turnEndsAt time.Time
	defer processor.Release()
	checkpoint := func() (err error) {
		if time.Now().Before(turnEndsAt) {
			return nil
		}
		processor.Release()
		processor, err = f.Processors.Acquire(ctx, orgID, 1)
		if err != nil {
			return fmt.Errorf("wait for a processor: %w", err)
		}
		turnEndsAt = time.Now().Add(f.turn)
		return nil
	}

	subject := expr.NewSubject(work.event)
	slotEndsAt := time.Now().Add(slotTime)
	for len(work.pending) > 0 && time.Now().Before(slotEndsAt) {
		if err := f.judgeNext(work, subject, checkpoint); err != nil {
			return err
		}
	}
	return nil
}

// judgeNext gives the first pending subscription its verdict, unless the checkpoint returns an error.
func (f *filters) judgeNext(work *judgement, subject *expr.Subject, checkpoint func() error) error {
	if err := checkpoint(); err != nil {
		return err
	}
	subscription := work.pending[0]
	var judged verdict
	switch {
	case subscription.IsLong && !subscription.Patterns.Match(work.event.Type):
		judged.isUnmatched = true
	case subscription.Filter == "":
		judged.Matches = true
	default:
		var err error
		judged.FilterResult, err = f.run(subscription, subject, checkpoint)
		if err != nil {
			return err
		}
	}
	work.verdicts[subscription.Key] = judged
	work.pending = work.pending[1:]
	return nil
}

func (f *filters) run(subscription *store.Subscription, subject *expr.Subject, checkpoint func() error) (expr.FilterResult, error) {
	compiled, found := f.compiled.Get(subscription.Filter)
	if !found {
		compiled.filter, compiled.err = expr.CompileFilter(subscription.Filter)
		f.compiled.Add(subscription.Filter, compiled)
	}
	if compiled.err != nil {
		return expr.InvalidFilter(compiled.err), nil //nolint:nilerr // this is the verdict, and not a fault in reaching it
	}
	return compiled.filter.Judge(subject, subscription.APIVersion, checkpoint)
}

// Judge runs a filter on an event in an API version, exactly as a publish would. It fails only when ctx ends.
func (in *Ingester) Judge(ctx context.Context, event *hook.Event, filter, apiVersion string) (expr.FilterResult, error) {
	only := &store.Subscription{Filter: filter, APIVersion: apiVersion}
	work := &judgement{event: event, pending: []*store.Subscription{only}, verdicts: verdicts{}}
	err := in.filters.judgeWhole(ctx, work)
	return work.verdicts[only.Key].FilterResult, err
}
