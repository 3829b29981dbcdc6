package store

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// alter changes the webhook as it now is.
func (f fixture) alter(webhook *hook.Webhook, change func(*Tx, *hook.Webhook) error) error {
	return f.Update(f.t.Context(), webhook.OrgID, func(tx *Tx) error {
		current, err := tx.webhookAt(webhook.Ref)
		if err != nil {
			return err
		}
		return change(tx, current)
	})
}

func (f fixture) updateDeliveries(set string) {
	f.t.Helper()
	expect.NoError(f.t, f.Update(f.t.Context(), NoOrg, func(tx *Tx) error { return tx.exec("UPDATE deliveries SET " + set) }))
}

func TestAResumeMakesEveryLaneDueInStepsThoughItsCallerLeaves(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		f := open(t, database)
		webhook := f.webhook()
		expect.NoError(t, f.alter(webhook, func(tx *Tx, w *hook.Webhook) error { w.Ordering = hook.Unordered; return tx.SaveWebhook(w) }))
		const lanes = 2*sweepSize + 7
		f.publish(webhook.OrgID, "wanted", lanes)
		f.updateDeliveries(fmt.Sprintf("next_attempt_at = %d + id %% 3", micros(time.Now().Add(time.Hour))))
		waiting := fmt.Sprint("deliveries WHERE next_attempt_at > ", micros(time.Now()))

		var afterFirstStep int
		caller, leave := context.WithCancel(t.Context())
		defer leave()
		expect.NoError(t, f.Update(caller, webhook.OrgID, func(tx *Tx) error {
			tx.sequels = append(tx.sequels, func(*Tx) error { leave(); return nil })
			current, err := tx.webhookAt(webhook.Ref)
			expect.NoError(t, err)
			expect.NoError(t, tx.Resume(current))
			return tx.query("SELECT COUNT(*) FROM "+waiting, nil, into(&afterFirstStep))
		}))
		expect.Equal(t, afterFirstStep >= lanes-sweepSize-1, true)
		expect.Equal(t, f.counts(waiting), []int{0})
	})
}

func TestManyAttemptsEndAPageAStepOfPurgingAndRedeliveries(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		f := open(t, database)
		webhook := f.webhook()
		f.publish(webhook.OrgID, "wanted", 5)
		f.updateDeliveries(fmt.Sprint("status = 'exhausted', attempts = ", hook.MaxAttempts))

		var pages []int
		var last hook.Delivery
		for query, more := (hook.LogQuery{OrgID: webhook.OrgID, WebhookRef: webhook.Ref, Limit: 50}), true; more; {
			log, err := Read(t.Context(), f.Store, func(tx *Tx) (hook.PartialPage[hook.DeliveryLog], error) { return tx.Log(&query) })
			expect.NoError(t, err)
			pages, last, more, query.Past = append(pages, len(log.Items)), log.Items[0].Delivery, log.HasMore, log.Next
		}
		expect.Equal(t, pages, []int{2, 2, 1})

		expect.NoError(t, f.alter(webhook, func(tx *Tx, w *hook.Webhook) error {
			expect.Equal(t, hook.CodeOf(tx.Redeliver(w, &last)), hook.CodeLimitExceeded)
			recovered, err := tx.Recover(w, []int64{last.ID})
			expect.Equal(t, recovered, 0)
			return err
		}))

		expect.NoError(t, f.Update(t.Context(), NoOrg, func(tx *Tx) error {
			left, err := tx.purgeWebhook(webhook.Ref)
			expect.Equal(t, left, true)
			return err
		}))
		expect.Equal(t, f.counts("deliveries"), []int{3})
	})
}
