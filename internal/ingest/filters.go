package ingest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// errNewFilter hands a publish back from the committer, which has met a filter that the publisher did not run.
var errNewFilter = errors.New("a filter has not seen the event")

// filters runs webhooks' filters, and matches their patterns where those are many. A publisher runs those that its org had when last read, and the
// writer checks under the org's lock that no verdict is missing. So a stale cache costs time, and never a wrong delivery.
type filters struct {
	Options
	// byOrg holds only orgs that have such work. An entry is dropped once the committer sees another revision.
	byOrg *lru.Cache[int64, *orgFilters]
	// compiled is by a filter's text, and so cannot go stale.
	compiled *lru.Cache[string, compilation]
}

// compilation keeps a failure too, which may have been slow to find.
type compilation struct {
	filter *expr.Filter
	err    error
}

type orgFilters struct {
	mu            sync.Mutex
	subscriptions *store.Subscriptions
	warnedAt      time.Time
}

// verdicts are those on one event, by a subscription's Key.
type verdicts map[string]store.Verdict

func verdictOf(judged expr.Verdict) store.Verdict {
	switch {
	case judged.TooCostly:
		return store.Unfiltered
	case judged.Matches:
		return store.Passed
	}
	return store.Rejected
}

func newFilters(options Options) *filters {
	const maxOrgs, maxCompiled = 1 << 15, 1 << 14
	f := &filters{Options: options}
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

func (f *filters) judge(ctx context.Context, org *orgFilters, event *hook.Event) verdicts {
	org.mu.Lock()
	defer org.mu.Unlock()
	judged, subject := verdicts{}, expr.NewSubject(event)
	for _, subscription := range org.subscriptions.To(event.Type) {
		if _, done := judged[subscription.Key]; done || !needsVerdict(subscription) {
			continue
		}
		if matches := !subscription.IsLong || subscription.Patterns.Match(event.Type); !matches || subscription.Filter == "" {
			judged[subscription.Key] = map[bool]store.Verdict{true: store.Passed, false: store.Unmatched}[matches]
			continue
		}
		verdict := f.run(ctx, subscription.Filter, subject, subscription.APIVersion)
		if ctx.Err() != nil { // the publish ends at the gate
			break
		}
		if judged[subscription.Key] = verdictOf(verdict); verdict.Err == nil {
			continue
		}
		if f.Metrics.FilterFailed(); time.Since(org.warnedAt) > time.Minute {
			org.warnedAt = time.Now()
			f.Log.Warn("a filter failed on an event", "org", event.OrgID, "webhook", subscription.WebhookID, "type", event.Type, "sent", verdict.Matches, "error", verdict.Err)
		}
	}
	return judged
}

func (f *filters) run(ctx context.Context, expression string, subject *expr.Subject, version string) expr.Verdict {
	compiled, found := f.compiled.Get(expression)
	if !found {
		compiled.filter, compiled.err = expr.CompileFilter(expression)
		f.compiled.Add(expression, compiled)
	}
	verdict := expr.Verdict{Matches: true, TooCostly: true, Err: compiled.err} // it compiled when it was saved, and one event too many is better than one lost
	if compiled.err == nil {
		verdict = compiled.filter.Judge(ctx, subject, version)
	}
	if verdict.TooCostly && ctx.Err() == nil {
		f.Metrics.FilterTooCostly()
	}
	return verdict
}

// route runs in the committer, and returns the subscriptions to an event with their verdicts.
func (f *filters) route(event *hook.Event, judged verdicts, current *store.Subscriptions) (routes []store.Route, _ error) {
	if judged != nil {
		if org, found := f.byOrg.Peek(event.OrgID); found && org.subscriptions.Revision < current.Revision {
			f.byOrg.Remove(event.OrgID)
		}
	}
	for _, subscription := range current.To(event.Type) {
		verdict, isJudged := judged[subscription.Key]
		if needsVerdict(subscription) && !isJudged {
			return nil, errNewFilter
		}
		routes = append(routes, store.Route{Subscription: subscription, Verdict: verdict})
	}
	return routes, nil
}
