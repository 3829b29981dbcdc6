package cli_test

import (
	"database/sql"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/receiver/sqlite"
	"github.com/arauto-webhooks/arauto/signature"
)

// inboxWithFinishedEvents creates an inbox with one event for each age, which was finished that many days ago.
func inboxWithFinishedEvents(t *testing.T, directory string, ages ...int) *sql.DB {
	t.Helper()
	path := filepath.Join(directory, "inbox.db")
	inbox, err := sqlite.Open(t.Context(), path)
	expect.NoError(t, err)
	expect.NoError(t, inbox.Close())

	database, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)")
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, database.Close()) })
	for _, days := range ages {
		const insert = "INSERT INTO arauto_inbox (id, state, changed_at, body) VALUES ('old_' || $1, 'done', $2, '{}')"
		_, err := database.ExecContext(t.Context(), insert, days, time.Now().AddDate(0, 0, -days).UnixMilli())
		expect.NoError(t, err)
	}
	return database
}

func TestTheSidecarRemembersEventsForLongerThanTheSenderKeepsThem(t *testing.T) {
	tests := []struct {
		name       string
		flags      []string
		remembered int
	}{
		{name: "by default, for longer than the 90 days of an org from Svix", remembered: 1},
		{name: "for as long as it is told", flags: []string{"--remember", "400d"}, remembered: 2},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			directory := t.TempDir()
			ages := []int{91, 399, 401}
			inbox := inboxWithFinishedEvents(t, directory, ages...)

			const body = `{"ref":"main"}`
			header := http.Header{
				"X-Hub-Signature-256": {"sha256=" + signature.SignBody([]byte(body), senderSecret)},
				"X-Github-Event":      {"push"},
				"X-Github-Delivery":   {"guid-1"},
			}
			sendThroughSidecar(t, header, body, append(test.flags, "--profile", "github", "--data-dir", directory)...)

			var remembered int
			testbed.Eventually(t, "the oldest event is forgotten", func() bool {
				row := inbox.QueryRowContext(t.Context(), "SELECT count(*) FROM arauto_inbox WHERE id LIKE 'old%'")
				expect.NoError(t, row.Scan(&remembered))
				return remembered < len(ages)
			})
			expect.Equal(t, remembered, test.remembered)
		})
	}
}

func TestTheSidecarRejectsAnUnreadableTimeToRemember(t *testing.T) {
	got := run(t, "", "receive", "--secret", "s", "--forward-to", "http://127.0.0.1", "--remember", "100")
	expect.Equal(t, got.status, 1)
	expect.Contains(t, got.stderr, "--remember")
}
