package store_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testengine"
)

// On SQLite the newest rows are in no index yet, so every list is in two parts, with a boundary that moves.
func TestListsAreWholeWhereverTheIndexesEnd(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		random := rand.New(rand.NewPCG(1, 2))
		listed := e.NewWebhook()
		other := e.NewWebhook()
		orgIDs := []int64{listed.OrgID, other.OrgID}
		types := []string{testengine.Wanted, "a.x", "a.y", "b.x"}

		var published []hook.Event
		for round := range 14 {
			batch := make([]hook.Event, 1+random.IntN(600))
			for i := range batch {
				batch[i] = hook.Event{
					OrgID: orgIDs[random.IntN(len(orgIDs))],
					ID:    fmt.Sprint(round, "-", i),
					Type:  types[random.IntN(len(types))],
					Data:  []byte("1"),
				}
				if batch[i].OrgID == listed.OrgID {
					published = append(published, batch[i])
				}
			}
			e.PublishEvents(batch...)
			expectLists(t, e, listed, published)
		}

		e.UpdateInstallation(func(tx *store.Tx) error { return tx.Orgs().Delete(other.OrgID) })
		e.RunJobs()
		e.ExpectRows("events", len(published))
		e.ExpectRows("events_in_feed", len(published))
		notIndexed := e.Count("events_not_indexed")
		e.ExpectRows("events_indexed_by_type", len(published)-notIndexed)
		if e.DB.IsShared() {
			return
		}
		if notIndexed == 0 || notIndexed == len(published) {
			t.Errorf("%d of %d events are not indexed, want some on each side of the boundary", notIndexed, len(published))
		}
		e.ExpectRows("deferred_log WHERE id NOT IN (SELECT id FROM deliveries)", 0)
	})
}

func expectLists(t *testing.T, e *testengine.Engine, webhook *hook.Webhook, published []hook.Event) {
	for _, patterns := range []hook.Patterns{{"*"}, {"a.*", "*.x"}, {testengine.Wanted}} {
		var want []string
		for _, event := range published {
			if patterns.Match(event.Type) {
				want = append(want, event.ID)
			}
		}

		query := store.FeedQuery{Patterns: patterns, Limit: 170}
		expect.Equal(t, feedIDs(e, webhook.OrgID, query), want)
		slices.Reverse(want)
		query.NewestFirst = true
		expect.Equal(t, feedIDs(e, webhook.OrgID, query), want)
		if patterns[0] == testengine.Wanted {
			expect.Equal(t, logIDs(e, webhook), want)
		}
	}
}

func feedIDs(e *testengine.Engine, orgID int64, query store.FeedQuery) []string {
	var ids []string
	for {
		page := testengine.Read(e, func(tx *store.Tx) (*store.FeedPage, error) { return tx.For(orgID).Events().Feed(query) })
		for _, event := range page.Items {
			ids = append(ids, event.ID)
		}
		if !page.HasMore {
			return ids
		}
		query.Cursor = page.Next
	}
}

func logIDs(e *testengine.Engine, webhook *hook.Webhook) []string {
	var eventIDs []string
	for _, page := range logPages(e, webhook, hook.LogQuery{Limit: 170}) {
		for _, log := range page {
			eventIDs = append(eventIDs, log.EventID)
		}
	}
	return eventIDs
}

func logPages(e *testengine.Engine, webhook *hook.Webhook, query hook.LogQuery) [][]*hook.DeliveryLog {
	query.WebhookRef = webhook.Ref
	var pages [][]*hook.DeliveryLog
	for {
		page := testengine.Read(e, func(tx *store.Tx) (hook.PartialPage[hook.DeliveryLog], error) {
			return tx.For(webhook.OrgID).Deliveries().Log(&query)
		})
		pages = append(pages, page.Items)
		if !page.HasMore {
			return pages
		}
		query.Past = page.Next
	}
}
