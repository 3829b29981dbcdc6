package console_test

import (
	"path"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestAnErrorIsBesideItsFieldInTheVisitorsWords(t *testing.T) {
	t.Parallel()
	s := openShop(t, testdb.SQLite(t))
	b := signInByKey(t, s.arauto.Caller)
	tooLong := strings.Repeat("x", 300)
	const webhookForm = acmePages + "/new-webhook"

	for _, test := range []struct{ form, input, typed, english, portuguese string }{
		{webhookForm, "filter", "data.total >", "It ends too early", "termina antes da hora"},
		{webhookForm, "filter", "total > 1", "“total” is not known", "“total” não é conhecido"},
		{webhookForm, "filter", "type = 'a'", "write == with two signs", "escreva == com dois sinais"},
		{webhookForm, "filter", "type == 'a", "no closing quote", "Falta fechar as aspas"},
		{webhookForm, "filter", "type == )", "“)” cannot stand here", "“)” não pode ficar aqui"},
		{webhookForm, "filter", "type > 1", "do not go together", "não combinam"},
		{webhookForm, "filter", "type", "must give true or false", "resultar em true ou false"},
		{webhookForm, "transform_body", "1", "a map, a list or a text", "um mapa, uma lista"},
		{webhookForm, "channels", "a/b", "A channel is 1 to 128", "Um canal tem de 1 a 128"},
		{webhookForm, "api_version", tooLong, "300 bytes, and the limit is 255", "300 bytes, e o limite é 255"},
		{"/console/hold", "reason", tooLong, "too long", "longo demais"},
		{acmePages + "/hold", "reason", tooLong, "too long", "longo demais"},
		{acmePages + "/portal-link", "user", tooLong, "too long", "longo demais"},
		{acmePages + "/settings", "allow_networks", "here", "like 10.20.0.0/16", "como 10.20.0.0/16"},
		{acmePages + "/settings", "external_id", "id:7", "do not start with id:", "não comece com id:"},
		{acmePages + "/publish", "object_type", tooLong, "too long", "longo demais"},
		{acmePages + "/keys", "key_name", "", "Fill in this field", "Preencha este campo"},
		{acmePages + "/jobs/new", "object_id", tooLong, "too long", "longo demais"},
	} {
		for locale, want := range map[string]string{"en": test.english, "pt-BR": test.portuguese} {
			b.header.Set("Accept-Language", locale)
			shown := b.open("POST "+test.form, validForm(test.input, test.typed)...)
			notes := shown.find(t, `(?s)id="`+test.input+`-notes">(.*?)</div>`)
			if !strings.Contains(notes, want) || strings.Contains(notes, `lang="en"`) {
				t.Errorf("%s with %s = %.20q says %s; want only %q", test.form, test.input, test.typed, notes, want)
			}
			expect.Contains(t, shown.text, test.typed, `href="#`+test.input+`"`)
		}
	}
}

func TestAnEditSurvivesAPauseAndCanReplaceAnotherEdit(t *testing.T) {
	t.Parallel()
	s := openShop(t, testdb.SQLite(t))
	b := signInByLink(t, s.acme, "")
	webhook := "/v1/webhooks/" + path.Base(s.webhook)
	form := "POST " + s.webhook + "/edit"
	opened := b.expect(200, "GET "+s.webhook+"/edit").find(t, `name="version" value="(\w+)"`)

	s.acme.Call(200, "POST "+webhook+"/pause")
	b.expect(200, form, validForm("description", "first", "version", opened)...)
	s.acme.Get(webhook).Has("description", "first", "status", "paused")

	rejected := b.expect(412, form, validForm("description", "second", "version", opened)...)
	expect.Contains(t, rejected.text, ">first</pre>", ">second</textarea>")
	present := rejected.find(t, `type="checkbox" name="version" value="(\w+)"`)
	b.expect(200, form, validForm("description", "second", "version", opened, "version", present)...)
	s.acme.Get(webhook).Has("description", "second")
}

func TestARecoverDoesOnlyWhatWasCounted(t *testing.T) {
	t.Parallel()
	acme := testbed.Start(t, testdb.SQLite(t)).NewOrg("acme")
	webhook := acme.NewWebhook(testbed.NewReceiver(t).URL, `"status":"disabled"`)
	acme.Publish("a", "a")
	b := signInByLink(t, acme, "")
	page := acmePages + "/webhooks/" + webhook.ID + "/recover?missed=on&until="

	until := b.expect(200, "GET "+page).find(t, `type="hidden" name="until" value="(.+?)"`)
	acme.Publish("a")
	expect.Contains(t, b.expect(200, "POST "+page, "until", until).text, "put in line: 2.")
}
