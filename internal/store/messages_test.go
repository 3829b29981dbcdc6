package store

import (
	"fmt"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func (f fixture) texts(query string) (texts []string) {
	f.t.Helper()
	expect.NoError(f.t, f.View(f.t.Context(), func(tx *Tx) error { return tx.query(query, nil, onto(&texts)) }))
	return texts
}

func (f fixture) change(orgID int64, write func(*Tx) error) {
	f.t.Helper()
	expect.NoError(f.t, f.Update(f.t.Context(), orgID, write))
}

func TestRejectingReadsNoEarlierMessageWithTheSameID(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		const count = 3000
		f := open(t, database)
		numbered := func(n int) *hook.RejectedMessage {
			return &hook.RejectedMessage{Message: hook.SourceMessage{ID: "same", Body: fmt.Append(nil, n)}}
		}
		var messages []*hook.RejectedMessage
		for n := range 2 * count {
			messages = append(messages, numbered(n%count))
		}
		f.change(NoOrg, func(tx *Tx) error { return tx.Reject(messages) })

		f.change(NoOrg, func(tx *Tx) error {
			// PostgreSQL counts the rows that it reads, and SQLite does not.
			rowsRead := func() (rows int) {
				const query = `SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'rejected_messages'`
				if tx.isPostgres() {
					expect.NoError(t, tx.query(query, nil, into(&rows)))
				}
				return rows
			}
			before := rowsRead()
			err := tx.Reject([]*hook.RejectedMessage{numbered(0), numbered(count)})
			expect.Equal(t, rowsRead()-before <= 1, true)
			return err
		})
		expect.Equal(t, f.counts("rejected_messages"), []int{count + 1})
	})
}

func TestTheMessagesOfFormat2AreLabelled(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		f := open(t, database)
		byDefault := f.webhook().OrgID
		named := f.webhook().OrgID
		message := func(body string) hook.SourceMessage {
			return hook.SourceMessage{ID: "m", Body: []byte(body), DefaultOrg: hook.OrgNameOf(byDefault)}
		}
		plain := func() *hook.RejectedMessage {
			return &hook.RejectedMessage{OrgID: byDefault, Message: message(`{"id":"plain","type":"a","data":1}`)}
		}
		wrapped := fmt.Sprintf(`{"detail-type":"d","detail":{"org":%d,"id":"wrapped","type":"a","data":1}}`, named)
		f.change(NoOrg, func(tx *Tx) error {
			expect.NoError(t, tx.Reject([]*hook.RejectedMessage{
				plain(), {OrgID: byDefault, Message: message(wrapped)}, {Message: message(`{"id":"\u0000"}`)}, {Message: message("[]")},
			}))
			for range messagesInPage + 1 {
				expect.NoError(t, tx.Postpone([]*hook.PostponedMessage{{OrgID: byDefault, Message: plain().Message}}))
			}
			expect.NoError(t, tx.exec("UPDATE postponed_messages SET event_id = NULL"))
			return tx.exec("UPDATE rejected_messages SET event_id = NULL, digest = NULL")
		})

		for done := 0.0; done < 1; {
			f.change(NoOrg, func(tx *Tx) (err error) {
				done, err = labelMessages(tx)
				return err
			})
		}
		f.change(NoOrg, func(tx *Tx) error { return tx.Reject([]*hook.RejectedMessage{plain()}) }) // which is a repeat
		expect.Equal(t, f.texts("SELECT event_id || ' ' || org_id FROM rejected_messages ORDER BY id"), []string{"plain 1", "wrapped 2", " 0", " 0"})
		expect.Equal(t, f.texts("SELECT DISTINCT event_id FROM postponed_messages"), []string{"plain"})
	})
}

func TestAPostponedMessageThatIsBeingPublishedIsErasedEitherWay(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		f := open(t, database)
		orgID := f.webhook().OrgID
		otherID := f.webhook().OrgID
		postpone := func(orgID int64, id string) {
			message := hook.SourceMessage{Body: fmt.Appendf(nil, `{"org":%d,"id":%q,"type":"wanted","data":"secret"}`, orgID, id)}
			f.change(NoOrg, func(tx *Tx) error {
				return tx.Postpone([]*hook.PostponedMessage{{OrgID: orgID, EventID: id, Message: message}})
			})
		}
		publish := func(id string) hook.Receipt {
			event := hook.Event{OrgID: orgID, ID: id, Type: "wanted", Data: []byte(`"secret"`)}
			receipts, err := f.Publish(t.Context(), Publication{Events: []hook.Event{event}})
			expect.NoError(t, err)
			return receipts[0]
		}
		postpone(orgID, "early")
		postpone(orgID, "late")
		postpone(otherID, "others")
		job := &hook.Job{OrgID: orgID, Action: hook.EraseJob}
		job.Filter.Patterns = hook.Patterns{"*"}
		f.change(orgID, func(tx *Tx) error { return tx.CreateJob(job) })
		postpone(orgID, "uncovered")

		next, err := Read(t.Context(), f.Store, func(tx *Tx) ([]*hook.PostponedMessage, error) { return tx.NextPostponed(0) })
		expect.NoError(t, err)
		expect.Equal(t, len(next), 1)
		expect.Equal(t, next[0].EventID, "others")

		// A node had read both messages before the job began. It publishes one before the job's step, and one after.
		publish("early")
		f.change(orgID, func(tx *Tx) error {
			plan, err := tx.PlanMessages(job, 0)
			expect.NoError(t, err)
			done, err := tx.TakeMessageStep(job, &plan.Steps[0], "")
			expect.Equal(t, done, 2)
			return err
		})
		expect.Equal(t, publish("late").Erased, true)
		expect.Equal(t, f.texts("SELECT id FROM events WHERE erased ORDER BY id"), []string{"early", "late"})
		expect.Equal(t, f.texts("SELECT status FROM deliveries"), []string{"cancelled"})
		expect.Equal(t, f.texts("SELECT event_id FROM postponed_messages ORDER BY id"), []string{"others", "uncovered"})
	})
}
