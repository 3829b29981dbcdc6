package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/marked"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestAnOwnerAndASupportEngineerInChromium(t *testing.T) {
	t.Parallel()
	database := testdb.SQLite(t)
	site := newSite(t, database)
	acme := site.NewOrg("acme")
	receiver := testbed.NewReceiver(t)
	receiver.Handle(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, marked.Response, http.StatusInternalServerError)
	})
	webhook := acme.NewWebhook(receiver.URL + "/" + marked.URLToken)
	event := acme.Call(202, "POST /v1/events", `{"type":"order.failed","data":"`+marked.Payload+`"}`)
	acme.Await(webhook.Path+"/deliveries", "data.0.attempts.#", "1")

	staffID := marked.InsertStaffMember(t, database)
	key := site.Call(201, "POST /v1/operator-keys", `{"name":"Made by Ana","role":"viewer"}`)
	database.Exec(t, fmt.Sprintf(
		"UPDATE api_keys SET actor_type = 'staff', actor_id = '%s' WHERE id = '%s'", staffID, key.Field("id")))

	walk(t, "team.js", append(site.variables, "EVENT="+event.Field("id"))...)
}
