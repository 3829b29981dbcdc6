package job_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/job"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/internal/testbed/testengine"
)

func eventRef(e *testengine.Engine, receipt hook.Receipt) int64 {
	return testengine.Read(e, func(tx *store.Tx) (*hook.Event, error) { return tx.For(receipt.OrgID).Events().Head(receipt.ID) }).Ref
}

func TestAnEventWithManyAttemptsIsErasedInSteps(t *testing.T) {
	const attempts = store.BatchRows + 10
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		webhook := e.NewWebhook()
		receipt := e.Publish(webhook.OrgID, wanted, 1)[0]
		for i := range attempts {
			e.Fail(webhook, attempts, testengine.Noise(i, hook.MaxResponseBodyBytes))
		}
		e.ExpectRows("response_bodies", attempts)

		// The event is not marked until the last step, so a crash before that does not pass for an erasure.
		expect.NoError(t, job.ClearResponses(t.Context(), e.DB, webhook.OrgID, eventRef(e, receipt)))
		e.ExpectRows("response_bodies", 0)
		e.ExpectRows("events WHERE erased", 0)

		e.Fail(webhook, attempts, testengine.Noise(attempts, hook.MaxResponseBodyBytes))
		e.Erase(webhook.OrgID, receipt.ID)
		e.ExpectRows("response_bodies", 0)
		e.ExpectRows("events WHERE erased", 1)
		e.ExpectRows("attempts", attempts+1)
	})
}

func secretMessage(org hook.OrgName, id string) hook.SourceMessage {
	return hook.SourceMessage{Body: fmt.Appendf(nil, `{"org":%q,"id":%q,"type":"wanted","data":"secret"}`, org, id)}
}

func TestAPostponedMessageThatIsBeingPublishedIsErasedEitherWay(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		orgID := e.NewWebhook().OrgID
		otherID := e.NewWebhook().OrgID
		postpone := func(orgID int64, id string) {
			message := &hook.PostponedMessage{OrgID: orgID, EventID: id, Message: secretMessage(hook.OrgNameOf(orgID), id)}
			e.UpdateInstallation(func(tx *store.Tx) error { return tx.All().Messages().Postpone([]*hook.PostponedMessage{message}) })
		}
		publish := func(id string) hook.Receipt {
			return e.PublishEvents(hook.Event{OrgID: orgID, ID: id, Type: wanted, Data: []byte(`"secret"`)})[0]
		}
		postpone(orgID, "early")
		postpone(orgID, "late")
		postpone(otherID, "others")

		erasure := &hook.Job{OrgID: orgID, Action: hook.EraseJob}
		erasure.Filter.Patterns = hook.Patterns{"*"}
		e.Update(orgID, func(tx *store.Tx) error { return job.Start(tx, hook.OneOrg(orgID), erasure) })
		postpone(orgID, "uncovered")
		next := testengine.Read(e, func(tx *store.Tx) ([]*hook.PostponedMessage, error) { return tx.All().Messages().NextPostponed(0) })
		expect.Equal(t, len(next), 1)
		expect.Equal(t, next[0].EventID, "others")

		// A node had read both messages before the job began. It publishes one before the job's step, and one after.
		publish("early")
		e.RunJobs()
		expect.Equal(t, publish("late").Erased, true)

		query := func(statement string) []string { return e.Database.Query(t, statement) }
		expect.Equal(t, query("SELECT done FROM jobs"), []string{"2"})
		expect.Equal(t, query("SELECT id FROM events WHERE erased ORDER BY id"), []string{"early", "late"})
		expect.Equal(t, query("SELECT status FROM deliveries"), []string{"cancelled"})
		expect.Equal(t, query("SELECT event_id FROM postponed_messages ORDER BY id"), []string{"others", "uncovered"})
	})
}

func TestAMessageWithAnAmbiguousOrgIsDeletedOnlyWhenBothOrgsAsk(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		withID := e.NewWebhook().OrgID
		withExternalID := &hook.Org{Name: "other", ExternalID: strconv.FormatInt(withID, 10)}
		e.UpdateInstallation(func(tx *store.Tx) error {
			expect.NoError(t, tx.Orgs().Create(withExternalID))
			message := secretMessage(hook.OrgName(withExternalID.ExternalID), "one")
			return tx.All().Messages().Reject([]*hook.RejectedMessage{{EventID: "one", Message: message}})
		})
		stranger := e.NewWebhook().OrgID

		expectDone(t, runJob(e, stranger, hook.EraseJob, ""), 0)
		first := runJob(e, withID, hook.EraseJob, "")
		expect.Equal(t, first.Done, 0)
		expect.Equal(t, first.Skipped, 1)
		e.ExpectRows("rejected_messages", 1)

		expectDone(t, runJob(e, withExternalID.ID, hook.EraseJob, ""), 1)
		e.ExpectRows("rejected_messages", 0)
	})
}

// BenchmarkErase erases an event with 50,000 attempts on SQLite, each with a response of its own,
// and reports the longest that another org's publish waited meanwhile.
func BenchmarkErase(b *testing.B) {
	const webhooks, attemptsEach = 100, 500
	e := testengine.Open(b, testdb.Database{Dir: b.TempDir()})
	erasingID := e.NewWebhook().OrgID
	otherID := e.NewWebhook().OrgID

	var longest time.Duration
	for b.Loop() {
		b.StopTimer()
		receipt := e.Publish(erasingID, "unwanted", 1)[0]
		ref := eventRef(e, receipt)
		for range webhooks {
			addFailedDelivery(e, erasingID, ref, attemptsEach)
		}
		b.StartTimer()

		erased := make(chan struct{}, 1)
		go func() {
			defer func() { erased <- struct{}{} }()
			expect.NoError(b, job.ClearResponses(b.Context(), e.DB, erasingID, ref))
			e.Erase(erasingID, receipt.ID)
		}()
		for len(erased) == 0 {
			began := time.Now()
			e.Publish(otherID, "unwanted", 1)
			longest = max(longest, time.Since(began))
		}
	}
	b.ReportMetric(float64(longest.Milliseconds()), "ms-longest-wait")
}

func addFailedDelivery(e *testengine.Engine, orgID, eventRef int64, attempts int) {
	e.Update(orgID, func(tx *store.Tx) error {
		var ids []int64
		expect.NoError(e.T, tx.DrawIDs(2, &ids))
		delivery := hook.Delivery{ID: ids[0], WebhookRef: ids[1], OrgID: orgID, EventRef: eventRef, Status: hook.Exhausted, Attempts: attempts}
		expect.NoError(e.T, tx.For(orgID).Deliveries().Insert([]*hook.Delivery{&delivery}))

		records := make([]*store.AttemptRecord, attempts)
		for i := range records {
			records[i] = &store.AttemptRecord{Attempt: hook.Attempt{Number: i + 1, StatusCode: 500}, Delivery: delivery}
			records[i].UseBody(e.DB.PackBody(&delivery, testengine.Noise(i, hook.MaxResponseBodyBytes)))
		}
		return tx.For(orgID).Attempts().Save(records)
	})
}
