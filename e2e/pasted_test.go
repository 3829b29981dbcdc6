package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/signature"
)

func TestAPastedSecretWorksForReceivingOrIsRefused(t *testing.T) {
	t.Parallel()
	acme, address, application := serve(t, testdb.SQLite(t)).NewOrg("acme"), freeAddress(t), testbed.NewReceiver(t)
	secret := acme.NewWebhook("http://" + address).Secret
	launch(t, command(t, "receive", "--listen", address, "--data-dir", t.TempDir(), "--forward-to", application.URL, "--secret", secret+" ")).await(`(listening)`)
	acme.Publish("order.paid")
	got := application.Next()
	expect.NoError(t, signature.VerifyStandard(got.Header, got.Body, time.Now(), secret))

	var headers strings.Builder
	expect.NoError(t, got.Header.Write(&headers))
	printed := time.Now().UTC().Format(time.DateTime) + "+00"
	for _, pasted := range []string{secret + " ", secret + "\r\n", "\ufeff" + secret + "\u00a0", secret[:20] + "\u200b" + secret[20:], `"` + secret + `"`} {
		verdict, _ := run(t, 0, "verify", "--secret", pasted, "--at", printed, "--headers", writeFile(t, headers.String()), "--body", writeFile(t, string(got.Body)))
		expect.Contains(t, verdict, "webhook-signature: valid", "X-KB-Signature: valid")
		_, complaint := run(t, 1, "listen", "--server", acme.URL, "--key", acme.Key, "--forward-to", application.URL, "--secret", pasted)
		expect.Contains(t, complaint, "--secret: ", "remove")
	}
}

func TestWhatWasStoredWithStrayCharactersGoesOnWorking(t *testing.T) {
	t.Parallel()
	database, address, application := testdb.SQLite(t), freeAddress(t), testbed.NewReceiver(t)
	const secret = "whsec_c2FtcGxlIHNlY3JldCwgbm90"
	lines := `{"kind":"org","id":1,"name":"Shop","external_id":"shop?"}
{"kind":"webhook","org":1,"id":"w","url":"http://` + address + `/?","events":["*"],"secret":"` + secret + `?"}`
	importFile(t, 0, database, strings.ReplaceAll(lines, "?", ""))
	// No input is let through with them, so they are written to the store itself.
	stored, err := (&server.Storage{DataDir: database.Dir}).Open(t.Context())
	expect.NoError(t, err)
	expect.NoError(t, stored.Write(t.Context(), func(tx *store.Tx) error {
		org, err := tx.Orgs().Get(1)
		expect.NoError(t, err)
		webhook, err := tx.For(1).Webhooks().Get("w")
		expect.NoError(t, err)
		org.ExternalID, webhook.URL, webhook.Secrets = "shop ", webhook.URL+"\u200b", hook.Secrets{{Text: secret + " "}}
		expect.NoError(t, tx.Orgs().Save(org))
		return tx.For(1).Webhooks().Save(webhook)
	}))
	expect.NoError(t, stored.Close())

	summary, _ := importFile(t, 0, database, strings.NewReplacer("/?", "/\u200b", "?", " ").Replace(lines))
	expect.Contains(t, summary, "2 unchanged")
	org := serve(t, database).With("Arauto-Org", "1")
	org.Call(200, "PATCH /v1/orgs/1", `{"name":"Renamed"}`)
	org.Call(200, "PATCH /v1/webhooks/w", `{"description":"changed"}`)
	launch(t, command(t, "receive", "--listen", address, "--data-dir", t.TempDir(), "--forward-to", application.URL, "--secret", secret+" ")).await(`(listening)`)
	org.Publish("before")
	expect.Equal(t, application.Next().Field("type"), "before")
	org.Call(200, "POST /v1/webhooks/w/rotate-secret")
	org.Publish("during")
	expect.Equal(t, application.Next().Field("type"), "during")

	org.Call(200, "PATCH /v1/webhooks/w", `{"url":"`+application.URL+`"}`)
	org.Publish("direct")
	got := application.Next()
	sum := signature.SignBody([]byte(got.Header.Get("Webhook-Timestamp")+"."+string(got.Body)), secret+" ")
	expect.Contains(t, got.Header.Get("X-KB-Signature"), sum)
}
