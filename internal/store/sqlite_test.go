package store

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestNothingIsWrittenAfterSQLiteRollsBackByItself(t *testing.T) {
	f := open(t, testdb.SQLite(t))
	err := f.Update(t.Context(), NoOrg, func(tx *Tx) error {
		// A full disk does the same.
		expect.Error(t, tx.exec("INSERT OR ROLLBACK INTO org_counters SELECT * FROM org_counters"), "UNIQUE")
		_ = tx.exec("INSERT INTO purges VALUES (1, 1)")
		return nil
	})
	expect.Error(t, err, "UNIQUE")
	expect.Equal(t, f.counts("purges"), []int{0})
}

func TestAWALThatReadersMadeLongIsEmptied(t *testing.T) {
	database := testdb.SQLite(t)
	f := open(t, database)
	orgID := f.webhook().OrgID
	walBytes := func() int64 {
		wal, err := os.Stat(filepath.Join(database.Dir, "db-wal"))
		expect.NoError(t, err)
		return wal.Size()
	}
	large := &eventRow{storedData: bytes.Repeat([]byte("1"), starvedAt*pageBytes)}
	expect.NoError(t, f.View(t.Context(), func(reader *Tx) error {
		if _, err := reader.Org(orgID); err != nil {
			return err
		}
		err := f.Update(t.Context(), orgID, func(tx *Tx) error { return events.insert(tx, large) })
		expect.Equal(t, walBytes() > starvedAt*pageBytes, true)
		return err
	}))

	for range 3 { // the last is taken only once the first is done
		f.database.(*sqliteDatabase).checkpointer.due <- struct{}{}
	}
	expect.Equal(t, walBytes(), 0)
}
