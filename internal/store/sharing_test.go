package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func request(t *testing.T, orgID int64) (context.Context, *limit.Account) {
	account := &limit.Account{OrgID: orgID, IsRequest: true}
	return limit.With(t.Context(), account), account
}

func TestAnOrgsReadsTakeOneConnectionAndSendingWaitsForNone(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		f := open(t, database)
		webhook := f.webhook()
		f.publish(webhook.OrgID, "wanted", 1)
		entered, release := make(chan int64, 100), make(chan struct{})
		var readers sync.WaitGroup
		hold := func(orgID int64) {
			ctx, _ := request(t, orgID)
			readers.Go(func() { _ = f.View(ctx, func(*Tx) error { entered <- orgID; <-release; return nil }) })
		}
		for range 32 {
			hold(7)
		}
		expect.Equal(t, <-entered, 7)
		for orgID := int64(8); f.shares.requestReads.Used() < 1; orgID++ {
			hold(orgID)
			expect.Equal(t, <-entered, orgID)
		}

		sending := limit.With(t.Context(), &limit.Account{OrgID: 7})
		_, err := f.Backlog(sending, webhook.Ref, Portion{Tasks: 1, Bytes: 1}, nil)
		expect.NoError(t, err)
		_, err = f.Record(sending, f.headReport(webhook))
		expect.NoError(t, err)
		close(release)
		readers.Wait()
	})
}

func (f fixture) publishLarge(orgID int64, count int) {
	data := make([]byte, 400_000)
	rand.Read(data)
	for range count {
		_, err := f.Publish(f.t.Context(), Publication{Events: []hook.Event{{OrgID: orgID, Type: "a", Data: fmt.Appendf(nil, `"%x"`, data)}}})
		expect.NoError(f.t, err)
	}
}

func TestAnOrgHasOneLargeAnswerInMemoryAtATime(t *testing.T) {
	f := open(t, testdb.SQLite(t))
	orgID := f.webhook().OrgID
	f.publishLarge(orgID, 2)
	readFeed := func(ctx context.Context, limit int) error {
		page, err := Read(ctx, f.Store, func(tx *Tx) (*FeedPage, error) { return tx.Feed(FeedQuery{OrgID: orgID, Limit: limit}) })
		if err == nil {
			expect.Equal(t, []any{len(page.Items), bytes.HasPrefix(page.Items[0].Data, []byte(`"`))}, []any{limit, true})
		}
		return err
	}
	first, unanswered := request(t, orgID)
	expect.NoError(t, readFeed(first, 2))
	expect.NoError(t, readFeed(first, 1))

	second, _ := request(t, orgID)
	impatient, cancel := context.WithTimeout(second, 100*time.Millisecond)
	defer cancel()
	expect.Error(t, readFeed(impatient, 2), "overloaded")
	expect.NoError(t, f.View(second, func(tx *Tx) error { _, err := tx.Org(orgID); return err }))
	another, _ := request(t, 99)
	expect.NoError(t, readFeed(another, 2))
	unanswered.Close()
	expect.NoError(t, readFeed(second, 2))
}

func TestDeletionIsBoundedByBytes(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		f := open(t, database)
		orgID := f.webhook().OrgID
		f.publishLarge(orgID, 7)
		_, _, err := f.Prune(t.Context(), time.Now().Add(time.Minute), 0)
		expect.NoError(t, err)
		expect.Equal(t, f.counts("events"), []int{5})
		expect.NoError(t, f.Update(t.Context(), NoOrg, func(tx *Tx) error { return tx.DeleteOrg(orgID) }))
		for range 2 { // the webhook's log, and then the first events
			_, err = f.Purge(t.Context(), orgID)
			expect.NoError(t, err)
		}
		expect.Equal(t, f.counts("events"), []int{3})
	})
}
