package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// On SQLite the newest rows are in no index yet, so every list is in two parts, with a boundary that moves.
func TestListsAreWholeWhereverTheIndexesEnd(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		f, random := open(t, database), rand.New(rand.NewPCG(1, 2))
		owners := []*hook.Webhook{f.webhook(), f.webhook()}
		var published []hook.Event // of the first org
		for round := range 14 {
			var batch Publication
			for i := range 1 + random.IntN(600) {
				event := hook.Event{OrgID: owners[random.IntN(2)].OrgID, ID: fmt.Sprint(round, "-", i), Type: []string{"wanted", "a.x", "a.y", "b.x"}[random.IntN(4)], Data: []byte("1")}
				if batch.Events = append(batch.Events, event); event.OrgID == owners[0].OrgID {
					published = append(published, event)
				}
			}
			_, err := f.Publish(t.Context(), batch)
			expect.NoError(t, err)

			for _, patterns := range []hook.Patterns{{"*"}, {"a.*", "*.x"}, {"wanted"}} {
				var want []string
				for _, event := range published {
					if patterns.Match(event.Type) {
						want = append(want, event.ID)
					}
				}
				expect.Equal(t, f.feedIDs(FeedQuery{OrgID: owners[0].OrgID, Patterns: patterns, Limit: 170}), want)
				slices.Reverse(want)
				expect.Equal(t, f.feedIDs(FeedQuery{OrgID: owners[0].OrgID, Patterns: patterns, Limit: 170, NewestFirst: true}), want)
				if patterns[0] == "wanted" {
					expect.Equal(t, f.logIDs(owners[0]), want)
				}
			}
		}

		expect.NoError(t, f.Update(t.Context(), NoOrg, func(tx *Tx) error { return tx.DeleteOrg(owners[1].OrgID) }))
		for more := true; more; {
			var err error
			more, err = f.Purge(t.Context(), NoOrg)
			expect.NoError(t, err)
		}
		counts := f.counts("events", "events_in_feed", "events_indexed_by_type", "events_not_indexed")
		expect.Equal(t, []int{counts[0], counts[1], counts[2] + counts[3]}, slices.Repeat([]int{len(published)}, 3))
		if database.Dir != "" {
			expect.Equal(t, []bool{counts[2] > 0, counts[3] > 0}, []bool{true, true})
			expect.Equal(t, f.counts("deferred_log WHERE id NOT IN (SELECT id FROM deliveries)"), []int{0})
		}
	})
}

func (f fixture) feedIDs(query FeedQuery) (ids []string) {
	for more := true; more; {
		page, err := Read(f.t.Context(), f.Store, func(tx *Tx) (*FeedPage, error) { return tx.Feed(query) })
		expect.NoError(f.t, err)
		for _, event := range page.Items {
			ids = append(ids, event.ID)
		}
		more, query.Cursor = page.HasMore, page.Next
	}
	return ids
}

func (f fixture) logIDs(webhook *hook.Webhook) (eventIDs []string) {
	for beforeID, more := int64(0), true; more; {
		page, err := Read(f.t.Context(), f.Store, func(tx *Tx) (hook.PartialPage[hook.DeliveryLog], error) {
			return tx.Log(&hook.LogQuery{OrgID: webhook.OrgID, WebhookRef: webhook.Ref, Past: hook.Position{ID: beforeID}, Limit: 170})
		})
		expect.NoError(f.t, err)
		for _, log := range page.Items {
			eventIDs, beforeID = append(eventIDs, log.EventID), log.ID
		}
		more = page.HasMore
	}
	return eventIDs
}
