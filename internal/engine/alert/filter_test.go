package alert_test

import (
	"regexp"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestAFailingFilterIsMailedOnceAndTheMailsCommandRecovers(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		box := testbed.NewMailbox(t, "plain")
		receiver := testbed.NewReceiver(t)
		arauto := testbed.Start(t, database, mailingTo(box, "smtp://HOST"))
		acme := arauto.NewOrg("acme")
		arauto.Call(200, "PATCH /v1/orgs/acme", `{"admin_emails":["ana@example.com"],"locale":"pt-BR"}`)
		webhook := acme.NewWebhook(receiver.URL, `"filter":"timestamp(data) > timestamp(0)"`)
		const event = `{"type":"a","data":"private"}`
		acme.Call(202, "POST /v1/events/batch", `{"events":[`, event, ",", event, "]}")

		database.Exec(t, "UPDATE alerts SET announce_at = created_at")
		mail := box.Next()
		expect.Contains(t, mail.Subject+mail.Text, "Falha no filtro: 127.0.0.1", "Eventos não enviados: 2",
			"invalid RFC 3339")
		expect.Lacks(t, mail.Text+mail.HTML, "private")

		// Later failures gather in one more alert, which waits for an hour.
		acme.Call(202, "POST /v1/events", event)
		acme.Call(202, "POST /v1/events", event)
		acme.Get("/v1/alerts").Has("data.*.failed_event_count", "2 2")
		expect.Equal(t, database.Query(t, "SELECT MAX(announce_at) - MIN(announce_at) FROM alerts"),
			[]string{"3600000000"})

		acme.Call(200, "PATCH "+webhook.Path, `{"filter":"data != ''"}`)
		command := regexp.MustCompile(`curl https://hooks.example.com(\S+) .* -d '(.*)'`).FindStringSubmatch(mail.Text)
		acme.Call(202, "POST "+command[1], command[2]).Has("missed", "4")
	})
}
