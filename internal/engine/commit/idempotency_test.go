package commit_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testengine"
)

func TestAnIdempotencyKeyOutlivesItsEventsDataAndTheEvent(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		orgID := e.NewWebhook().OrgID
		publish := func(key, request byte) ([]hook.Receipt, error) {
			publication := testengine.Publication(orgID, "unwanted", 1)
			// The digests are all alike as far as the index goes.
			publication.Claim = &store.Claim{Digest: [32]byte{31: key}, Fingerprint: [32]byte{request}, OrgID: orgID}
			return e.Committer.Publish(t.Context(), publication)
		}
		var first []hook.Receipt
		for key := range byte(2) {
			receipts, err := publish(key, 0)
			expect.NoError(t, err)
			receipts[0].IsRepeat = true
			first = append(first, receipts[0])
		}
		expectRepeats := func(keptWithEvents, keptApart int) {
			t.Helper()
			for key := range byte(2) {
				again, err := publish(key, 0)
				expect.NoError(t, err)
				expect.Equal(t, again[0], first[key])
				_, err = publish(key, 1)
				expect.Equal(t, hook.CodeOf(err), hook.CodeIdempotencyReused)
			}
			e.ExpectRows("events WHERE claim IS NOT NULL", keptWithEvents)
			e.ExpectRows("idempotent_answers", keptApart)
		}

		expectRepeats(2, 0)
		_, err := engine.Read(t.Context(), e.DB, func(tx *store.Tx) (*hook.Org, error) {
			return store.Recall[hook.Org](tx, &store.Claim{Fingerprint: [32]byte{2}})
		})
		expect.Equal(t, hook.CodeOf(err), hook.CodeIdempotencyReused)

		e.Erase(orgID, first[0].ID)
		expectRepeats(1, 1)
		e.Prune()
		expectRepeats(0, 2)

		// A day later, a key may be used for another request.
		receipts, err := publish(2, 0)
		expect.NoError(t, err)
		aDay := hook.IdempotencyLifetime + time.Second
		e.Database.Exec(t, fmt.Sprint("UPDATE events SET accepted_at = accepted_at - ", aDay.Microseconds()))
		later, err := publish(2, 1)
		expect.NoError(t, err)
		expect.Equal(t, later[0].ID == receipts[0].ID, false)
	})
}
