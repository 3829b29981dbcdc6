package receiver_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/receiver"
)

func TestAReleasedInboxOpensWhole(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		kind, driver, address := "sqlite", "sqlite", filepath.Join(database.Dir, "inbox.db")
		if database.URL != "" {
			kind, driver, address = "postgres", "pgx", database.URL
		}
		script, readErr := os.ReadFile("../released/format-1/inbox-" + kind + ".sql")
		db, err := sql.Open(driver, address)
		expect.NoError(t, errors.Join(readErr, err))
		_, err = db.ExecContext(t.Context(), string(script))
		expect.NoError(t, errors.Join(err, db.Close()))

		a := newApp(t, database, receiver.Options{}).start()
		a.deliver(204, "done")
		a.deliver(204, "new")
		a.expect("pending new")
		cursor, cursorErr := a.inbox.Cursor(t.Context())
		failed, err := a.inbox.Failed(t.Context())
		expect.NoError(t, errors.Join(cursorErr, err))
		expect.Equal(t, []string{cursor, failed[0].ID, failed[0].Error}, []string{"kept", "failed", "why"})
	})
}
