package janitor_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/janitor"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/store/seal"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestUnderSteadyTrafficTheDatabaseStopsGrowing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		ctx, path := t.Context(), filepath.Join(t.TempDir(), "db")
		key, err := seal.ParseKey(seal.NewKeyText())
		expect.NoError(t, err)
		org := &hook.Org{Name: "acme"}
		webhook := &hook.Webhook{OrgID: 1, ID: "whk", Patterns: hook.Patterns{"*"}, Ordering: hook.Strict, Queue: hook.Queue{Status: hook.Enabled}}

		// A month's traffic is ten events a day, each with an idempotency key and a delivery.
		sizeAfterAMonth := func() int64 {
			opened, err := store.Open(ctx, store.Options{Path: path, MasterKey: key})
			expect.NoError(t, err)
			if org.ID == 0 {
				expect.NoError(t, opened.Update(ctx, store.NoOrg, func(tx *store.Tx) error { return errors.Join(tx.CreateOrg(org), tx.CreateWebhook(webhook)) }))
			}
			sweeper := &janitor.Janitor{Store: opened, Retention: 30 * day, AuditRetention: 30 * day, AbandonAfter: 90 * day}
			for range 300 {
				_, err := opened.Publish(ctx, store.Publication{
					Events: []hook.Event{{OrgID: org.ID, Type: "a", Data: make([]byte, 1024)}},
					Claim:  &store.Claim{Digest: sha256.Sum256([]byte(time.Now().String())), OrgID: org.ID},
				})
				expect.NoError(t, err)
				backlog, err := opened.Backlog(ctx, webhook.Ref, store.Portion{Tasks: 1, Bytes: 8 << 20}, nil)
				expect.NoError(t, err)
				attempt := hook.Attempt{Number: 1, StartedAt: time.Now(), StatusCode: 200, ResponseBody: make([]byte, 200)}
				_, err = opened.Record(ctx, store.Report{Deliveries: []hook.Delivery{backlog.Tasks[0].Delivery}, Outcome: hook.Outcome{Attempt: attempt}})
				expect.NoError(t, errors.Join(err, sweeper.Sweep(ctx)))
				time.Sleep(day / 10)
			}
			expect.NoError(t, opened.Close())
			file, err := os.Stat(path)
			expect.NoError(t, err)
			return file.Size()
		}
		sizeAfterAMonth()
		if second, third := sizeAfterAMonth(), sizeAfterAMonth(); third > second+second/50 {
			t.Errorf("the file grew from %d to %d bytes in its third month", second, third)
		}
	})
}

func TestAPassReachesItsEndThoughTheNextIsDueBeforeThen(t *testing.T) {
	key, err := seal.ParseKey(seal.NewKeyText())
	expect.NoError(t, err)
	opened, err := store.Open(t.Context(), store.Options{Path: filepath.Join(t.TempDir(), "db"), MasterKey: key})
	expect.NoError(t, err)
	defer func() { expect.NoError(t, opened.Close()) }()
	org := &hook.Org{Name: "acme"}
	webhook := &hook.Webhook{OrgID: 1, ID: "whk", Patterns: hook.Patterns{"owed"}, Ordering: hook.Strict, Queue: hook.Queue{Status: hook.Enabled}}
	expect.NoError(t, opened.Update(t.Context(), store.NoOrg, func(tx *store.Tx) error { return errors.Join(tx.CreateOrg(org), tx.CreateWebhook(webhook)) }))

	// The event that can go lies behind more than one batch of events that must stay.
	events := slices.Repeat([]hook.Event{{OrgID: org.ID, Type: "owed", Data: []byte("1")}}, 600)
	_, err = opened.Publish(t.Context(), store.Publication{Events: append(events, hook.Event{OrgID: org.ID, ID: "last", Type: "unwanted", Data: []byte("1")})})
	expect.NoError(t, err)

	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	sweeper := &janitor.Janitor{Store: opened, Log: slog.Default(), Retention: time.Nanosecond, AuditRetention: time.Hour, AbandonAfter: time.Hour}
	sweeping.Go(func() { sweeper.Run(ctx) })
	testbed.Eventually(t, "the last event is gone", func() bool {
		_, err := store.Read(ctx, opened, func(tx *store.Tx) (*hook.Event, error) { return tx.Event(org.ID, "last") })
		return hook.CodeOf(err) == hook.CodeNotFound
	})
}
