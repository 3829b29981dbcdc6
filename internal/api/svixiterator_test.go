package api_test

import (
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// secondPage notes a list's first two items, one to a page. It returns a check that the
// first page's iterator leads to the second item, to be run once the first item is gone.
func secondPage(t *testing.T, caller *testbed.Caller, list string) func() {
	t.Helper()
	ids := strings.Fields(caller.Get(list).Field("data.*.id"))
	expect.Equal(t, len(ids) >= 2, true)
	iterator := caller.Get(list+"?limit=1").Has("data.*.id", ids[0]).Field("iterator")
	caller.Get(list+"?limit=1&iterator="+ids[0]).Has("data.*.id", ids[1])
	back := caller.Get(list + "?limit=1&iterator=" + iterator).Field("prevIterator")
	caller.Get(list+"?limit=1&iterator="+back).Has("data.*.id", ids[0])
	return func() {
		t.Helper()
		expect.Lacks(t, caller.Get(list).Field("data.*.id"), ids[0])
		remaining := caller.Get(list).Field("data.*.id")
		caller.Get(list+"?iterator="+iterator).Has("data.*.id", remaining)
	}
}

func TestASvixIteratorWorksAfterItsItemIsGone(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database)
		receiver := testbed.NewReceiver(t)
		arauto.NewOrg("imported")
		database.Exec(t, "UPDATE orgs SET imported_id = 'app_1srOrx2ZWZBpBUvZwXKQmoEYga2'")
		acme := arauto.NewOrg("acme")
		const app = "/api/v1/app/acme"
		kept := acme.NewWebhook(receiver.URL)
		deleted := acme.NewWebhook(receiver.URL)
		older := acme.Publish("a")
		newer := acme.Publish("b")
		acme.Await("/v1/webhooks", "data.*.pending_count", "0 0")

		applications := secondPage(t, arauto.Caller, "/api/v1/app")
		arauto.Call(204, "DELETE /v1/orgs/imported")
		applications()

		// Which endpoint was tried last is a race, so it is made certain.
		acme.Call(202, "POST "+app+"/msg/"+older+"/endpoint/"+deleted.ID+"/resend")
		acme.Await(app+"/attempt/msg/"+older, "data.#", "3")
		checks := []func(){
			secondPage(t, acme, app+"/endpoint"),
			secondPage(t, acme, app+"/msg/"+older+"/endpoint"),
			secondPage(t, acme, app+"/attempt/msg/"+older),
		}
		acme.Call(204, "DELETE "+app+"/endpoint/"+deleted.ID)
		for _, check := range checks {
			check()
		}

		checks = []func(){
			secondPage(t, acme, app+"/endpoint/"+kept.ID+"/msg"),
			secondPage(t, acme, app+"/attempt/endpoint/"+kept.ID),
			secondPage(t, acme, app+"/msg"),
		}
		// Retention deletes the oldest items first, so a client that pages backwards meets this case.
		database.Exec(t, "DELETE FROM deliveries WHERE event_ref = (SELECT ref FROM events WHERE id = '"+newer+"')")
		database.Exec(t, "DELETE FROM events WHERE id = '"+newer+"'")
		for _, check := range checks {
			check()
		}
		acme.Call(422, "GET "+app+"/endpoint?iterator=at_nonsense")
	})
}
