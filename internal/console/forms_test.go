package console_test

import (
	"net/url"
	"slices"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestTheWebhookFormGuessesNothingAndKeepsCredentials(t *testing.T) {
	arauto, receiver := testbed.Start(t, testdb.SQLite(t)), testbed.NewReceiver(t)
	acme := arauto.NewOrg("acme")
	b := byLink(t, acme, "")
	with := func(fields ...string) []string {
		return slices.Concat(fields, []string{"url", receiver.URL}, validForm)
	}
	for _, bad := range [][]string{
		{"max_requests_per_second", "1,000"}, {"filter", "data.total >"}, {"headers", "Webhook-ID: 1"}, {"headers", "no colon"},
		{"oauth2_client_id", "only"}, {"tls_ca", "not PEM"}, {"events", "a*.b"},
	} {
		expect.Contains(t, b.expect(422, "POST "+acmePages+"/new-webhook", with(bad...)...).text, bad[1], `aria-invalid="true"`)
	}

	shown := b.expect(200, "POST "+acmePages+"/new-webhook", with("profile", "xuru", "ordering", "", "signing", "ed25519", "headers", "X-Token: a: b\r\n\r\n")...)
	expect.Contains(t, shown.text, "whpk_")
	expect.Lacks(t, shown.text, "whsk_")
	id := acme.Get("/v1/webhooks").Has("data.*.ordering", "none", "data.0.max_requests_per_second", "100").Field("data.0.id")
	expect.Contains(t, b.expect(200, "GET "+acmePages+"/webhooks/"+id+"/edit").text, ">X-Token: ***<")
	b.expect(200, "POST "+acmePages+"/webhooks/"+id+"/edit", with("headers", "X-Token: ***")...)
	acme.Publish("a")
	expect.Equal(t, receiver.Next().Header.Get("X-Token"), "a: b")
}

func TestTheOperatorsPages(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := testbed.Start(t, database)
		arauto.Call(201, "POST /v1/orgs", `{"name":"Ótica São João"}`)
		b := newBrowser(t, arauto.URL)
		expect.Equal(t, b.expect(200, "POST /console/sign-in", "key", arauto.Key, "next", "/console/../\\elsewhere").path, "/console/")
		expect.Equal(t, b.expect(200, "POST /console/sign-in", "key", arauto.Key, "next", "/console/orgs").path, "/console/orgs")
		expect.Contains(t, b.expect(200, "GET /console/orgs?search="+url.QueryEscape("óTICA SÃO")).text, "João")
		expect.Lacks(t, b.expect(200, "GET /console/orgs?search=%25").text, "João")

		b.expect(200, "POST /console/catalog/edit", "name", "a", "schema", `{"type":"object"}`, "enforce", "on")
		b.expect(409, "POST /console/catalog/edit", "name", "a")
		arauto.Get("/v1/event-types/a").Has("enforce", "true")
		expect.Contains(t, b.expect(200, "GET /console/catalog/openapi.json").text, `"a":{"type":"object"}`)
	})
}
