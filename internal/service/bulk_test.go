package service

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestTimeUnderAHoldDoesNotCountTowardAbandoning(t *testing.T) {
	hoursAgo := func(hours int) time.Time { return time.Now().Add(-time.Duration(hours) * time.Hour) }
	cases := []struct {
		name, queue string
		isOnAll     bool
	}{
		{"a paused webhook under a hold on all orgs", "status = 'paused', reason = 'manual'", true},
		{"an abandoned webhook with a recovered delivery", "status = 'disabled', reason = 'abandoned', pending = 1", false},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t)
			holder := f.inAcme
			if c.isOnAll {
				holder = f.operator
			}
			hasBeenStoppedFor := func(hours int) bool {
				_, err := engine.Read(f.ctx, f.engine.DB, func(tx *store.Tx) (*hook.Queue, error) {
					return tx.All().Queues().LongStopped(hoursAgo(hours))
				})
				return err == nil
			}
			f.engine.Database.Exec(t, fmt.Sprint("UPDATE queues SET ", c.queue, ", stopped_at = ", hoursAgo(10).UnixMicro()))
			expect.Equal(t, hasBeenStoppedFor(9), true)

			expect.NoError(t, f.Holds.Put(f.ctx, holder, ""))
			f.engine.Database.Exec(t, fmt.Sprint("UPDATE holds SET since = ", hoursAgo(6).UnixMicro()))
			expect.Equal(t, hasBeenStoppedFor(1), false)

			expect.NoError(t, f.Holds.Release(f.ctx, holder))
			expect.Equal(t, hasBeenStoppedFor(3), true)
			expect.Equal(t, hasBeenStoppedFor(5), false)
		})
	}
}

// interruptResume exhausts some deliveries, and starts a resume whose request ends just after its first commit.
func (f *fixture) interruptResume(count int) {
	t := f.t
	f.engine.Publish(f.inAcme.Org.ID, "order.paid", count-1)
	must(f.Webhooks.Pause(f.ctx, f.inAcme, f.webhookID))
	f.engine.Database.Exec(t, "UPDATE deliveries SET status = 'exhausted', next_attempt_at = 0, exhausted_at = changed_at")
	f.engine.Database.Exec(t, "UPDATE queues SET pending = 0")

	interrupted, interrupt := context.WithCancel(f.ctx)
	defer interrupt()
	f.engine.DB.Listen(func(*store.Commit) { interrupt() })
	_, err := f.Webhooks.Resume(interrupted, f.idempotent(f.inAcme, "key", "resume"), f.webhookID, true)
	expect.Error(t, err)
	f.engine.ExpectRows("deliveries WHERE status = 'pending'", store.BatchRows)
}

func TestARepeatOfAnInterruptedResumeFinishesItBeforeResponding(t *testing.T) {
	const count = 3 * store.BatchRows
	f := newFixture(t)
	f.interruptResume(count)

	webhook := must(f.Webhooks.Resume(f.ctx, f.idempotent(f.inAcme, "key", "resume"), f.webhookID, true))
	expect.Equal(t, webhook.Queue.Status, hook.Enabled)
	expect.Equal(t, webhook.Queue.Pending, count)
	f.engine.ExpectRows("audit WHERE action = 'webhook.resume'", 1)
}

func TestADeliveryWithTooManyAttemptsIsNotSentAgain(t *testing.T) {
	f := newFixture(t)
	f.engine.Database.Exec(t, fmt.Sprint("UPDATE deliveries SET status = 'exhausted', attempts = ", hook.MaxAttempts))
	expectCode(t, errOf(f.Deliveries.Redeliver(f.ctx, f.inAcme, f.webhookID, f.deliveryID)), hook.CodeLimitExceeded)
}

func TestAResumeThatAPauseHasStoppedDoesNotReportSuccess(t *testing.T) {
	f := newFixture(t)
	f.interruptResume(2 * store.BatchRows)
	must(f.Webhooks.Pause(f.ctx, f.inAcme, f.webhookID))

	_, err := f.Webhooks.Resume(f.ctx, f.idempotent(f.inAcme, "key", "resume"), f.webhookID, true)
	expectCode(t, err, hook.CodeWebhookStopped)
}

func TestAnUpdateEnablesAWebhookAtOnceThoughAJobIsRunningOnIt(t *testing.T) {
	f := newFixture(t)
	f.interruptResume(2 * store.BatchRows)

	updated := must(f.Webhooks.Update(f.ctx, f.inAcme, f.webhookID, WebhookChange{}, hook.Enabled))
	expect.Equal(t, updated.Queue.Status, hook.Enabled)
}
