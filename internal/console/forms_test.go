package console_test

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestTheWebhookFormGuessesNothingAndKeepsCredentials(t *testing.T) {
	arauto, receiver := testbed.Start(t, testdb.SQLite(t), func(settings *server.Settings) { settings.OfferedProfiles = []string{"xuru"} }), testbed.NewReceiver(t)
	acme := arauto.NewOrg("acme")
	b := byLink(t, acme, "")
	with := func(fields ...string) []string {
		return slices.Concat(fields, []string{"url", receiver.URL}, validForm)
	}
	for _, bad := range [][]string{
		{"max_requests_per_second", "1,000"}, {"filter", "data.total >"}, {"headers", "Webhook-ID: 1"}, {"headers", "no colon"},
		{"oauth2_client_id", "only"}, {"tls_ca", "not PEM"}, {"events", "a*.b"}, {"batch_max_events", "1001"}, {"transform_body", "{1:"},
	} {
		expect.Contains(t, b.expect(422, "POST "+acmePages+"/new-webhook", with(bad...)...).text, bad[1], `aria-invalid="true"`)
	}

	form := b.expect(422, "POST "+acmePages+"/new-webhook", with("profile", "github")...).text
	expect.Contains(t, form, `value="xuru"`, "The data in a JSON envelope, signed in ")
	expect.Lacks(t, form, `value="github"`)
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
		b.header.Set("Cookie", "arauto_return="+url.QueryEscape("/console/../\\elsewhere"))
		expect.Equal(t, b.expect(200, "POST /console/sign-in", "key", arauto.Key).path, "/console/")
		b.header.Del("Cookie")
		for _, search := range []string{"/console/orgs?search=" + url.QueryEscape("óTICA SÃO"), "/console/search?q=sao+joao"} {
			expect.Contains(t, b.expect(200, "GET "+search).text, "João")
		}
		expect.Lacks(t, b.expect(200, "GET /console/orgs?search=%25").text, "João")

		b.expect(200, "POST /console/catalog/edit", "name", "a", "schema", `{"type":"object"}`, "enforce", "on")
		b.expect(409, "POST /console/catalog/edit", "name", "a")
		arauto.Get("/v1/event-types/a").Has("enforce", "true")
		expect.Contains(t, b.expect(200, "GET /console/catalog/openapi.json").text, `"a":{"type":"object"}`)
	})
}

func TestTheCatalogsEditorSavesOrNamesTheTrueCause(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := testbed.Start(t, database)
		b, edit := byKey(t, arauto.Caller), "/console/catalog/edit"
		for want, fields := range map[string][]string{
			"line 2, column 3": {"example", "{\r\n  a}"}, "must be a JSON Schema": {"schema", "[]"},
			"want object": {"schema", `{"type":"object"}`, "example", "1", "enforce", "on"},
		} {
			expect.Contains(t, b.open("POST "+edit, append(fields, "name", "a")...).text, want)
		}
		b.expect(200, "POST "+edit, "name", "a", "description", "Paid\r\nin full", "example", "\ufeff{\"n\": 1.50}\r\n")
		b.expect(200, "POST "+edit+"?type=a&of=", "version_name", "2", "example", `"second"`)
		b.expect(200, "POST "+edit+"?type=a", "description", "Paid\r\nin full", "example", "{\r\n  \"n\": 1.50\r\n}")
		b.expect(409, "POST "+edit+"?type=a&of=", "version_name", "2", "example", "3")
		arauto.Get("/v1/event-types/a").Has("description", "Paid\nin full", "example", `{"n":1.50}`, "versions.2.example", "second")
		expect.Contains(t, b.expect(200, "GET /console/catalog?search=FULL").text, `"second"`)
		expect.Lacks(t, b.expect(200, "GET /console/catalog?search=empty").text, `"second"`)
		expect.Lacks(t, b.expect(200, "POST "+edit+"?type=a&of=2").text, `"second"`)
	})
}

func TestTheSecondOfTwoEditsIsToldAndAFormSentTwiceActsOnce(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		s := openShop(t, database)
		s.arauto.Call(200, "PUT /v1/event-types/a", "{}")
		b := byKey(t, s.arauto.Caller)
		for page, field := range map[string]string{s.webhook + "/edit": "description", acmePages + "/settings": "org_name", acmePages + "/alerts": "admin_emails", "/console/catalog/edit?type=a": "description"} {
			form := append([]string{"external_id", "acme", "version", b.expect(200, "GET "+page).find(t, `name="version" value="(\w+)"`)}, validForm...)
			b.once = "first tab"
			for range 2 {
				b.expect(200, "POST "+page, append([]string{field, "first@example.com"}, form...)...)
			}
			b.once = "second tab"
			expect.Contains(t, b.expect(412, "POST "+page, append([]string{field, "second@example.com"}, form...)...).text, "Someone changed this", "second@example.com")
			expect.Contains(t, b.expect(200, "GET "+page).text, "first@example.com")
		}
		for range 2 {
			b.expect(200, "POST "+s.delivery+"/redeliver")
		}
		s.acme.Get("/v1/audit?action=delivery.redeliver").Has("data.#", "1")
	})
}

func TestANetworkThatLooksLikeASlipIsAskedAbout(t *testing.T) {
	s := openShop(t, testdb.SQLite(t))
	b, form := byKey(t, s.arauto.Caller), []string{"org_name", "n", "external_id", "acme", "allow_networks", "10.20.0.0/1"}
	expect.Contains(t, b.expect(400, "POST "+acmePages+"/settings", form...).text, "all of 0.0.0.0/1")
	b.expect(400, "POST "+acmePages+"/settings", append(form, "meant", "10.0.0.0/8")...)
	s.arauto.Get("/v1/orgs/acme").Has("allow_networks", "[]")
	b.expect(200, "POST "+acmePages+"/settings", append(form, "meant", "0.0.0.0/1")...)
	s.arauto.Get("/v1/orgs/acme").Has("allow_networks.*", "0.0.0.0/1")
}

func TestTheFormMakesAndKeepsEachKindOfDestination(t *testing.T) {
	acme := testbed.Start(t, testdb.SQLite(t), func(settings *server.Settings) { settings.Destinations = []string{"rabbitmq", "kafka", "sqs", "s3"} }).NewOrg("acme")
	b := byLink(t, acme, "")
	all := append([]string{ // nothing is sent to them
		"rabbitmq_url", "amqp://u:hidden@127.0.0.1:1", "rabbitmq_routing_key", "k",
		"kafka_brokers", "127.0.0.1:1, 127.0.0.1:2", "kafka_topic", "t", "kafka_mechanism", "plain", "kafka_username", "u", "kafka_password", "hidden", "kafka_tls", "false",
		"sqs_queue_url", "http://127.0.0.1:1/1/q", "sqs_region", "r", "sqs_access_key_id", "a", "sqs_secret_access_key", "hidden",
		"s3_endpoint", "http://127.0.0.1:1", "s3_bucket", "bucket", "s3_region", "r", "s3_access_key_id", "a", "s3_secret_access_key", "hidden",
	}, validForm...)
	for _, kind := range []string{"rabbitmq", "kafka", "sqs", "s3"} {
		page := path.Dir(b.expect(200, "POST "+acmePages+"/new-webhook", append([]string{"destination_type", kind}, all...)...).path)
		before, form := acme.Get("/v1/webhooks/"+path.Base(page)).Has("destination.type", kind), b.expect(200, "GET "+page+"/edit").text
		expect.Lacks(t, form, `value="hidden`, ":hidden")
		fields := []string{"destination_type", kind, "kafka_tls", "false"}
		for _, input := range regexp.MustCompile(`<input id="(\w+)"[^>]* value="([^"]*)"`).FindAllStringSubmatch(form, -1) {
			fields = append(fields, input[1], input[2])
		}
		b.expect(200, "POST "+page+"/edit", append(fields, validForm...)...)
		acme.Get("/v1/webhooks/"+path.Base(page)).Has("destination", before.Field("destination"))
		b.expect(200, "POST "+page+"/edit", validForm...)
		acme.Get("/v1/webhooks/"+path.Base(page)).Has("url", "http://127.0.0.1:1/")
	}
}

func TestSavingAnUntouchedFormChangesNothing(t *testing.T) {
	arauto := testbed.Start(t, testdb.SQLite(t))
	acme, b := arauto.NewOrg("acme"), byKey(t, arauto.Caller)
	webhook := acme.Call(201, "POST /v1/webhooks", `{"url":"http://127.0.0.1:1/","events":["*"],"description":" a\r\nb ","channels":["eu","us"]}`).Field("id")
	edit := acmePages + "/webhooks/" + webhook + "/edit"
	b.expect(200, "POST "+edit, slices.Concat([]string{"description", " a\r\nb ", "channels", b.expect(200, "GET "+edit).find(t, `name="channels" value="(.*?)"`)}, validForm)...)
	acme.Get("/v1/webhooks/"+webhook).Has("description", " a\r\nb ", "channels.1", "us")

	arauto.Call(200, "PUT /v1/event-types/a", `{"description":"c\n"}`)
	b.expect(200, "POST /console/catalog/edit?type=a", "description", "c\r\n", "archived", "on")
	arauto.Get("/v1/event-types/a").Has("description", "c\n", "archived", "true")
	for _, incomplete := range [][]string{{"version_name", "v2"}, {"example", "{}"}} {
		expect.Contains(t, b.expect(400, "POST /console/catalog/edit?type=a&of=", incomplete...).text, "A new version needs a name")
	}
}

func TestAnOperatorWhoOpensAPortalLinkIsToldAndCanGoBack(t *testing.T) {
	arauto := testbed.Start(t, testdb.SQLite(t))
	acme, b := arauto.NewOrg("acme"), byKey(t, arauto.Caller)
	b.expect(200, "POST "+acmePages+"/settings", "org_name", "Acme", "external_id", "acme", "requests_per_minute", "5")
	operatorsForm := b.csrf
	expect.Contains(t, b.expect(200, "GET "+strings.TrimPrefix(acme.Call(201, "POST /v1/portal-links", "").Field("url"), acme.URL)).text, "You are here as this customer")
	b.csrf = operatorsForm
	expect.Contains(t, b.expect(403, "POST "+acmePages+"/alerts").text, "before your latest sign-in")
	for range 12 { // even if a minute ends in between
		b.open("GET " + acmePages + "/events")
	}
	expect.Lacks(t, b.expect(200, "POST "+acmePages+"/sign-out").text, "You are here as this customer")
	expect.Contains(t, b.expect(200, "GET "+acmePages+"/settings").text, `name="requests_per_minute" value="5"`)
}

func TestALinkIntoOneOrgLeavesTheOperatorTheOperatorInAnother(t *testing.T) {
	arauto := testbed.Start(t, testdb.SQLite(t))
	acme, other := arauto.NewOrg("acme"), arauto.NewOrg("other")
	b := byLink(t, acme, "")
	b.expect(200, "GET /console/sign-in")
	b.expect(200, "POST /console/sign-in", "key", arauto.Key)
	b.expect(200, "GET "+strings.TrimPrefix(other.Call(201, "POST /v1/portal-links", "").Field("url"), other.URL))
	expect.Lacks(t, b.expect(200, "GET "+acmePages+"/settings").text, "You are here as this customer")
}

func TestAFormSentAgainShowsNoReplacedSecret(t *testing.T) {
	s := openShop(t, testdb.SQLite(t))
	b := byLink(t, s.acme, "")
	for i, once := range []string{"first", "second", "first"} {
		b.once = once
		b.expect([]int{200, 200, 412}[i], "POST "+s.webhook+"/rotate", "overlap_hours", "1")
	}
}

func TestAStoryNamesTheFilterOfADeletedWebhook(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		acme := testbed.Start(t, database).NewOrg("acme")
		webhook := acme.Call(201, "POST /v1/webhooks", `{"url":"http://127.0.0.1:1/","events":["*"],"filter":"type == 'b'"}`).Field("id")
		event := acme.Call(202, "POST /v1/events", `{"type":"a","data":1}`).Field("id")
		acme.Call(204, "DELETE /v1/webhooks/"+webhook, "")
		expect.Contains(t, byLink(t, acme, "").expect(200, "GET "+acmePages+"/events/"+event).text, "has since been deleted", "filter")
	})
}
