package store

import (
	"cmp"
	"sync"

	"github.com/arauto-webhooks/arauto/internal/filter"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// subscription is as much of a webhook as publishing needs.
type subscription struct {
	webhookRef int64
	ordering   hook.Ordering
	patterns   hook.Patterns
	filter     string
	compile    func() (*filter.Filter, error)
}

// subscriptions are an org's, as of one revision.
type subscriptions struct {
	revision int64
	all      []*subscription
	byType   map[string][]*subscription
	sieve    *sieve // nil if none has a filter
}

func (s *subscriptions) add(found *subscription) {
	if s.all = append(s.all, found); found.filter != "" {
		found.compile = sync.OnceValues(func() (*filter.Filter, error) { return filter.Compile(found.filter) })
		s.sieve = cmp.Or(s.sieve, new(sieve))
		s.sieve.filtered = append(s.sieve.filtered, found)
	}
}

func (s *subscriptions) to(eventType string) []*subscription {
	const maxRemembered = 256
	if s == nil {
		return nil
	}
	matches, remembered := s.byType[eventType]
	if remembered {
		return matches
	}
	for _, candidate := range s.all {
		if candidate.patterns.Match(eventType) {
			matches = append(matches, candidate)
		}
	}
	if len(s.byType) >= maxRemembered {
		clear(s.byType)
	}
	s.byType[eventType] = matches
	return matches
}

// subscriptionCache saves reading an org's webhooks for each publish. It cannot
// go stale, because the revision is compared under the org's lock.
type subscriptionCache struct {
	byOrg  map[int64]*subscriptions
	sieves *sieves
}

// refresh makes the cache right for the orgs, whose locks are held, and reports whether it was not.
func (c subscriptionCache) refresh(tx *Tx, counters []*orgCounter) (changed bool, _ error) {
	const maxOrgs = 4096
	if len(c.byOrg) > maxOrgs {
		clear(c.byOrg)
		c.sieves.Clear()
	}
	loaded := map[int64]*subscriptions{}
	var inputs []args
	for _, counter := range counters {
		if cached := c.byOrg[counter.orgID]; loaded[counter.orgID] == nil && (cached == nil || cached.revision != counter.subscriptionsRevision) {
			loaded[counter.orgID] = &subscriptions{revision: counter.subscriptionsRevision, byType: map[string][]*subscription{}}
			inputs = append(inputs, args{counter.orgID})
		}
	}
	err := tx.queryEach("SELECT org_id, ref, ordering, patterns, filter FROM webhooks /*, each*/ WHERE org_id = $1 ORDER BY ref", inputs,
		func(rows cursor) error {
			var orgID int64
			found := new(subscription)
			if err := rows.Scan(&orgID, &found.webhookRef, &found.ordering, asLines(&found.patterns), &found.filter); err != nil {
				return err
			}
			loaded[orgID].add(found)
			return nil
		})
	if err != nil {
		return false, err
	}
	for orgID, current := range loaded {
		if c.byOrg[orgID] = current; current.sieve == nil {
			c.sieves.Delete(orgID)
		} else {
			c.sieves.Store(orgID, current.sieve)
		}
	}
	return len(loaded) > 0, nil
}

func (tx *Tx) touchSubscriptions(orgID int64) error {
	return tx.exec("UPDATE org_counters SET subscriptions_revision = subscriptions_revision + 1 WHERE org_id = $1", orgID)
}
