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

// markCase is a job whose webhook changes between the job's count and its start.
type markCase struct {
	name   string
	action hook.JobAction
	status hook.DeliveryStatus
	// The webhook has three pending deliveries when beforeCount is called.
	beforeCount, afterCount func(*testengine.Engine, *hook.Webhook)
	want                    int64
}

func doNothing(*testengine.Engine, *hook.Webhook) {}

func succeedOne(e *testengine.Engine, webhook *hook.Webhook) { e.Record(e.HeadReport(webhook, 200)) }

func exhaustOne(e *testengine.Engine, webhook *hook.Webhook) { e.Record(e.HeadReport(webhook, 500)) }

func failOneAttempt(e *testengine.Engine, webhook *hook.Webhook) { e.Fail(webhook, 5, nil) }

func replayEnded(e *testengine.Engine, webhook *hook.Webhook) {
	expect.Equal(e.T, runJob(e, webhook.OrgID, hook.ReplayJob, "").Done, 1)
}

func redeliverSucceeded(e *testengine.Engine, webhook *hook.Webhook) {
	e.WithWebhook(webhook, func(tx *store.Tx, current *hook.Webhook) error {
		deliveries := tx.For(webhook.OrgID).Deliveries()
		page, err := deliveries.Log(&hook.LogQuery{Status: hook.Succeeded, Limit: 1})
		if err != nil {
			return err
		}
		return deliveries.AddRedelivery(&current.Queue, &page.Items[0].Delivery)
	})
}

// missTwo disables the webhook, which then misses two events.
func missTwo(e *testengine.Engine, webhook *hook.Webhook) {
	e.Edit(webhook, func(w *hook.Webhook) { w.Queue.Stop(hook.Disabled, hook.Manual, time.Now()) })
	e.Publish(webhook.OrgID, wanted, 2)
}

func cancelAll(e *testengine.Engine, webhook *hook.Webhook) {
	expect.Equal(e.T, runJob(e, webhook.OrgID, hook.CancelJob, "").Done, 5)
}

func missTwoAndCancelAll(e *testengine.Engine, webhook *hook.Webhook) {
	missTwo(e, webhook)
	cancelAll(e, webhook)
}

// queueForNewWebhook gives each of the org's events a second delivery.
func queueForNewWebhook(e *testengine.Engine, webhook *hook.Webhook) {
	e.WithWebhook(e.AddWebhook(webhook.OrgID), func(tx *store.Tx, added *hook.Webhook) error {
		org := tx.For(webhook.OrgID)
		missed, err := org.Events().Missed(added, hook.Period{}, 10)
		if err != nil {
			return err
		}
		queued, err := org.Deliveries().Enqueue(added, store.RefsOf(missed.Entries))
		expect.Equal(e.T, queued, 3)
		return err
	})
}

func TestAJobWithAMarkActsOnlyOnWhatWasCounted(t *testing.T) {
	cases := []markCase{
		{"an erasure skips a later success", hook.EraseJob, hook.Succeeded, succeedOne, succeedOne, 1},
		{"an erasure skips a replayed delivery", hook.EraseJob, hook.Pending, succeedOne, replayEnded, 2},
		{"a cancel skips new deliveries of old events", hook.CancelJob, "", doNothing, queueForNewWebhook, 3},
		{"a cancel skips a replayed delivery", hook.CancelJob, "", succeedOne, replayEnded, 2},
		{"a cancel skips a later redelivery", hook.CancelJob, "", succeedOne, redeliverSucceeded, 2},
		{"a cancel skips a later exhaustion", hook.CancelJob, hook.Exhausted, doNothing, exhaustOne, 0},
		{"a cancel covers a delivery that fails again", hook.CancelJob, hook.Pending, doNothing, failOneAttempt, 3},
		{"a cancel of any status covers a later exhaustion", hook.CancelJob, "", doNothing, exhaustOne, 3},
		{"a replay skips a later success", hook.ReplayJob, "", succeedOne, succeedOne, 1},
		{"a replay skips misses that were cancelled later", hook.ReplayJob, hook.Cancelled, missTwo, cancelAll, 0},
		{"a replay covers cancelled misses", hook.ReplayJob, hook.Cancelled, missTwoAndCancelAll, doNothing, 5},
	}
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		for _, test := range cases {
			test.run(t, e)
		}
	})
}

func (c markCase) run(t *testing.T, e *testengine.Engine) {
	webhook := e.NewWebhook()
	orgID := webhook.OrgID
	e.Publish(orgID, wanted, 3)
	c.beforeCount(e, webhook)

	marked := &hook.Job{OrgID: orgID, Action: c.action, Filter: hook.JobFilter{Status: c.status}}
	marked.Mark = testengine.Read(e, func(tx *store.Tx) (hook.CountMark, error) { return tx.For(orgID).Jobs().Mark() })
	expect.NoError(t, e.Jobs.Count(t.Context(), marked, time.Now().Add(time.Hour)))
	counted := marked.Matched
	c.afterCount(e, webhook)

	e.Update(orgID, func(tx *store.Tx) error { return job.Start(tx, hook.OneOrg(orgID), marked) })
	e.RunJobs()
	ended := testengine.Read(e, func(tx *store.Tx) (*hook.Job, error) { return tx.For(orgID).Jobs().Get(marked.ID) })
	if counted != c.want || ended.Done != c.want {
		t.Errorf("%s: counted %d and did %d; want %d of each", c.name, counted, ended.Done, c.want)
	}
}
