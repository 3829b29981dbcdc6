package store

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestTheCatalogsSearchIgnoresCaseAndHowAccentsAreEncoded(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		f := open(t, database)
		expect.NoError(t, f.Update(t.Context(), NoOrg, func(tx *Tx) error {
			return eventTypes.insert(tx,
				&hook.EventType{Name: "a", Description: "Um relato\u0301rio"},
				&hook.EventType{Name: "b", Description: "Outro"},
				&hook.EventType{Name: "c", Description: "RELATÓRIO"})
		}))
		search := func(query hook.CatalogQuery) (string, bool) {
			query.Search, query.Limit = "relatório", 1
			page, err := Read(t.Context(), f.Store, func(tx *Tx) (hook.Page[hook.EventType], error) { return tx.EventTypes(query) })
			expect.NoError(t, err)
			expect.Equal(t, len(page.Items), 1)
			return page.Items[0].Name, page.HasMore
		}
		first, hasMore := search(hook.CatalogQuery{})
		second, hasStillMore := search(hook.CatalogQuery{PastName: first})
		expect.Equal(t, []any{first, hasMore, second, hasStillMore}, []any{"a", true, "c", false})
	})
}
