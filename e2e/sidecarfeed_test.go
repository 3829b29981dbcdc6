package e2e

import (
	"slices"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestTheSidecarReadsOnlyItsWebhooksFeed(t *testing.T) {
	t.Parallel()
	arauto, elsewhere := serve(t, testdb.SQLite(t)), testbed.NewReceiver(t)
	acme := arauto.NewOrg("acme")
	webhook := acme.NewWebhook(elsewhere.URL, `"filter":"type != 'filtered'"`)
	acme.NewWebhook(elsewhere.URL)
	acme.Publish("filtered", "owed")
	key := acme.NewKey("admin", "events:read").Key
	receive := func(app *testbed.Receiver, flags ...string) []string {
		return slices.Concat([]string{
			"receive", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir(), "--forward-to", app.URL,
			"--secret", webhook.Secret, "--server", arauto.URL, "--key", key,
		}, flags)
	}

	_, stderr := run(t, 1, receive(elsewhere)...)
	expect.Contains(t, stderr, "several webhooks", "--webhook", "--whole-feed")
	_, stderr = run(t, 1, receive(elsewhere, "--webhook", "wh_mistyped")...)
	expect.Contains(t, stderr, "wh_mistyped", "not_found")

	named, whole := testbed.NewReceiver(t), testbed.NewReceiver(t)
	launch(t, command(t, receive(named, "--webhook", webhook.ID)...))
	expect.Equal(t, named.Next().Field("type"), "owed")
	launch(t, command(t, receive(whole, "--whole-feed")...))
	expect.Equal(t, whole.Collect(2, "type"), []string{"filtered", "owed"})

	listed, _ := run(t, 0, "event", "list", "--server", arauto.URL, "--key", key, "--webhook", webhook.ID)
	expect.Contains(t, listed, "owed")
	expect.Lacks(t, listed, "filtered")
}
