package store_test

import (
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/powercut"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/internal/testbed/testengine"
)

func TestMain(m *testing.M) {
	powercut.Install()
	goleak.VerifyTestMain(testdb.Around(m))
}

func TestAForgottenOrgFailsTheTransactionAndReadsNothing(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		e.NewWebhook()
		var forgotten int64

		cases := map[string]func(*store.Tx) store.Scope{
			"an id of 0":     func(tx *store.Tx) store.Scope { return tx.For(forgotten) },
			"an empty scope": func(tx *store.Tx) store.Scope { return tx.In(hook.OrgScope{}) },
		}
		for name, scopeOf := range cases {
			err := e.DB.View(t.Context(), func(tx *store.Tx) error {
				page, _ := scopeOf(tx).Webhooks().List(hook.WebhookFilter{}, 0, 10)
				if len(page.Items) > 0 {
					t.Errorf("%s read %d webhooks, want none", name, len(page.Items))
				}
				return nil // Even a caller that drops the error cannot succeed.
			})
			expect.Error(t, err, "without an org")
		}
	})
}

func TestOneOrgCannotReachAnothersRowsByTheirNumbers(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		theirs := e.NewWebhook()
		ours := e.NewWebhook()
		e.Publish(theirs.OrgID, testengine.Wanted, 1)
		delivery := e.HeadReport(theirs, 200).Deliveries[0]

		e.Update(ours.OrgID, func(tx *store.Tx) error {
			org := tx.For(ours.OrgID)
			_, err := org.Webhooks().At(theirs.Ref)
			expect.Error(t, err, "no such webhook")
			_, err = org.Queues().Get(theirs.Ref)
			expect.Error(t, err, "no such webhook")
			_, err = org.Deliveries().Get(theirs, delivery.ID)
			expect.Error(t, err, "no such delivery")

			events, err := org.Events().At([]int64{delivery.EventRef}, 1<<20)
			expect.NoError(t, err)
			expect.Equal(t, events, []*hook.Event{nil})
			erased, err := org.Events().Erase(delivery.EventRef)
			expect.Equal(t, erased, 0)
			return err
		})
	})
}

func TestSQLiteSyncsEachCommitAndHoldsNoSecretInTheClear(t *testing.T) {
	e := testengine.Open(t, testdb.SQLite(t))
	webhook := e.NewWebhook()
	e.UpdateInstallation(func(tx *store.Tx) error {
		const full = 2
		synchronous, err := db.QueryValue[int](tx.SQL(), "PRAGMA synchronous")
		expect.NoError(t, err)
		expect.Equal(t, synchronous, full)
		return store.Remember(tx, &store.Claim{}, webhook)
	})

	written, err := os.ReadFile(filepath.Join(e.Database.Dir, "arauto.db-wal"))
	expect.NoError(t, err)
	expect.Contains(t, string(written), webhook.ID)
	expect.Lacks(t, string(written), "a-token", "in_the_clear")
}

func TestTheCatalogsSearchIgnoresCaseAndHowAccentsAreEncoded(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		for name, description := range map[string]string{"a": "Um relato\u0301rio", "b": "Outro", "c": "RELATÓRIO"} {
			e.UpdateInstallation(func(tx *store.Tx) error {
				_, err := tx.Catalog().Put(&hook.EventType{Name: name, Description: description})
				return err
			})
		}
		searchPast := func(name string) hook.Page[hook.EventType] {
			return testengine.Read(e, func(tx *store.Tx) (hook.Page[hook.EventType], error) {
				return tx.Catalog().List(hook.CatalogQuery{Search: "relatório", PastName: name, Limit: 1})
			})
		}

		first := searchPast("")
		expect.Equal(t, first.Items[0].Name, "a")
		expect.Equal(t, first.HasMore, true)
		second := searchPast("a")
		expect.Equal(t, second.Items[0].Name, "c")
		expect.Equal(t, second.HasMore, false)
	})
}
