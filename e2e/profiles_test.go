package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestAXuruDeliveryVerifiesInNodeAndWithOpenSSL(t *testing.T) {
	t.Parallel()
	expect.Program(t, "node")
	expect.Program(t, "openssl")
	acme, receiver := serve(t, testdb.SQLite(t)).NewOrg("acme"), testbed.NewReceiver(t)
	key := acme.As("").With("X-API-Key", acme.NewKey("admin", "webhooks:manage").Key)
	secret := key.Call(201, "POST /api/v1/webhooks", `{"url":"`+receiver.URL+`","events":["stock.updated"]}`).Field("data.signingSecret")
	acme.Call(202, "POST /v1/events", `{"type":"stock.updated","data":{"produto":"pão & açúcar"}}`)

	got := receiver.Next()
	sums := shell(t, `
		node -p 'require("crypto").createHmac("sha256", process.env.SECRET).update(process.env.BODY, "utf8").digest("hex")'
		printf %s "$BODY" | openssl dgst -sha256 -hmac "$SECRET" | sed 's/.* //'`, "SECRET="+secret, "BODY="+string(got.Body))
	expect.Equal(t, sums, strings.Repeat(got.Header.Get("X-Xuru-Signature")+"\n", 2))
	expect.Equal(t, got.Header.Get("X-Xuru-Timestamp"), got.Header.Get("webhook-timestamp"))
}

func TestShopifysOwnLibraryAcceptsTheShopifyProfile(t *testing.T) {
	t.Parallel()
	requireNodePackages(t)
	acme, receiver := serve(t, testdb.SQLite(t), "--default-profile=shopify").NewOrg("acme"), testbed.NewReceiver(t)
	webhook := acme.NewWebhook(receiver.URL)
	acme.Publish("orders.paid")

	got := receiver.Next()
	headers, err := json.Marshal(got.Header)
	expect.NoError(t, err)
	for body, want := range map[string]string{string(got.Body): "true\n", string(got.Body) + " ": "false\n"} {
		expect.Equal(t, shell(t, "node testdata/node/shopify.js", "SECRET="+webhook.Secret, "HEADERS="+string(headers), "BODY="+body), want)
	}
}

func TestProfileCommands(t *testing.T) {
	t.Parallel()
	config := writeFile(t, documented(t, "publishing/profiles.md", "Your own profile"))
	listed, _ := run(t, 0, "profile", "list", "--config", config)
	expect.Contains(t, listed, "acme", "X-Acme-Signature", "github", "shopify", "standard", "stripe", "sursa", "xuru")
	shown, _ := run(t, 0, "profile", "show", "acme", "--config", config)
	expect.Contains(t, shown, "[profiles.acme]", "# X-Acme-Signature: sha256=", `# {"event":"order.paid"`)
	again, _ := run(t, 0, "profile", "show", "acme", "--config", writeFile(t, shown))
	expect.Equal(t, again, shown)
	_, complaint := run(t, 1, "profile", "show", "acme")
	expect.Contains(t, complaint, "must be one of: cloudevents, github")
}
