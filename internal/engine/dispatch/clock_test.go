package dispatch_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/engine/janitor"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/telemetry"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

const year = 365 * 24 * time.Hour

// stepClock imitates a step of the clock, by moving every stored time the other way. Then it runs the janitor.
func (w *world) stepClock(step time.Duration) {
	timeColumns := map[string][]string{
		"queues": {
			"due_at", "held_until", "last_attempt_at", "last_counted_at", "last_success_at", "failing_since",
		},
		"deliveries":   {"next_attempt_at", "changed_at"},
		"events":       {"accepted_at"},
		"org_counters": {"last_accepted_at"},
	}
	for table, columns := range timeColumns {
		for _, column := range columns {
			const update = "UPDATE %s SET %s = %[2]s - (%d) WHERE %[2]s > 1"
			w.database.Exec(w.t, fmt.Sprintf(update, table, column, step.Microseconds()))
		}
	}
	sweeper := &janitor.Janitor{
		Metrics:      telemetry.NewMetrics(),
		DB:           w.engine.DB,
		Log:          w.engine.Log,
		Retention:    720 * time.Hour,
		AbandonAfter: 2160 * time.Hour,
	}
	expect.NoError(w.t, sweeper.Sweep(w.t.Context()))
}

func TestAClockThatStepsStrandsNoDelivery(t *testing.T) {
	for name, settings := range orderings {
		for step, want := range map[time.Duration]string{year: "a1@6m0s a2@6m0s", -year: "a1@1h5m30s a2@1h5m30s"} {
			t.Run(fmt.Sprint(name, " by ", step), func(t *testing.T) {
				inWorld(t, exact, func(w *world) {
					w.webhook("a", settings)
					w.handle(func(response http.ResponseWriter, got arrival) {
						if got.at == 0 {
							response.Header().Set("Retry-After", "3600")
							response.WriteHeader(http.StatusTooManyRequests)
						}
					})
					w.publish("a1")
					w.expect(5*time.Minute+30*time.Second, "a1@0s")
					w.publish("a2")
					w.stepClock(step)
					w.expect(2*time.Hour, want)

					w.publish("a3")
					w.expect(time.Second, "a3@2h5m30s")
					feed, err := engine.Read(w.t.Context(), w.engine.DB, func(tx *store.Tx) (*store.FeedPage, error) {
						return tx.For(w.caller.Org.ID).Events().Feed(store.FeedQuery{Limit: 3})
					})
					expect.NoError(w.t, err)
					expect.Equal(w.t, feed.Items[len(feed.Items)-1].Type, "a3")
				})
			})
		}
	}
}

func TestARetryIsNotStrandedBehindAttemptsMadeAfterTheStep(t *testing.T) {
	inWorld(t, exact, func(w *world) {
		w.webhook("a", unordered)
		w.fail(func(got arrival) bool { return got.eventType == "a1" && got.attempt <= 3 })
		w.publish("a1")
		w.expect(10*time.Minute, "a1@0s a1@1m0s a1@6m0s")
		const update = "UPDATE deliveries SET next_attempt_at = next_attempt_at + %d, changed_at = changed_at + %[1]d"
		w.database.Exec(w.t, fmt.Sprintf(update, year.Microseconds()))
		w.publish("b1")
		w.expect(time.Hour, "b1@10m0s")
		w.stepClock(0)
		w.expect(time.Hour, "a1@1h40m0s")
	})
}
