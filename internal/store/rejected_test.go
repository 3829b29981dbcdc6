package store

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestARejectedMessageIsKeptUnlessItIsTheSameInEveryPart(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		f := open(t, database)
		orgID := f.webhook().OrgID
		for range 2 {
			expect.NoError(t, f.Update(t.Context(), NoOrg, func(tx *Tx) error {
				return tx.Reject([]*hook.RejectedMessage{
					{Message: hook.SourceMessage{ID: "1"}},
					{Message: hook.SourceMessage{ID: "1"}, OrgID: orgID},
					{Message: hook.SourceMessage{ID: "1", DefaultOrg: "other"}},
					{Message: hook.SourceMessage{ID: "1", Body: []byte("{")}},
					{Message: hook.SourceMessage{ID: "1", Header: hook.Headers{"a": "1", "b": "2"}}},
				})
			}))
			expect.Equal(t, f.counts("rejected_messages"), []int{5})
		}
	})
}
