package e2e

import (
	"strconv"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestListenForwardsARawJSONPayloadByteForByte(t *testing.T) {
	t.Parallel()
	arauto, receiver := serve(t, testdb.SQLite(t)), testbed.NewReceiver(t)
	acme := arauto.NewOrg("acme")
	listen := command(t, "listen", "--server", acme.URL, "--key", acme.Key, "--org", "acme", "--profile", "svix", "--forward-to", receiver.URL)
	launch(t, listen).await("(Listening)")
	const payload = "{\n  \"total\": 1.10\n}"
	arauto.Call(202, "POST /api/v1/app/acme/msg", `{"eventType":"a","payload":{},"transformationsParams":{"rawPayload":`, strconv.Quote(payload), "}}")
	expect.Equal(t, string(receiver.Next().Body), payload)
}
