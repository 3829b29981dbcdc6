package sqlite_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/db/sqlite"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestClearingUnusedSpaceRemovesCopiesOfDeletedRowsAndKeepsTheOthers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "test.db")
	database, err := sqlite.Open(t.Context(), path)
	expect.NoError(t, err)
	defer func() { expect.NoError(t, database.Close()) }()
	write := func(work func(*db.Tx) error) {
		t.Helper()
		expect.NoError(t, db.Transact(t.Context(), database, db.Write, work))
	}
	countOnDisk := func(text string) int {
		_, err := database.EmptyWAL(t.Context())
		expect.NoError(t, err)
		file, err := os.ReadFile(path)
		expect.NoError(t, err)
		return bytes.Count(file, []byte(text))
	}

	// Rows of many sizes, in random order, make SQLite move rows between pages.
	const rowCount = 3000
	random := rand.New(rand.NewPCG(1, 1))
	write(func(tx *db.Tx) error {
		expect.NoError(t, tx.Exec("CREATE TABLE notes (id INTEGER PRIMARY KEY, note TEXT)"))
		for _, id := range random.Perm(rowCount) {
			note := fmt.Sprint("note", id%2, strings.Repeat(".", random.IntN(300)))
			expect.NoError(t, tx.Exec("INSERT INTO notes VALUES ($1, $2)", id, note))
		}
		return tx.Exec("DELETE FROM notes WHERE id % 2 = 0")
	})
	if countOnDisk("note0") == 0 {
		t.Fatal("SQLite left no copy of a deleted row, so this test shows nothing")
	}

	write(func(tx *db.Tx) error { return sqlite.ClearUnusedSpace(tx, 1, 1<<20) })
	expect.Equal(t, countOnDisk("note0"), 0)
	write(func(tx *db.Tx) error {
		const query = "SELECT integrity_check || ' ' || (SELECT COUNT(*) FROM notes WHERE note LIKE 'note1%') FROM pragma_integrity_check"
		result, err := db.QueryValue[string](tx, query)
		expect.Equal(t, result, fmt.Sprint("ok ", rowCount/2))
		return err
	})
}
