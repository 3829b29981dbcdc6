package store

import (
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestAnIdempotencyKeyOutlivesItsEventsDataAndTheEvent(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		f := open(t, database)
		orgID := f.webhook().OrgID
		publish := func(key, request byte) ([]hook.Receipt, error) {
			one := publication(orgID, "unwanted", 1)
			one.Claim = &Claim{Digest: [32]byte{31: key}, Fingerprint: [32]byte{request}, OrgID: orgID} // all alike as far as the index goes
			return f.Publish(t.Context(), one)
		}
		var first []hook.Receipt
		for key := range byte(2) {
			receipts, err := publish(key, 0)
			expect.NoError(t, err)
			first = append(first, receipts...)
		}
		replays := func(wantRows ...int) {
			t.Helper()
			for key := range byte(2) {
				again, err := publish(key, 0)
				expect.NoError(t, err)
				first[key].IsRepeat = true
				expect.Equal(t, again[0], first[key])
				_, err = publish(key, 1)
				expect.Equal(t, hook.CodeOf(err), hook.CodeIdempotencyReused)
			}
			expect.Equal(t, f.counts("events WHERE claim IS NOT NULL", "idempotent_answers"), wantRows)
		}
		replays(2, 0)
		_, err := Read(t.Context(), f.Store, func(tx *Tx) (*hook.Org, error) { return Recall[hook.Org](tx, &Claim{Fingerprint: [32]byte{2}}) })
		expect.Equal(t, hook.CodeOf(err), hook.CodeIdempotencyReused)

		expect.NoError(t, f.Update(t.Context(), orgID, func(tx *Tx) error {
			_, err := tx.Erase(orgID, first[0].ID)
			return err
		}))
		replays(1, 1)
		_, _, err = f.Prune(t.Context(), time.Now().Add(time.Minute), 0)
		expect.NoError(t, err)
		replays(0, 2)

		receipts, err := publish(2, 0)
		expect.NoError(t, err)
		expect.NoError(t, f.Update(t.Context(), orgID, func(tx *Tx) error {
			return tx.exec("UPDATE events SET accepted_at = accepted_at - $1", (hook.IdempotencyLifetime + time.Second).Microseconds())
		}))
		aDayLater, err := publish(2, 1)
		expect.NoError(t, err)
		expect.Equal(t, aDayLater[0].ID == receipts[0].ID, false)
	})
}
