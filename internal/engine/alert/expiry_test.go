package alert_test

import (
	"strings"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestUnsentMailKeepsAnAlertOnlyWhileMailIsTurnedOn(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for retries or for the janitor")
	}
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		shortRetention := func(s *server.Settings) { s.Retention = time.Second }
		box := testbed.NewMailbox(t, "plain")
		box.TemporaryFailures.Store(1000)
		mailing := testbed.Start(t, database, mailingTo(box, "smtp://HOST"), shortRetention)
		disable(t, mailing, "mailed", `{"admin_emails":["ana@example.com"]}`)
		testbed.Eventually(t, "the mail is put off", func() bool {
			return strings.Contains(mailing.Logs.String(), "will try again")
		})
		// When this later alert expires, the first one is past the retention too.
		disable(t, mailing, "unmailed", `{}`)
		mailing.Await("/v1/alerts", "data.*.org_id", "1")
		mailing.Stop()

		testbed.Start(t, database, shortRetention).Await("/v1/alerts", "data", "[]")
		expect.Equal(t, database.Query(t, "SELECT COUNT(*) FROM notices"), []string{"0"})
	})
}
