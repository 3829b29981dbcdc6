package commit

import (
	"fmt"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/arauto-webhooks/arauto/internal/store"
)

// maxCachedTypes is how many event types' matches are remembered for each org.
const maxCachedTypes = 256

// Subscription has the fields of a webhook that publishing needs.
type Subscription struct {
	store.Subscription
	// MatchKey is the key of the subscription's [Match], which the publisher must compute before the commit.
	// Subscriptions with the same key share one match. The key is "" if no match is needed, because the group can
	// decide by itself whether the webhook gets an event.
	MatchKey string
}

// Subscriptions are those of an org's webhooks, as of one revision. They are for one goroutine at a time.
type Subscriptions struct {
	// Revision rises whenever one of the org's webhooks is saved or deleted.
	Revision int64
	All      []*Subscription
	byType   *simplelru.LRU[string, []*Subscription]
}

// NewSubscriptions prepares an org's stored subscriptions for matching.
func NewSubscriptions(stored *store.OrgSubscriptions) *Subscriptions {
	s := &Subscriptions{Revision: stored.Revision, byType: newLRU[string, []*Subscription](maxCachedTypes)}
	for _, subscription := range stored.List {
		s.All = append(s.All, &Subscription{Subscription: subscription, MatchKey: matchKeyOf(&subscription)})
	}
	return s
}

// matchKeyOf returns a subscription's MatchKey. The key is the filter's text if the match depends on nothing else.
// Otherwise the key identifies one version of one webhook.
func matchKeyOf(s *store.Subscription) string {
	if s.HasLongPatterns || s.Filter != "" && s.APIVersion != "" {
		return fmt.Sprintf("\x00%d %d", s.WebhookRef, s.UpdatedAt.UnixMicro()) // No filter starts with a NUL.
	}
	return s.Filter
}

// To returns the subscriptions whose patterns match a type, and all that have long patterns.
// The result must not be changed. The receiver may be nil.
func (s *Subscriptions) To(eventType string) []*Subscription {
	if s == nil || len(s.All) == 0 {
		return nil
	}
	if matching, isCached := s.byType.Get(eventType); isCached {
		return matching
	}
	var matching []*Subscription
	for _, subscription := range s.All {
		if subscription.HasLongPatterns || subscription.Patterns.Match(eventType) {
			matching = append(matching, subscription)
		}
	}
	s.byType.Add(eventType, matching)
	return matching
}
