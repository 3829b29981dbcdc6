package dispatch_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/jsonpath"
)

// expectBatches lets time go by, and checks what arrived, written as "sequences@time".
func (w *world) expectBatches(span time.Duration, want string) {
	w.t.Helper()
	var got []string
	for _, arrived := range w.pass(span) {
		sequences := jsonpath.Field(arrived.body, "events.*.sequence")
		got = append(got, strings.ReplaceAll(sequences, " ", ",")+"@"+arrived.at.String())
	}
	expect.Equal(w.t, strings.Join(got, " "), want)
}

func TestABatchWaitsOnlyIfAskedAndOnlyUntilItIsFull(t *testing.T) {
	inWorld(t, profile.Spec{}, func(w *world) {
		webhook := w.webhook("a", service.WebhookChange{Batch: &hook.Batch{MaxEvents: 3}})
		w.publish("a")
		w.expectBatches(time.Second, "1@0s")

		waiting := service.WebhookChange{Batch: &hook.Batch{MaxEvents: 3, MaxWaitMS: 7500}}
		_, err := w.services.Webhooks.Update(w.t.Context(), w.caller, webhook.ID, waiting, "")
		expect.NoError(w.t, err)
		w.publish("a")
		w.expectBatches(time.Second, "")
		w.publish("a", "a", "a")
		w.expectBatches(time.Minute, "2,3,4@2s 5@9.5s")
	})
}

func TestA413HalvesABatchAndIsAFailureOnlyForOneEvent(t *testing.T) {
	inWorld(t, profile.Spec{Jitter: new(0.0)}, func(w *world) {
		webhook := w.webhook("a", service.WebhookChange{Batch: &hook.Batch{MaxEvents: 100}})
		var largestAccepted atomic.Int32
		w.handle(func(response http.ResponseWriter, got arrival) {
			if bytes.Count(got.body, []byte(`"body"`)) > int(largestAccepted.Load()) {
				response.WriteHeader(http.StatusRequestEntityTooLarge)
			}
		})
		w.publish("a", "a", "a", "a", "a")
		w.expectBatches(time.Second, "1,2,3,4,5@0s 1,2@0s 1@0s")
		expect.Equal(w.t, w.queue(webhook).Failures, 1)

		largestAccepted.Store(2)
		w.publish(slices.Repeat([]string{"a"}, 15)...)
		arrivals := w.pass(time.Minute)
		expect.Equal(w.t, len(arrivals), 16+2)
		expect.Equal(w.t, jsonpath.Field(arrivals[17].body, "events.*.sequence"), "19 20")
	})
}

func TestABatchByObjectTakesWholeLanesAndFailsAsOne(t *testing.T) {
	inWorld(t, profile.Spec{Jitter: new(0.0)}, func(w *world) {
		webhook := w.webhook("a", service.WebhookChange{
			Ordering: new(hook.PerObject),
			Batch:    &hook.Batch{MaxEvents: 10},
		})
		w.fail(func(got arrival) bool { return got.at == 0 })
		w.publish("a", "b", "a", "a")
		w.expectBatches(time.Second, "1,2,3,4@0s")
		expect.Equal(w.t, w.queue(webhook).Failures, 1)
		w.publish("a", "c")
		w.expectBatches(time.Minute, "6@1s 1,2,3,4,5@1m0s")
	})
}

func TestABatchStaysUnderFourMiBAndTakesLargeEvents(t *testing.T) {
	inWorld(t, profile.Spec{}, func(w *world) {
		w.webhook("a", service.WebhookChange{Batch: &hook.Batch{MaxEvents: 100}})
		events := make([]service.NewEvent, 6)
		for i := range events {
			events[i] = service.NewEvent{Type: "a", Data: []byte(`"` + strings.Repeat("x", 1_000_000) + `"`)}
		}
		_, err := w.services.Events.PublishBatch(w.t.Context(), w.caller, events)
		expect.NoError(w.t, err)
		w.expectBatches(time.Second, "1,2,3,4@0s 5,6@0s")
		for name, pool := range w.engine.DB.Limits.Measured() {
			expect.Equal(w.t, fmt.Sprint(name, " ", pool.Used()), name+" 0")
		}
	})
}

func TestTheOperatorsTimeoutAndScheduleGoOverTheProfiles(t *testing.T) {
	inWorld(t, profile.Spec{Jitter: new(0.0)}, func(w *world) {
		webhook := w.webhook("a", service.WebhookChange{Timeout: new("2s"), RetrySchedule: &[]string{"5s"}})
		w.handle(func(http.ResponseWriter, arrival) { time.Sleep(3 * time.Second) })
		w.publish("a")
		w.expect(time.Hour, "a@0s a@7s")
		expect.Equal(w.t, w.log(webhook)[0].Status, hook.Exhausted)
	})
}
