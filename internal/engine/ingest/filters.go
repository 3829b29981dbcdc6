package ingest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// errNewFilter hands a publish back from the committer, which has met a filter that the publisher did not run.
// It also ends a slow run of filters that have been changed.
var errNewFilter = errors.New("a filter has not seen the event")

// filters runs webhooks' filters, and matches their patterns where those are many. A publisher runs those that its org had when last read, and the
// writer checks under the org's lock that no verdict is missing. So a stale cache costs time, and never a wrong delivery.
type filters struct {
	Options
	// byOrg holds only orgs that have such work. An entry is dropped once the committer sees another revision.
	byOrg *lru.Cache[int64, *orgFilters]
	// compiled is by a filter's text, and so cannot go stale.
	compiled *lru.Cache[string, compilation]

	// turn is how long filters hold a processor at a time, and slowSlots are for the events that need more than one turn.
	turn       time.Duration
	slowSlots  *limit.Pool
	background *background
}

// compilation keeps a failure too, which may have been slow to find.
type compilation struct {
	filter *expr.Filter
	err    error
}

type orgFilters struct {
	// mu guards the others. It is never held while a filter runs.
	mu            sync.Mutex
	subscriptions *store.Subscriptions
	warnedAt      time.Time
}

// verdicts are those on one event, by a subscription's Key.
type verdicts map[string]verdict

// verdict is what one subscription makes of an event.
type verdict struct {
	expr.FilterResult
	// isUnmatched is for a long subscription that the event's type does not match. Its filter has not run.
	isUnmatched bool
}

func (v verdict) routeTo(subscription *store.Subscription) store.Route {
	route := store.Route{Subscription: subscription}
	switch {
	case v.isUnmatched:
		route.Verdict = store.Unmatched
	case v.Matches:
		route.Verdict = store.Passed
	case v.Cause != "":
		route.Verdict, route.Note = store.Failed, v.Cause
	default:
		route.Verdict, route.Note = store.Rejected, v.MissingField
	}
	return route
}

func newFilters(options Options) *filters {
	const maxOrgs, maxCompiled = 1 << 15, 1 << 14
	f := &filters{Options: options, turn: turn, slowSlots: limit.OneEach(maxSlowJudgements), background: newBackground()}
	f.byOrg, _ = lru.New[int64, *orgFilters](maxOrgs) // which fails only for a size below 1
	f.compiled, _ = lru.New[string, compilation](maxCompiled)
	return f
}

func (f *filters) cached(orgIDs []int64) map[int64]*orgFilters {
	known := map[int64]*orgFilters{}
	for _, orgID := range orgIDs {
		if org, found := f.byOrg.Get(orgID); found {
			known[orgID] = org
		}
	}
	return known
}

func (f *filters) read(ctx context.Context, orgIDs []int64) (map[int64]*orgFilters, error) {
	stored, err := store.Read(ctx, f.Store, func(tx *store.Tx) (map[int64]*store.Subscriptions, error) { return tx.Subscriptions(orgIDs) })
	known := map[int64]*orgFilters{}
	for orgID, subscriptions := range stored {
		if err != nil || !slices.ContainsFunc(subscriptions.All, needsVerdict) {
			continue
		}
		org, found := f.byOrg.Get(orgID)
		if !found || org.subscriptions.Revision != subscriptions.Revision {
			org = &orgFilters{subscriptions: subscriptions}
			f.byOrg.Add(orgID, org)
		}
		known[orgID] = org
	}
	return known, err
}

func needsVerdict(subscription *store.Subscription) bool { return subscription.Key != "" }

// judge returns the verdict of each subscription that needs one. With noWait it may return [ErrStillFiltering].
func (f *filters) judge(ctx context.Context, org *orgFilters, event *hook.Event, noWait bool) (verdicts, error) {
	subscriptions := org.needingVerdict(event.Type)
	work := &judgement{event: event, org: org, pending: subscriptions, verdicts: verdicts{}}
	var err error
	switch {
	case len(subscriptions) == 0:
	case noWait:
		err = f.judgeOrLeave(ctx, work)
	default:
		err = f.judgeWhole(ctx, work)
	}
	if err != nil {
		return nil, err
	}

	for _, subscription := range subscriptions {
		judged := work.verdicts[subscription.Key]
		if judged.Cause == "" {
			continue
		}
		f.Metrics.FilterFailed()
		if judged.TooCostly {
			f.Metrics.FilterTooCostly()
		}
		if org.mayWarn() {
			f.Log.Warn("a filter failed on an event, which is not sent",
				"org", event.OrgID, "webhook", subscription.WebhookID, "type", event.Type, "error", judged.Cause)
		}
	}
	return work.verdicts, nil
}

// needingVerdict returns the subscriptions to a type that need a verdict, one for each Key.
func (o *orgFilters) needingVerdict(eventType string) (needing []*store.Subscription) {
	o.mu.Lock()
	defer o.mu.Unlock()
	seen := map[string]bool{}
	for _, subscription := range o.subscriptions.To(eventType) {
		if needsVerdict(subscription) && !seen[subscription.Key] {
			seen[subscription.Key] = true
			needing = append(needing, subscription)
		}
	}
	return needing
}

// mayWarn allows an org one warning a minute in the log.
func (o *orgFilters) mayWarn() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.warnedAt) <= time.Minute {
		return false
	}
	o.warnedAt = time.Now()
	return true
}

// route runs in the committer, and returns the subscriptions to an event with their verdicts.
func (f *filters) route(event *hook.Event, judged verdicts, current *store.Subscriptions) (routes []store.Route, _ error) {
	if judged != nil {
		if org, found := f.byOrg.Peek(event.OrgID); found && org.subscriptions.Revision < current.Revision {
			f.byOrg.Remove(event.OrgID)
		}
	}
	for _, subscription := range current.To(event.Type) {
		if !needsVerdict(subscription) {
			routes = append(routes, store.Route{Subscription: subscription, Verdict: store.Passed})
			continue
		}
		verdict, isJudged := judged[subscription.Key]
		if !isJudged {
			return nil, errNewFilter
		}
		routes = append(routes, verdict.routeTo(subscription))
	}
	return routes, nil
}
