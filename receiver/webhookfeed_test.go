package receiver_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/receiver"
)

func TestReconcilingReadsOneWebhooksEventsUnlessAskedForAll(t *testing.T) {
	t.Parallel()
	arauto, address := testbed.Start(t, testdb.SQLite(t)), testbed.NewReceiver(t).URL
	acme := arauto.NewOrg("acme")
	publish := func(id, data string) {
		acme.Call(202, "POST /v1/events", `{"id":"`, id, `","type":"a","data":`, data, "}")
	}
	feed := &receiver.Feed{
		Server: arauto.URL, Key: acme.NewKey("admin", "events:read").Key,
		HTTPClient: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
	}
	inbox := testdb.SQLite(t)
	handling := newApp(t, inbox, receiver.Options{}).start()
	reconciling := newApp(t, inbox, receiver.Options{Feed: feed})

	webhook := acme.NewWebhook(address, `"filter":"data > 0"`)
	publish("filtered", "0")
	publish("first", "1")
	expect.NoError(t, reconciling.Reconcile(t.Context()))
	handling.expect("first")

	acme.NewWebhook(address)
	publish("others", "0")
	publish("second", "2")
	expect.Equal(t, errors.Is(reconciling.Reconcile(t.Context()), receiver.ErrSeveralWebhooks), true)
	feed.Webhook = webhook.ID
	expect.NoError(t, reconciling.Reconcile(t.Context()))
	handling.expect("second")

	// The webhook's cursor is past these two, so it must not be used for the whole feed.
	feed.Webhook, feed.WholeFeed = "", true
	expect.NoError(t, reconciling.Reconcile(t.Context()))
	handling.expect("filtered others")
}
