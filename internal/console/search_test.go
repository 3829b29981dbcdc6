package console_test

import (
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestSearchFindsWhatPeopleTypeOrCopy(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := testbed.Start(t, database)
		acme := arauto.NewOrg("acme")
		for _, event := range []string{
			`{"id":"wanted","type":"order.paid","object":{"type":"order","id":"1042"},"data":{"order":77,"to":"João, Łódź"}}`,
			`{"id":"invoice","type":"Invoice.Sent","object":{"type":"invoice","id":"1042"},"data":1}`,
			`{"id":"literal","type":"note","object":{"type":"note","id":"#5"},"data":1}`,
			`{"id":"five","type":"note","object":{"type":"note","id":"5"},"data":1}`,
		} {
			acme.Call(202, "POST /v1/events", event)
		}
		b := signInByLink(t, acme, "")

		for _, test := range []struct{ field, text, want string }{
			{"object_id", "order 1042", "wanted"},
			{"object_id", "Order #1042", "wanted"},
			{"object_id", "order:1042", "wanted"},
			{"object_id", "#1042", "invoice wanted"},
			{"object_id", "#5", "literal"},
			{"type", "ORDER.PAID", "wanted"},
			{"type", "invoice.*", "invoice"},
			{"text", "joao", "wanted"},
			{"text", "lodz", "wanted"},
			{"text", `"order": 77`, "wanted"},
			{"object_id", "order 5", ""},
		} {
			for _, page := range []string{"/search?q=", "/events?" + test.field + "="} {
				if got := eventIDsIn(b.read(acmePages + page + url.QueryEscape(test.text))); got != test.want {
					t.Errorf("%s%s found %q, want %q", page, test.text, got, test.want)
				}
			}
		}

		operator := signInByKey(t, arauto.Caller)
		arauto.Call(201, "POST /v1/orgs", `{"name":"Łódź Logistics"}`)
		expect.Equal(t, eventIDsIn(operator.read("/console/search?q=order+1042")), "wanted")
		expect.Contains(t, operator.read("/console/search?q=lodz"), "Łódź Logistics")
		expect.Contains(t, operator.read("/console/orgs?search=%232"), "Łódź Logistics")
	})
}

var eventLink = regexp.MustCompile(`/events/(\w+)"`)

// eventIDsIn returns the ids of the events that a page links to, with spaces between.
func eventIDsIn(text string) string {
	var ids []string
	for _, match := range eventLink.FindAllStringSubmatch(text, -1) {
		ids = append(ids, match[1])
	}
	return strings.Join(ids, " ")
}
