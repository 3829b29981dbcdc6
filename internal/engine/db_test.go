package engine_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/internal/testbed/testengine"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(testdb.Around(m)) }

func requestBy(t *testing.T, orgID int64) context.Context {
	return limit.With(t.Context(), &limit.Account{OrgID: orgID, IsRequest: true})
}

func TestAnOrgsReadsTakeOneConnectionAndSendingWaitsForNone(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		webhook := e.NewWebhook()
		e.Publish(webhook.OrgID, testengine.Wanted, 1)

		entered := make(chan int64, 100)
		release := make(chan struct{})
		var readers sync.WaitGroup
		defer readers.Wait()
		defer close(release)
		startRead := func(orgID int64) {
			readers.Go(func() {
				_ = e.DB.View(requestBy(t, orgID), func(*store.Tx) error {
					entered <- orgID
					<-release
					return nil
				})
			})
		}

		for range 32 {
			startRead(webhook.OrgID)
		}
		expect.Equal(t, <-entered, webhook.OrgID)
		for otherID := int64(8); e.DB.Limits.RequestReads.Used() < 1; otherID++ {
			startRead(otherID)
			expect.Equal(t, <-entered, otherID)
		}

		sending := limit.With(t.Context(), &limit.Account{OrgID: webhook.OrgID})
		expect.NoError(t, e.DB.View(sending, func(tx *store.Tx) error {
			_, err := tx.For(webhook.OrgID).Queues().Get(webhook.Ref)
			return err
		}))
		e.Record(e.HeadReport(webhook, 200))
	})
}

func TestAnOrgHasOneLargeResponseInMemoryAtATime(t *testing.T) {
	e := testengine.Open(t, testdb.SQLite(t))
	orgID := e.NewWebhook().OrgID
	e.PublishLarge(orgID, 2)
	readFeed := func(ctx context.Context, count int) error {
		page, err := engine.Read(ctx, e.DB, func(tx *store.Tx) (*store.FeedPage, error) {
			return tx.For(orgID).Events().Feed(store.FeedQuery{Limit: count})
		})
		if err != nil {
			return err
		}
		expect.Equal(t, len(page.Items), count)
		expect.Equal(t, page.Items[0].Data[0], '"')
		return nil
	}

	first := requestBy(t, orgID)
	expect.NoError(t, readFeed(first, 2))
	expect.NoError(t, readFeed(first, 1))

	// The org's next request waits for a large read, but not for a small one. Another org waits for neither.
	second := requestBy(t, orgID)
	impatient, cancel := context.WithTimeout(second, 100*time.Millisecond)
	defer cancel()
	expect.Error(t, readFeed(impatient, 2), "overloaded")
	_, err := engine.Read(second, e.DB, func(tx *store.Tx) (*hook.Org, error) { return tx.Orgs().Get(orgID) })
	expect.NoError(t, err)
	expect.NoError(t, readFeed(requestBy(t, 99), 2))

	limit.AccountOf(first).Close()
	expect.NoError(t, readFeed(second, 2))
}
