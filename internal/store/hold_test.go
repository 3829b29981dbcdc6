package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestTimeUnderAHoldDoesNotCountTowardAbandoning(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		f := open(t, database)
		webhook := f.webhook()
		hoursAgo := func(hours int) time.Time { return time.Now().Add(-time.Duration(hours) * time.Hour) }
		hasBeenStoppedFor := func(hours int) bool {
			_, err := Read(t.Context(), f.Store, func(tx *Tx) (*hook.Queue, error) { return tx.LongStopped(NoOrg, hoursAgo(hours)) })
			if hook.CodeOf(err) != hook.CodeNotFound {
				expect.NoError(t, err)
			}
			return err == nil
		}
		execute := func(statement string) {
			expect.NoError(t, f.Update(t.Context(), NoOrg, func(tx *Tx) error { return tx.exec(statement) }))
		}
		// What is recovered on an abandoned webhook has the same time again.
		for held, state := range map[int64]string{NoOrg: "status = 'paused', reason = 'manual'", webhook.OrgID: "status = 'disabled', reason = 'abandoned', pending = 1"} {
			execute(fmt.Sprint("UPDATE queues SET ", state, ", revision = revision + 1, stopped_at = ", micros(hoursAgo(10))))
			expect.Equal(t, hasBeenStoppedFor(9), true)

			expect.NoError(t, f.Update(t.Context(), held, func(tx *Tx) error { return tx.PutHold(&hook.Hold{OrgID: held}) }))
			execute(fmt.Sprint("UPDATE holds SET since = ", micros(hoursAgo(6))))
			expect.Equal(t, hasBeenStoppedFor(1), false)

			expect.NoError(t, f.Update(t.Context(), held, func(tx *Tx) error {
				_, err := tx.ReleaseHold(held)
				return err
			}))
			expect.Equal(t, []bool{hasBeenStoppedFor(3), hasBeenStoppedFor(5)}, []bool{true, false})
		}
	})
}
