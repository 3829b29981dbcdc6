package testbed

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/store/seal"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// Write runs a transaction on a running server's database. It is for rows that SQL cannot make,
// because they are encrypted. It uses the key file in the data directory if there is one, and otherwise [MasterKey].
func Write(t *testing.T, database testdb.Database, write func(*store.Tx) error) {
	t.Helper()
	keyText := MasterKey
	options := store.Options{PostgresURL: database.URL}
	if database.URL == "" {
		options.Path = filepath.Join(database.Dir, "arauto.db")
		if generated, err := os.ReadFile(filepath.Join(database.Dir, "master.key")); err == nil {
			keyText = string(generated)
		}
	}
	key, err := seal.ParseKey(keyText)
	expect.NoError(t, err)
	options.MasterKey = key

	opened, err := store.Open(t.Context(), options)
	expect.NoError(t, err)
	defer func() { expect.NoError(t, opened.Close()) }()
	expect.NoError(t, opened.Write(t.Context(), write))
}

// Reject stores a message as if a source had rejected it, and returns its id.
func Reject(t *testing.T, database testdb.Database, rejected *hook.RejectedMessage) string {
	t.Helper()
	rejected.Size = len(rejected.Message.Body)
	Write(t, database, func(tx *store.Tx) error {
		return tx.All().Messages().Reject([]*hook.RejectedMessage{rejected})
	})
	return strconv.FormatInt(rejected.ID, 10)
}
