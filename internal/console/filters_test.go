package console_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestAFailedFilterAndAMissingFieldAreExplainedInBothLanguages(t *testing.T) {
	acme, address := testbed.Start(t, testdb.SQLite(t)).NewOrg("acme"), testbed.NewReceiver(t).URL
	acme.NewWebhook(address, `"filter":"data.total > 1"`)
	acme.NewWebhook(address, `"filter":"data.coupon == 'A'"`)
	acme.Call(202, "POST /v1/events", `{"id":"e","type":"a","data":{"total":"2"}}`)

	for locale, want := range map[string]struct{ failed, missing, alert string }{
		"en":    {"Its filter failed on this event", "has no field data.coupon", "Events not sent: 1"},
		"pt-BR": {"O filtro dele falhou neste evento", "não tem o campo data.coupon", "Eventos não enviados: 1"},
	} {
		visitor := byLink(t, acme, "")
		visitor.header.Set("Accept-Language", locale)
		expect.Contains(t, visitor.expect(200, "GET "+acmePages+"/events/e").text, want.failed, want.missing, "no such overload")
		expect.Contains(t, visitor.expect(200, "GET "+acmePages+"/alerts").text, want.alert, "no such overload")
	}
}
