package janitor_test

import (
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/internal/testbed/testengine"
)

// remains is what a database has left.
type remains struct{ Events, Pending int }

// sweepHourly starts a server some time after the database was made, and sweeps every hour.
// Each bubble's clock starts at the same moment, so a later call may begin before an earlier one.
func sweepHourly(t *testing.T, database testdb.Database, logs *testbed.Output, start time.Duration, hours int) remains {
	var left remains
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(start)
		e := testengine.Open(t, database)
		if start == 0 {
			// One event is owed to nobody, and one waits for a paused webhook.
			webhook := e.NewWebhook()
			e.Edit(webhook, func(w *hook.Webhook) { w.Queue.Stop(hook.Paused, hook.Manual, time.Now()) })
			e.Publish(webhook.OrgID, "unwanted", 1)
			e.Publish(webhook.OrgID, testengine.Wanted, 1)
		}

		sweeper := newJanitor(e)
		sweeper.Log = slog.New(slog.NewTextHandler(logs, nil))
		for range hours {
			expect.NoError(t, sweeper.Sweep(t.Context()))
			time.Sleep(time.Hour)
		}
		left = remains{Events: e.Count("events"), Pending: e.Count("deliveries WHERE status = 'pending'")}
	})
	return left
}

func TestNothingExpiresForADayAfterTheClockJumps(t *testing.T) {
	everything := remains{Events: 2, Pending: 1}
	for name, isCorrected := range map[string]bool{"the clock stays ahead": false, "the clock is corrected": true} {
		t.Run(name, func(t *testing.T) {
			database := testdb.SQLite(t)
			logs := new(testbed.Output)
			expect.Equal(t, sweepHourly(t, database, logs, 0, 3), everything)
			expect.Equal(t, logs.String(), "")

			expect.Equal(t, sweepHourly(t, database, logs, 100*day, 12), everything)
			expect.Contains(t, logs.String(), "the clock has jumped")
			expect.Equal(t, sweepHourly(t, database, logs, 100*day+12*time.Hour, 12), everything)

			if !isCorrected {
				expect.Equal(t, sweepHourly(t, database, logs, 101*day, 1), remains{Events: 1, Pending: 0})
				return
			}
			expect.Equal(t, sweepHourly(t, database, logs, day, 48), everything)
			expect.Equal(t, sweepHourly(t, database, logs, 3*day, 28*24), remains{Events: 1, Pending: 1})
		})
	}
}

func TestANodeRestartsTheWaitsOnlyOfItsOwnWebhooks(t *testing.T) {
	e := testengine.Open(t, testdb.Postgres(t))
	webhook := e.NewWebhook()
	e.Publish(webhook.OrgID, testengine.Wanted, 1)
	report := e.HeadReport(webhook, 429)
	report.Outcome.Attempt.StartedAt = time.Now().Add(2 * day)
	report.Outcome.Attempt.RetryAfter = time.Hour
	report.Outcome.Policy.Schedule = []time.Duration{time.Minute}
	e.Record(report)

	inAnHour := fmt.Sprintf(" BETWEEN %d AND %d", time.Now().Add(50*time.Minute).UnixMicro(), time.Now().Add(70*time.Minute).UnixMicro())
	expectRestarted := func(want int) {
		t.Helper()
		expect.NoError(t, newJanitor(e).Sweep(t.Context()))
		e.ExpectRows("queues WHERE held_until"+inAnHour, want)
		e.ExpectRows("deliveries WHERE next_attempt_at"+inAnHour, want)
	}

	expectRestarted(0)
	_, err := e.DB.Beat(t.Context(), store.Heartbeat{Lease: time.Minute})
	expect.NoError(t, err)
	expectRestarted(1)
}
