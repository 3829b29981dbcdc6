package janitor_test

import (
	"errors"
	"log/slog"
	"path/filepath"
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

func TestNothingExpiresForADayAfterTheClockJumps(t *testing.T) {
	const day = 24 * time.Hour
	for name, isCorrected := range map[string]bool{"the clock stays ahead": false, "the clock is corrected": true} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "db")
			key, err := seal.ParseKey(seal.NewKeyText())
			expect.NoError(t, err)
			var logs testbed.Output

			// run starts a server at a time, sweeps every hour, and returns how many events and pending deliveries are left.
			// Each bubble's clock starts at the same moment, so a later run may begin before an earlier one.
			run := func(start time.Duration, hours int) (left [2]int64) {
				synctest.Test(t, func(t *testing.T) {
					time.Sleep(start)
					opened, err := store.Open(t.Context(), store.Options{Path: path, MasterKey: key})
					expect.NoError(t, err)
					defer func() { expect.NoError(t, opened.Close()) }()
					if start == 0 {
						furnish(t, opened)
					}
					sweeper := &janitor.Janitor{
						Store: opened, Log: slog.New(slog.NewTextHandler(&logs, nil)),
						Retention: 30 * day, AbandonAfter: 90 * day, AuditRetention: 400 * day,
					}
					for range hours {
						expect.NoError(t, sweeper.Sweep(t.Context()))
						time.Sleep(time.Hour)
					}
					left = eventsAndPending(t, opened)
				})
				return left
			}

			expect.Equal(t, run(0, 3), [2]int64{2, 1})
			expect.Equal(t, logs.String(), "")
			expect.Equal(t, run(100*day, 12), [2]int64{2, 1})
			expect.Contains(t, logs.String(), "the clock has jumped")
			expect.Equal(t, run(100*day+12*time.Hour, 12), [2]int64{2, 1})
			if isCorrected {
				expect.Equal(t, run(day, 48), [2]int64{2, 1})
				expect.Equal(t, run(3*day, 28*24), [2]int64{1, 1})
			} else {
				expect.Equal(t, run(101*day, 1), [2]int64{1, 0})
			}
		})
	}
}

// furnish stores one event that nobody is owed, and one that waits for a paused webhook.
func furnish(t *testing.T, opened *store.Store) {
	org := &hook.Org{Name: "acme"}
	webhook := &hook.Webhook{OrgID: 1, ID: "whk", Patterns: hook.Patterns{"owed"}, Ordering: hook.Strict}
	webhook.Queue = hook.Queue{Status: hook.Paused, Reason: hook.Manual, StoppedAt: time.Now()}
	expect.NoError(t, opened.Update(t.Context(), store.NoOrg, func(tx *store.Tx) error {
		return errors.Join(tx.CreateOrg(org), tx.CreateWebhook(webhook))
	}))
	events := []hook.Event{{OrgID: 1, Type: "other", Data: []byte("1")}, {OrgID: 1, Type: "owed", Data: []byte("1")}}
	_, err := opened.Publish(t.Context(), store.Publication{Events: events})
	expect.NoError(t, err)
}

func eventsAndPending(t *testing.T, opened *store.Store) (counts [2]int64) {
	expect.NoError(t, opened.View(t.Context(), func(tx *store.Tx) error {
		feed, err := tx.Feed(store.FeedQuery{OrgID: 1, Limit: 10})
		if err != nil {
			return err
		}
		webhook, err := tx.Webhook(1, "whk")
		if err != nil {
			return err
		}
		counts = [2]int64{int64(len(feed.Items)), webhook.Queue.Pending}
		return nil
	}))
	return counts
}
