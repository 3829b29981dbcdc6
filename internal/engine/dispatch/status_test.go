package dispatch_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestEnablingAnEnabledWebhookSpendsNoRetry(t *testing.T) {
	inWorld(t, exact, func(w *world) {
		webhook := w.webhook("a", strict)
		w.handle(func(response http.ResponseWriter, _ arrival) {
			response.Header().Set("Retry-After", "3600")
			response.WriteHeader(http.StatusServiceUnavailable)
		})
		w.publish("a1")
		w.expect(time.Second, "a1@0s")
		for range 8 {
			_, err := w.services.Webhooks.Update(w.t.Context(), w.caller, webhook.ID, service.WebhookChange{},
				hook.Enabled)
			expect.NoError(t, err)
			w.expect(time.Second, "")
		}
		w.expect(time.Hour, "a1@1h0m0s")
	})
}

func TestARedeliveryDoesNotHideAFailingHead(t *testing.T) {
	inWorld(t, exact, func(w *world) {
		webhook := w.webhook("a", strict)
		expectHealth := func(want hook.Health) {
			t.Helper()
			unhealthy, err := w.services.Webhooks.List(w.t.Context(), w.caller, hook.WebhookFilter{Unhealthy: true}, 0,
				10)
			expect.NoError(t, err)
			if len(unhealthy.Items) != 1 {
				t.Fatal("the webhook is not listed as unhealthy")
			}
			expect.Equal(t, unhealthy.Items[0].Health(), want)
		}
		w.fail(func(got arrival) bool { return got.eventType == "a2" })
		w.publish("a1", "a2")
		w.expect(time.Second, "a1@0s a2@0s")

		_, err := w.services.Deliveries.Redeliver(w.t.Context(), w.caller, webhook.ID, w.log(webhook)[0].ID)
		expect.NoError(t, err)
		w.expect(time.Second, "a1@1s")
		expectHealth(hook.Failing)

		// A resume starts the record afresh. The hold keeps the head from failing again at once.
		expect.NoError(t, w.services.Holds.Put(w.t.Context(), w.caller, ""))
		_, err = w.services.Webhooks.Resume(w.t.Context(), w.caller, webhook.ID, false)
		expect.NoError(t, err)
		expect.Equal(t, w.queue(webhook).FailingSince, time.Time{})
		expectHealth(hook.Held)
	})
}

func TestACancelJobDoesNotCountWhatWasDeliveredAnyway(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts PostgreSQL")
	}
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		inWorldOn(t, database, exact, func(w *world) {
			webhook := w.webhook("a", service.WebhookChange{Batch: &hook.Batch{MaxEvents: 3}})
			w.handle(func(http.ResponseWriter, arrival) { time.Sleep(5 * time.Second) })
			w.publish("a", "a", "a", "a", "a")
			w.expectBatches(time.Second, "1,2,3@0s")

			filter := hook.JobFilter{WebhookID: webhook.ID}
			job, err := w.services.Jobs.Start(w.t.Context(), w.caller, service.JobRequest{
				Action: hook.CancelJob,
				Filter: filter,
			})
			expect.NoError(t, err)
			w.engine.RunJobs()
			w.expectBatches(time.Minute, "")

			job, err = w.services.Jobs.Get(w.t.Context(), w.caller, job.ID)
			expect.NoError(t, err)
			expect.Equal(t, []int64{job.Matched, job.Done, job.Skipped}, []int64{5, 2, 3})
			expect.Equal(t, w.sequencesWith(webhook, hook.Cancelled), []int64{4, 5})
		})
	})
}
