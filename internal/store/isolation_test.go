package store

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestAQuietOrgDoesNotWaitForTheCommitOfAnIsolatedOne(t *testing.T) {
	f := open(t, testdb.Postgres(t))
	flooding, quiet := f.webhook().OrgID, f.webhook().OrgID
	expect.Equal(t, f.committerFor(flooding) == f.committerFor(quiet), true)

	f.isolation.until.Store(flooding, time.Now().Add(time.Hour))
	var flood sync.WaitGroup
	defer flood.Wait()
	release := sync.OnceFunc(f.holdOrg(flooding))
	defer release()
	flood.Go(func() { f.publish(flooding, "wanted", 1000) })
	for waiting := 0; waiting == 0; {
		expect.NoError(t, f.View(t.Context(), func(tx *Tx) error {
			return tx.query("SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'", nil, into(&waiting))
		}))
	}
	f.publish(quiet, "wanted", 50)
	expect.Equal(t, f.counts("events"), []int{50})
	release()
	flood.Wait()
	expect.Equal(t, f.counts("events"), []int{1050})
}

func TestAWideFanOutIsolatesItsOrg(t *testing.T) {
	f := open(t, testdb.Postgres(t))
	narrow, wide := f.webhook(), f.webhook()
	second := *wide
	second.ID = hook.NewWebhookID()
	expect.NoError(t, f.Update(t.Context(), wide.OrgID, func(tx *Tx) error { return tx.CreateWebhook(&second) }))
	for _, webhook := range []*hook.Webhook{narrow, wide} {
		f.publish(webhook.OrgID, "wanted", wideFanOut)
		_, wasIsolated := f.isolation.until.Load(webhook.OrgID)
		expect.Equal(t, wasIsolated, webhook == wide)
	}
}

func TestAnIsolatedOrgRestsOnlyWhileOthersAreLateAndKeepsAQuarterOfItsPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ms = time.Millisecond
		var i isolation
		restAfter := func(others, own time.Duration) time.Duration {
			began := time.Now()
			i.noteCommit(others, ms)
			i.giveWay(own)
			return time.Since(began)
		}
		expect.Equal(t, restAfter(2*ms, 10*ms), 0)
		expect.Equal(t, restAfter(3*ms, 10*ms), 4*ms)
		expect.Equal(t, restAfter(time.Minute, time.Minute), 100*ms)
		expect.Equal(t, restAfter(time.Minute, 10*ms), 30*ms)
	})
}
