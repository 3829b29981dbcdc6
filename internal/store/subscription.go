package store

import (
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Subscription is as much of a webhook as publishing needs.
type Subscription struct {
	WebhookID string
	Patterns  hook.Patterns
	Filter    string
	// APIVersion is the one whose data the filter sees.
	APIVersion string
	Channels   hook.Channels

	// Key is "" if the committer can tell by itself whether an event is owed. Otherwise the publisher must, and two subscriptions with one Key get one verdict.
	Key string
	// IsLong says that its patterns are too many to match in the committer, which therefore does not read them.
	IsLong bool

	webhookRef int64
	ordering   hook.Ordering
}

// Subscriptions are those of an org's webhooks, as of one revision. They are for one goroutine at a time.
type Subscriptions struct {
	// Revision rises whenever one of the org's webhooks is saved or deleted.
	Revision int64
	All      []*Subscription
	byType   map[string][]*Subscription
}

// To returns the subscriptions whose patterns match a type, and all that are long. The result must not be changed.
func (s *Subscriptions) To(eventType string) []*Subscription {
	const maxRemembered = 256
	if s == nil {
		return nil
	}
	matches, remembered := s.byType[eventType]
	if remembered {
		return matches
	}
	for _, candidate := range s.All {
		if candidate.IsLong || candidate.Patterns.Match(eventType) {
			matches = append(matches, candidate)
		}
	}
	if len(s.byType) >= maxRemembered {
		clear(s.byType)
	}
	s.byType[eventType] = matches
	return matches
}

// Subscriptions returns those of some orgs, by org.
func (tx *Tx) Subscriptions(orgIDs []int64) (map[int64]*Subscriptions, error) {
	return tx.subscriptions(orgIDs, "patterns")
}

const hasLongPatterns = "octet_length(patterns) > 96"

// shortSubscriptions leaves out the patterns of those that are long.
func (tx *Tx) shortSubscriptions(orgIDs []int64) (map[int64]*Subscriptions, error) {
	return tx.subscriptions(orgIDs, "CASE WHEN NOT "+hasLongPatterns+" THEN patterns END")
}

func (tx *Tx) subscriptions(orgIDs []int64, patterns string) (map[int64]*Subscriptions, error) {
	selectSubscriptions := `
		SELECT org_counters.org_id, webhooks_revision, COALESCE(ref, 0), COALESCE(id, ''), COALESCE(ordering, ''), COALESCE(` + patterns + `, ''), COALESCE(filter, ''),
			COALESCE(` + hasLongPatterns + `, FALSE), COALESCE(updated_at, 0), COALESCE(channels, ''), COALESCE(api_version, '')
		FROM org_counters LEFT JOIN webhooks ON webhooks.org_id = org_counters.org_id `
	byOrg := make(map[int64]*Subscriptions, len(orgIDs))
	return byOrg, tx.bulk(bulk{
		sqlite:   selectSubscriptions + "WHERE org_counters.org_id = ? ORDER BY ref",
		postgres: selectSubscriptions + "WHERE org_counters.org_id = ANY($1) ORDER BY ref",
	}, each(distinct(orgIDs)), func(rows cursor) error {
		var orgID, revision, updatedAt int64
		found := new(Subscription)
		err := rows.Scan(&orgID, &revision, &found.webhookRef, &found.WebhookID, &found.ordering, asLines(&found.Patterns), &found.Filter, &found.IsLong, &updatedAt, asLines(&found.Channels), &found.APIVersion)
		if found.Key = found.Filter; found.IsLong || found.Filter != "" && found.APIVersion != "" {
			found.Key = fmt.Sprintf("\x00%d %d", found.webhookRef, updatedAt) // as no filter starts
		}
		if byOrg[orgID] == nil {
			byOrg[orgID] = &Subscriptions{Revision: revision, byType: map[string][]*Subscription{}}
		}
		if found.webhookRef != 0 {
			byOrg[orgID].All = append(byOrg[orgID].All, found)
		}
		return err
	})
}

// subscriptionCache saves reading an org's webhooks for each publish. An entry
// is stale once the org's revision has moved, which is checked under the org's lock.
type subscriptionCache = *lru.Cache[int64, *Subscriptions]

func newSubscriptionCache() subscriptionCache {
	const maxOrgs = 1 << 15
	cache, _ := lru.New[int64, *Subscriptions](maxOrgs) // which fails only for a size below 1
	return cache
}

func (tx *Tx) touchSubscriptions(orgID int64) error {
	return tx.exec("UPDATE org_counters SET webhooks_revision = webhooks_revision + 1 WHERE org_id = $1", orgID)
}
