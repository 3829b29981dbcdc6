package job_test

import (
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/job"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testengine"
)

// runJob counts a job, runs it, and returns it as it ended.
func runJob(e *testengine.Engine, orgID int64, action hook.JobAction, status hook.DeliveryStatus) *hook.Job {
	e.T.Helper()
	started := &hook.Job{OrgID: orgID, Action: action}
	started.Filter.Status = status
	started.Filter.Patterns = hook.Patterns{"*"}
	expect.NoError(e.T, e.Jobs.Count(e.T.Context(), started, time.Now().Add(time.Hour)))
	e.Update(orgID, func(tx *store.Tx) error { return job.Start(tx, hook.OneOrg(orgID), started) })
	e.RunJobs()
	return testengine.Read(e, func(tx *store.Tx) (*hook.Job, error) { return tx.For(orgID).Jobs().Get(started.ID) })
}

func expectDone(t *testing.T, ended *hook.Job, want int64) {
	t.Helper()
	if ended.Status != hook.JobFinished || ended.Matched != want || ended.Done != want {
		t.Errorf("the %s is %s, matched %d and did %d; want %d of each", ended.Action, ended.Status, ended.Matched, ended.Done, want)
	}
}

func TestACancelOfMissedEventsIsCountedShownAndCanBeUndone(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		webhook := e.NewWebhook()
		orgID := webhook.OrgID
		e.Edit(webhook, func(w *hook.Webhook) { w.Queue.Stop(hook.Disabled, hook.Manual, time.Now()) })
		receipts := e.Publish(orgID, wanted, 2)
		reasonNotSent := func() hook.SkipReason {
			return testengine.Read(e, func(tx *store.Tx) (store.Routing, error) {
				event, err := tx.For(orgID).Events().Head(receipts[0].ID)
				expect.NoError(t, err)
				return tx.For(orgID).Events().Routing(event)
			}).Skips[0].Reason
		}
		expect.Equal(t, reasonNotSent(), hook.WasDisabled)

		expectDone(t, runJob(e, orgID, hook.CancelJob, ""), 2)
		expect.Equal(t, reasonNotSent(), hook.CancelledByJob)
		expectDone(t, runJob(e, orgID, hook.CancelJob, ""), 0)
		estimate, err := e.Jobs.EstimateRecover(t.Context(), webhook, hook.Period{}, true, time.Now().Add(time.Hour))
		expect.NoError(t, err)
		expect.Equal(t, estimate.Missed, 0)

		expectDone(t, runJob(e, orgID, hook.ReplayJob, ""), 0)
		expectDone(t, runJob(e, orgID, hook.ReplayJob, hook.Cancelled), 2)
		e.ExpectRows("deliveries WHERE status = 'pending'", 2)
	})
}

func TestAReplaySendsNoEventThatAJobCancelledThoughItHadBeenDelivered(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		webhook := e.NewWebhook()
		e.Publish(webhook.OrgID, wanted, 2)
		e.Record(e.HeadReport(webhook, 200))
		expectDone(t, runJob(e, webhook.OrgID, hook.CancelJob, ""), 1)

		expectDone(t, runJob(e, webhook.OrgID, hook.ReplayJob, ""), 0)
		expectDone(t, runJob(e, webhook.OrgID, hook.ReplayJob, hook.Succeeded), 1)
	})
}

func TestPurgingLeavesNoRowOfADeletedOrg(t *testing.T) {
	const count = store.BatchRows + 1
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		deleted := e.NewWebhook()
		kept := e.NewWebhook()
		for _, webhook := range []*hook.Webhook{deleted, kept} {
			publication := testengine.Publication(webhook.OrgID, wanted, count)
			publication.Claim = &store.Claim{Digest: [32]byte{byte(webhook.OrgID)}, OrgID: webhook.OrgID}
			_, err := e.Committer.Publish(t.Context(), publication)
			expect.NoError(t, err)
			e.Record(e.HeadReport(webhook, 500))
		}

		inFlight := e.HeadReport(deleted, 200)
		e.UpdateInstallation(func(tx *store.Tx) error { return tx.Orgs().Delete(deleted.OrgID) })
		_, err := e.Committer.Record(t.Context(), inFlight)
		expect.Equal(t, hook.CodeOf(err), hook.CodeNotFound)

		e.RunJobs()
		for _, table := range []string{"orgs", "webhooks", "queues", "attempts", "idempotent_answers"} {
			e.ExpectRows(table, 1)
		}
		e.ExpectRows("events", count)
		e.ExpectRows("deliveries", count)
		e.ExpectRows("jobs", 0)
	})
}

func TestPurgingIsBoundedByBytes(t *testing.T) {
	testengine.Each(t, func(_ *testing.T, e *testengine.Engine) {
		orgID := e.NewWebhook().OrgID
		e.PublishLarge(orgID, 5)
		e.UpdateInstallation(func(tx *store.Tx) error { return tx.Orgs().Delete(orgID) })

		e.JobRound() // This purges the webhook.
		e.JobRound()
		e.ExpectRows("events", 3)
	})
}

func TestAReplayUndoesACancelThatWasStillRunningWhenItStarted(t *testing.T) {
	testengine.Each(t, func(_ *testing.T, e *testengine.Engine) {
		orgID := e.NewWebhook().OrgID
		e.Publish(orgID, wanted, 3)
		undo := &hook.Job{Action: hook.ReplayJob, Filter: hook.JobFilter{Status: hook.Cancelled}}
		for _, next := range []*hook.Job{{Action: hook.CancelJob}, undo} {
			e.Update(orgID, func(tx *store.Tx) error { return job.Start(tx, hook.OneOrg(orgID), next) })
		}

		e.RunJobs()
		e.ExpectRows("jobs WHERE done = 3", 2)
		e.ExpectRows("deliveries WHERE status = 'pending'", 3)
	})
}

func TestAJobOnAllOrgsDoesNotWaitForABroadcast(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		e.UpdateInstallation(func(tx *store.Tx) error {
			event := &hook.Event{ID: "notice", Type: wanted, Data: []byte("1")}
			expect.NoError(t, job.StartBroadcast(tx, &hook.Job{Action: hook.BroadcastJob}, event))
			return job.Start(tx, hook.AllOrgs(), &hook.Job{Action: hook.CancelJob})
		})

		next := testengine.Read(e, func(tx *store.Tx) ([]*hook.Job, error) { return tx.All().Jobs().Next() })
		expect.Equal(t, len(next), 2)
	})
}
