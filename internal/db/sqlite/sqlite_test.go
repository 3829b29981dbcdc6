package sqlite

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func open(t *testing.T) (*Database, string) {
	path := filepath.Join(t.TempDir(), "db")
	database, err := Open(t.Context(), path)
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, database.Close()) })

	expect.NoError(t, db.Transact(t.Context(), database, db.Write, func(tx *db.Tx) error {
		return tx.Script("CREATE TABLE things (id INTEGER PRIMARY KEY, content BLOB); INSERT INTO things VALUES (1, NULL)")
	}))
	return database, path
}

func expectOneThing(t *testing.T, tx *db.Tx) {
	count, err := db.QueryValue[int](tx, "SELECT COUNT(*) FROM things")
	expect.NoError(t, err)
	expect.Equal(t, count, 1)
}

func TestNothingIsWrittenAfterSQLiteRollsBackByItself(t *testing.T) {
	database, _ := open(t)
	err := db.Transact(t.Context(), database, db.Write, func(tx *db.Tx) error {
		// A full disk rolls back in the same way.
		expect.Error(t, tx.Exec("INSERT OR ROLLBACK INTO things VALUES (1, NULL)"), "UNIQUE")
		_ = tx.Exec("INSERT INTO things VALUES (2, NULL)")
		return nil
	})
	expect.Error(t, err, "UNIQUE")

	expect.NoError(t, db.Transact(t.Context(), database, db.Read, func(tx *db.Tx) error {
		expectOneThing(t, tx)
		return nil
	}))
}

func TestAWALThatReadersMadeLongIsEmptied(t *testing.T) {
	const overgrownBytes = overgrownPages * pageBytes
	database, path := open(t)
	walBytes := func() int64 {
		wal, err := os.Stat(path + "-wal")
		expect.NoError(t, err)
		return wal.Size()
	}

	expect.NoError(t, db.Transact(t.Context(), database, db.Read, func(reader *db.Tx) error {
		expectOneThing(t, reader)
		err := db.Transact(t.Context(), database, db.Write, func(tx *db.Tx) error {
			return tx.Exec("INSERT INTO things VALUES (2, $1)", bytes.Repeat([]byte("1"), overgrownBytes))
		})
		expect.Equal(t, walBytes() > overgrownBytes, true)
		return err
	}))

	for range 3 { // The third is taken only once the first is done.
		database.checkpointer.due <- struct{}{}
	}
	expect.Equal(t, walBytes(), 0)
}
