package store_test

import (
	"fmt"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testengine"
)

func reject(e *testengine.Engine, messages ...*hook.RejectedMessage) {
	e.T.Helper()
	e.UpdateInstallation(func(tx *store.Tx) error { return tx.All().Messages().Reject(messages) })
}

func TestARejectedMessageIsKeptUnlessItIsTheSameInEveryPart(t *testing.T) {
	testengine.Each(t, func(_ *testing.T, e *testengine.Engine) {
		orgID := e.NewWebhook().OrgID
		for range 2 {
			reject(e,
				&hook.RejectedMessage{Message: hook.SourceMessage{ID: "1"}},
				&hook.RejectedMessage{Message: hook.SourceMessage{ID: "1"}, OrgID: orgID},
				&hook.RejectedMessage{Message: hook.SourceMessage{ID: "1", DefaultOrg: "other"}},
				&hook.RejectedMessage{Message: hook.SourceMessage{ID: "1", Body: []byte("{")}},
				&hook.RejectedMessage{Message: hook.SourceMessage{ID: "1", Header: hook.Headers{"a": "1", "b": "2"}}},
			)
			e.ExpectRows("rejected_messages", 5)
		}
	})
}

func TestRejectingReadsNoEarlierMessageWithTheSameID(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		const count = 3000
		numbered := func(n int) *hook.RejectedMessage {
			return &hook.RejectedMessage{Message: hook.SourceMessage{ID: "same", Body: fmt.Append(nil, n)}}
		}
		var messages []*hook.RejectedMessage
		for n := range 2 * count {
			messages = append(messages, numbered(n%count))
		}
		reject(e, messages...)

		e.UpdateInstallation(func(tx *store.Tx) error {
			before := rejectedRowsRead(t, tx)
			err := tx.All().Messages().Reject([]*hook.RejectedMessage{numbered(0), numbered(count)})
			if read := rejectedRowsRead(t, tx) - before; read > 1 {
				t.Errorf("%d rows were read, want at most 1", read)
			}
			return err
		})
		e.ExpectRows("rejected_messages", count+1)
	})
}

// rejectedRowsRead is always 0 on SQLite, which does not count the rows that it reads.
func rejectedRowsRead(t *testing.T, tx *store.Tx) int {
	if !tx.SQL().IsPostgres() {
		return 0
	}
	const query = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'rejected_messages'"
	rows, err := db.QueryValue[int](tx.SQL(), query)
	expect.NoError(t, err)
	return rows
}
