package dispatch_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// rejectPoison responds with a status to every request that has an event of the type poison.
func (w *world) rejectPoison(status int) {
	w.handle(func(response http.ResponseWriter, got arrival) {
		if bytes.Contains(got.body, []byte(`"poison"`)) {
			response.WriteHeader(status)
		}
	})
}

func (w *world) sequencesWith(webhook *hook.Webhook, status hook.DeliveryStatus) (sequences []int64) {
	for _, delivery := range w.log(webhook) {
		if delivery.Status == status {
			sequences = append(sequences, delivery.Sequence)
		}
	}
	return sequences
}

func TestOnlyTheEventThatAReceiverRejectsIsExhausted(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes over a second")
	}
	spec := profile.Spec{RetrySchedule: &[]string{"1m", "5h"}, Jitter: new(0.0)}
	for _, ordering := range []hook.Ordering{hook.Strict, hook.PerObject, hook.Unordered} {
		for _, status := range []int{400, 413, 422, 403, 500} {
			t.Run(fmt.Sprint(ordering, " ", status), func(t *testing.T) {
				inWorld(t, spec, func(w *world) {
					webhook := w.webhook("a", service.WebhookChange{
						Ordering: &ordering,
						Batch:    &hook.Batch{MaxEvents: 100},
					})
					w.rejectPoison(status)
					types := slices.Repeat([]string{"plain"}, 100)
					types[36] = "poison"
					w.publish(types...)
					w.pass(24 * time.Hour)
					expect.Equal(t, w.sequencesWith(webhook, hook.Exhausted), []int64{37})
					expect.Equal(t, len(w.sequencesWith(webhook, hook.Succeeded)), 99)
				})
			})
		}
	}
}

func TestARetryAndARecoverDoNotSplitFromTheTopAgain(t *testing.T) {
	for _, status := range []int{400, 413} {
		inWorld(t, profile.Spec{RetrySchedule: &[]string{"5h"}, Jitter: new(0.0)}, func(w *world) {
			webhook := w.webhook("a", service.WebhookChange{Batch: &hook.Batch{MaxEvents: 4}})
			w.rejectPoison(status)
			w.publish("poison", "a", "a", "a")
			w.expectBatches(time.Hour, "1,2,3,4@0s 1,2@0s 1@0s")

			w.stopSender()
			w.startSender()
			w.expectBatches(5*time.Hour, "1@5h0m0s 2@5h0m0s 3,4@5h0m0s")

			expect.NoError(t, w.services.Holds.Put(w.t.Context(), w.caller, ""))
			w.publish("a", "a")
			_, err := w.services.Deliveries.Recover(w.t.Context(), w.caller, webhook.ID, hook.Period{Since: w.start},
				false)
			expect.NoError(t, err)
			expect.NoError(t, w.services.Holds.Release(w.t.Context(), w.caller))
			w.expectBatches(time.Hour, "1@6h0m0s")
		})
	}
}
