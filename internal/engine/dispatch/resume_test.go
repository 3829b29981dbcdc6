package dispatch_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// There are more lanes, and more to put back, than one transaction takes.
func TestALargeResumeSendsEachLaneAtOnceAndWhatWasPutBackFirst(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts PostgreSQL")
	}
	const lanes = 300
	spec := exact
	spec.PauseAfterFailures = new(0)
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		inWorldOn(t, database, spec, func(w *world) {
			webhook := w.webhook("a", perObject)
			publish := func(age string) {
				events := make([]service.NewEvent, lanes)
				for lane := range events {
					events[lane] = service.NewEvent{
						Type:   fmt.Sprint(age, lane),
						Data:   []byte("{}"),
						Object: &hook.Object{Type: "thing", ID: fmt.Sprint(lane)},
					}
				}
				if age == "waiting" { // so that the lanes that are put back first are due last
					slices.Reverse(events)
				}
				_, err := w.services.Events.PublishBatch(w.t.Context(), w.caller, events)
				expect.NoError(w.t, err)
			}
			publish("oldest")
			publish("older")
			w.pass(time.Second)
			database.Query(w.t, "UPDATE deliveries SET status = 'exhausted', exhausted_at = changed_at + 1")
			w.fail(always)
			publish("waiting")
			w.pass(time.Second)
			w.fail(func(arrival) bool { return false })

			_, err := w.services.Webhooks.Resume(w.t.Context(), w.caller, webhook.ID, true)
			expect.NoError(w.t, err)
			var order []string
			for _, got := range w.pass(time.Second) {
				order = append(order, got.eventType)
			}
			expect.Equal(w.t, len(order), 3*lanes)
			for lane := range lanes {
				place := func(age string) int { return slices.Index(order, fmt.Sprint(age, lane)) }
				if places := []int{place("oldest"), place("older"), place("waiting")}; !slices.IsSorted(places) {
					w.t.Fatalf("lane %d arrived in the places %v", lane, places)
				}
			}
		})
	})
}

func TestALargeResumeWhoseCallerLeavesStallsNoLane(t *testing.T) {
	for _, status := range []hook.Status{hook.Enabled, hook.Paused} {
		database := testdb.SQLite(t)
		inWorldOn(t, database, exact, func(w *world) {
			webhook := w.webhook("a", strict)
			w.publish(slices.Repeat([]string{"exhausted"}, 260)...)
			w.pass(time.Second)
			database.Query(w.t, "UPDATE deliveries SET status = 'exhausted', exhausted_at = changed_at + 1")
			w.fail(always)
			w.publish("waiting")
			w.pass(time.Second)
			w.fail(func(arrival) bool { return false })
			if status == hook.Paused {
				_, err := w.services.Webhooks.Pause(w.t.Context(), w.caller, webhook.ID)
				expect.NoError(w.t, err)
			}

			caller, leave := context.WithCancel(w.t.Context())
			defer leave()
			w.engine.DB.Listen(func(*store.Commit) { leave() })
			if _, err := w.services.Webhooks.Resume(caller, w.caller, webhook.ID, true); err != nil {
				_, err = w.services.Webhooks.Resume(w.t.Context(), w.caller, webhook.ID, true)
				expect.NoError(w.t, err)
			}
			expect.Equal(w.t, len(w.pass(time.Second)), 261)
		})
	}
}
