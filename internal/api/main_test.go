package api_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(testdb.Around(m)) }

// startServer is [testbed.Start], except that an empty SQLite directory is first filled with a migrated database.
// Migrating a new database for each test would take a third of this package's processor time under -short.
func startServer(t *testing.T, database testdb.Database, changes ...func(*server.Settings)) *testbed.Server {
	t.Helper()
	if database.URL == "" {
		existing, err := os.ReadDir(database.Dir)
		expect.NoError(t, err)
		if len(existing) == 0 {
			for name, content := range migratedFiles(t) {
				expect.NoError(t, os.WriteFile(filepath.Join(database.Dir, name), content, 0o600))
			}
		}
	}
	return testbed.Start(t, database, changes...)
}

var migrated struct {
	once  sync.Once
	files map[string][]byte
}

// migratedFiles returns, by name, the files that a server leaves in a new data directory.
func migratedFiles(t *testing.T) map[string][]byte {
	migrated.once.Do(func() {
		database := testdb.SQLite(t)
		testbed.Start(t, database).Stop()
		entries, err := os.ReadDir(database.Dir)
		expect.NoError(t, err)

		files := map[string][]byte{}
		for _, entry := range entries {
			content, err := os.ReadFile(filepath.Join(database.Dir, entry.Name()))
			expect.NoError(t, err)
			files[entry.Name()] = content
		}
		migrated.files = files
	})
	return migrated.files
}

// skipIfShort skips, under -short, a test that takes more than a second.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("this test takes more than a second")
	}
}

// publishAll publishes count events in batches. The function event makes each event from its number.
func publishAll(org *testbed.Caller, count int, event func(int) string) {
	const batchSize = 500
	for from := 0; from < count; from += batchSize {
		var batch []string
		for i := from; i < min(count, from+batchSize); i++ {
			batch = append(batch, event(i))
		}
		org.Call(202, "POST /v1/events/batch", `{"events":[`, strings.Join(batch, ","), "]}")
	}
}

// readAllPages follows a list's cursors to its end. The path must already have a query.
// It returns one field of each item, joined by spaces, and the number of pages.
func readAllPages(caller *testbed.Caller, path, field string) (string, int) {
	var values []string
	cursor := ""
	for pages := 1; ; pages++ {
		page := caller.Get(path + "&cursor=" + cursor)
		values = append(values, strings.Fields(page.Field("data.*."+field))...)
		if page.Field("has_more") != "true" {
			return strings.Join(values, " "), pages
		}
		cursor = page.Field("next_cursor")
	}
}

// insertRejectedMessage stores a message as if a source had rejected it, and returns its id.
// The message is valid and its org exists, so a retry succeeds.
func insertRejectedMessage(t *testing.T, database testdb.Database, org string) string {
	message := hook.SourceMessage{ID: rand.Text(), Body: []byte(`{"type":"a","data":1}`), DefaultOrg: hook.OrgName(org)}
	return testbed.Reject(t, database, &hook.RejectedMessage{Source: "s", Reason: "r", Message: message})
}
