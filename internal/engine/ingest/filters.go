package ingest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/engine/commit"
	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

const (
	maxCachedOrgs    = 1 << 15
	maxCachedFilters = 1 << 14
	// recheckAfter is how long an org's cached filters are used before they are read again. A new filter takes effect
	// at once, because the commit detects the missing match. A removed filter would run for ever without this check.
	recheckAfter = time.Second
)

// filters runs webhooks' filters, and matches their patterns where those are long.
//
// A publisher runs the filters that its org had when they were last read. The commit checks, under
// the org's lock, that no match is missing. So a stale cache costs time, and never a wrong delivery.
type filters struct {
	Options
	// byOrg holds only the orgs that have filters or long patterns.
	byOrg *lru.Cache[int64, *orgFilters]
	// compiled caches the compiled filters. The key is the filter's text, so an entry cannot become stale.
	compiled *lru.Cache[string, compilation]
	// turn is how long filters hold a processor at a time.
	turn       time.Duration
	background *background
}

// compilation is the cached result of compiling a filter. Errors are cached too, because a failed compilation may be
// slow.
type compilation struct {
	filter *expr.Filter
	err    error
}

type orgFilters struct {
	// mu is never held while a filter runs.
	mu            sync.Mutex
	subscriptions *commit.Subscriptions
	readAt        time.Time
	warnedAt      time.Time
}

func newFilters(options Options) *filters {
	f := &filters{Options: options, turn: turn, background: newBackground()}
	// These fail only for a size below 1.
	f.byOrg, _ = lru.New[int64, *orgFilters](maxCachedOrgs)
	f.compiled, _ = lru.New[string, compilation](maxCachedFilters)
	return f
}

// current returns the filters of the given orgs. It uses the cache unless an entry is due to be read again.
func (f *filters) current(ctx context.Context, orgIDs []int64) (map[int64]*orgFilters, error) {
	byOrg := map[int64]*orgFilters{}
	for _, orgID := range orgIDs {
		org, isCached := f.byOrg.Get(orgID)
		if !isCached {
			continue
		}
		if org.takeRecheck() {
			return f.read(ctx, orgIDs)
		}
		byOrg[orgID] = org
	}
	return byOrg, nil
}

// read reads the filters of the given orgs from the store. It omits orgs that have no filters.
func (f *filters) read(ctx context.Context, orgIDs []int64) (map[int64]*orgFilters, error) {
	stored, err := engine.Read(ctx, f.DB, func(tx *store.Tx) (map[int64]*store.OrgSubscriptions, error) {
		return tx.All().Webhooks().Subscriptions(orgIDs)
	})
	if err != nil {
		return nil, fmt.Errorf("read the filters: %w", err)
	}

	byOrg := map[int64]*orgFilters{}
	for orgID, list := range stored {
		if org, isCached := f.byOrg.Get(orgID); isCached && org.subscriptions.Revision == list.Revision {
			byOrg[orgID] = org
			continue
		}
		subscriptions := commit.NewSubscriptions(list)
		if !slices.ContainsFunc(subscriptions.All, needsMatch) {
			f.byOrg.Remove(orgID)
			continue
		}
		byOrg[orgID] = &orgFilters{subscriptions: subscriptions, readAt: time.Now()}
		f.byOrg.Add(orgID, byOrg[orgID])
	}
	return byOrg, nil
}

func needsMatch(subscription *commit.Subscription) bool { return subscription.MatchKey != "" }

// match returns a match for each subscription that needs one. With noWait it may return [ErrStillFiltering].
func (f *filters) match(ctx context.Context, org *orgFilters, event *hook.Event, noWait bool) (commit.Matches, error) {
	subscriptions := org.needingMatch(event.Type)
	if len(subscriptions) == 0 {
		return nil, nil
	}
	run := &filterRun{event: event, org: org, pending: subscriptions, matches: commit.Matches{}}
	finish := f.runToEnd
	if noWait {
		finish = f.runOrLeave
	}
	if err := finish(ctx, run); err != nil {
		return nil, err
	}

	for _, subscription := range subscriptions {
		if match := run.matches[subscription.MatchKey]; match.Cause != "" {
			f.reportFailure(org, event, subscription.WebhookID, match)
		}
	}
	return run.matches, nil
}

func (f *filters) reportFailure(org *orgFilters, event *hook.Event, webhookID string, match commit.Match) {
	f.Metrics.FilterFailed()
	if match.TooCostly {
		f.Metrics.FilterTooCostly()
	}
	if org.takeWarning() {
		f.Log.Warn("a filter failed on an event, which is not sent",
			"org", event.OrgID, "webhook", webhookID, "type", event.Type, "error", match.Cause)
	}
}

// needingMatch returns the subscriptions to a type that need a match, one for each MatchKey.
func (o *orgFilters) needingMatch(eventType string) []*commit.Subscription {
	o.mu.Lock()
	defer o.mu.Unlock()
	var needing []*commit.Subscription
	isSeen := map[string]bool{}
	for _, subscription := range o.subscriptions.To(eventType) {
		if needsMatch(subscription) && !isSeen[subscription.MatchKey] {
			isSeen[subscription.MatchKey] = true
			needing = append(needing, subscription)
		}
	}
	return needing
}

// takeRecheck reports whether the filters are due to be read again. It returns true to only one caller in each
// interval.
func (o *orgFilters) takeRecheck() bool { return o.takeEvery(&o.readAt, recheckAfter) }

// takeWarning allows an org one warning a minute in the log.
func (o *orgFilters) takeWarning() bool { return o.takeEvery(&o.warnedAt, time.Minute) }

func (o *orgFilters) takeEvery(last *time.Time, interval time.Duration) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(*last) <= interval {
		return false
	}
	*last = time.Now()
	return true
}
