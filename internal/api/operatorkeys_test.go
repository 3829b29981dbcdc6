package api_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/marked"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// newOperatorKey returns a caller with a new operator key. grant is a member such as `"role":"viewer"`.
func newOperatorKey(arauto *testbed.Server, grant string) *testbed.Caller {
	return arauto.As(arauto.Call(201, "POST /v1/operator-keys", `{"name":"helper",`, grant, "}").Field("key"))
}

func TestOperatorKeys(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database)
		made := arauto.Call(201, "POST /v1/operator-keys", `{"name":"desk","role":"support","expires_at":"2100-01-01T03:00:00+03:00"}`).
			Has("role", "support", "scopes.*", "read retry", "expires_at", "2100-01-01T00:00:00Z", "last_used_at", "null")
		desk := arauto.As(made.Field("key"))
		desk.Get("/v1/whoami").Has("actor.id", made.Field("id"), "actor.name", "desk", "org_id", "null", "scopes.*", "read retry")
		expect.Lacks(t, arauto.Get("/v1/operator-keys").Has("data.*.role", "owner support").Body, desk.Key)

		for field, body := range map[string]string{
			"role":       `{"name":"n","role":"root"}`,
			"scopes":     `{"name":"n","role":"viewer","scopes":["read"]}`,
			"scopes[0]":  `{"name":"n","scopes":["webhooks:read"]}`,
			"expires_at": `{"name":"n","role":"viewer","expires_at":"0001-01-01T00:00:00Z"}`,
		} {
			arauto.Call(422, "POST /v1/operator-keys", body).Has("field", field)
		}

		ownerID := arauto.Get("/v1/whoami").Field("actor.id")
		arauto.Call(409, "DELETE /v1/operator-keys/"+ownerID).Has("code", "last_owner")
		orgKeyID := arauto.NewOrg("acme").NewKey("member", "webhooks:read").Get("/v1/whoami").Has("org_id", "1").Field("actor.id")
		arauto.Call(404, "DELETE /v1/operator-keys/"+orgKeyID)
		arauto.Call(204, "DELETE "+made.Header.Get("Location"))
		desk.Call(401, "GET /v1/whoami")
	})
}

func TestAKeyShowsItsLastUseAndStopsWorkingWhenItExpires(t *testing.T) {
	database := testdb.SQLite(t)
	arauto := startServer(t, database)
	const body = `{"name":"n","role":"member","scopes":["webhooks:read"],"expires_at":"2100-01-01T00:00:00Z"}`
	made := arauto.NewOrg("acme").Call(201, "POST /v1/keys", body).Has("expires_at", "2100-01-01T00:00:00Z", "last_used_at", "null")
	arauto.As(made.Field("key")).Get("/v1/webhooks")
	arauto.Stop()

	database.Exec(t, "UPDATE api_keys SET expires_at = 1 WHERE org_id = 1")
	arauto = startServer(t, database)
	arauto.As(made.Field("key")).Call(401, "GET /v1/webhooks")
	expect.Contains(t, arauto.With("Arauto-Org", "acme").Get(made.Header.Get("Location")).Field("last_used_at"), "Z")
}

func TestOffboardingHasADryRun(t *testing.T) {
	database := testdb.SQLite(t)
	arauto := startServer(t, database)
	id := marked.InsertStaffMember(t, database)
	key := newOperatorKey(arauto, `"role":"viewer"`)
	database.Exec(t, "UPDATE api_keys SET actor_type = 'staff', actor_id = '"+id+"' WHERE name = 'helper'")
	path := "/v1/staff/" + id

	for _, query := range []string{"?dry_run=true", "?dry_run"} {
		arauto.Call(200, "DELETE "+path+query).Has("dry_run", "true", "keys.*.name", "helper", "member.barred_at", "null")
	}
	arauto.Call(422, "DELETE "+path+"?dryrun=true")
	key.Get("/v1/orgs")

	arauto.Call(200, "DELETE "+path).Has("dry_run", "false", "keys.*.name", "helper")
	expect.Contains(t, arauto.Get(path).Field("barred_at"), "Z")
	arauto.Call(200, "POST "+path+"/restore").Has("barred_at", "null")
	key.Call(401, "GET /v1/orgs")
	arauto.Get("/v1/audit?action=staff.*").Has("data.*.action", "staff.restore staff.offboard")
}

func TestHiddenDataNeverPassesForRealData(t *testing.T) {
	database := testdb.SQLite(t)
	arauto := startServer(t, database, marked.Settings)
	data := marked.Seed(t, arauto, database, "acme")
	support := newOperatorKey(arauto, `"role":"support"`).With("Arauto-Org", "acme")

	support.Get("/v1/events/"+data.EventID).Has("data", "null", "data_hidden", "true")
	support.Get("/v1/webhook-events/"+data.EventID).Has("data", "null", "data_hidden", "true")
	support.Get("/v1/rejected-messages/"+data.RejectedID).Has("body", "", "hidden", "true")
	support.Get("/api/v1/events/"+data.EventID).Has("data.data", "null", "data.dataHidden", "true")
	support.Get("/api/v1/app/acme/msg/"+data.EventID).Has("payload", `{"hiddenByArauto":"this needs the scope payloads"}`)
	support.Get("/api/v1/app/acme/attempt/msg/"+data.EventID).
		Has("data.0.response", "(hidden by Arauto: this needs the scope payloads)")
	support.Get("/api/v1/app/acme/endpoint/"+data.WebhookID+"/headers").Has("headers", "{}", "sensitive.*", "X-Tenant")
	expect.Lacks(t, data.Org.Get("/v1/events/"+data.EventID).Body, "data_hidden")

	// Support still learns why each delivery failed.
	expect.Contains(t, support.Get("/v1/deliveries").Body,
		"HTTP 500", "HTTP 302", "not valid HTTP", "the token server responded with HTTP 400", "HTTP 403 AccessDenied")

	// The error of a retry names a field of the message.
	retry := "POST /v1/rejected-messages/" + data.RejectedID + "/retry"
	expect.Lacks(t, support.Call(422, retry).Body, marked.Rejected)
	marked.TakeReads(t, database)
	expect.Contains(t, data.Org.Call(422, retry).Body, marked.Rejected)
	expect.Equal(t, marked.TakeReads(t, database), []string{"from settings"})
}

func TestARepeatOfAnotherKeysRequestShowsNoMoreThanTheRepeaterMaySee(t *testing.T) {
	database := testdb.SQLite(t)
	arauto := startServer(t, database, marked.Settings)
	data := marked.Seed(t, arauto, database, "acme")
	weak := newOperatorKey(arauto, `"scopes":["read","retry","publish"]`).With("Arauto-Org", "acme")
	role := marked.Role{Scopes: []string{"read", "retry", "publish"}}

	webhook := "POST /v1/webhooks/" + data.WebhookID
	tests := []struct {
		route, firstBody, secondBody string
		status                       int
	}{
		{route: webhook + "/pause", status: 200},
		{route: webhook + "/resume", status: 200},
		{route: webhook + "/deliveries/" + data.ID + "/redeliver", status: 202},
		{
			route:      "POST /api/v1/app/acme/msg",
			firstBody:  `{"eventType":"a","payload":{"note":"` + marked.Payload + `"}}`,
			secondBody: `{"eventType":"a","payload":{}}`,
			status:     202,
		},
	}
	for _, test := range tests {
		first := data.Org.With("Idempotency-Key", test.route).Call(test.status, test.route, test.firstBody)
		if len(role.Leaks(first.Body)) == 0 {
			t.Errorf("%s: the owner got no marker, so the repeat proves nothing", test.route)
		}
		repeat := weak.With("Idempotency-Key", test.route).Call(test.status, test.route, test.secondBody)
		if leaks := role.Leaks(repeat.Body); len(leaks) > 0 {
			t.Errorf("%s: the repeat shows %s, want no marker", test.route, leaks)
		}
	}
}

func TestOnlyAKeyThatCanFinishTheRequestCreatesAnApplication(t *testing.T) {
	arauto := startServer(t, testdb.SQLite(t))
	const route, body = "POST /api/v1/auth/app-portal-access/acme", `{"application":{"name":"Acme","uid":"acme"}}`

	newOperatorKey(arauto, `"scopes":["portal"]`).Call(403, route, body)
	newOperatorKey(arauto, `"scopes":["manage"]`).Call(403, route, body)
	arauto.Get("/v1/orgs").Has("data", "[]")
	newOperatorKey(arauto, `"scopes":["portal","manage"]`).Call(200, route, body)
	arauto.Get("/v1/orgs").Has("data.*.external_id", "acme")
}

func TestTheAuditLogFiltersByActorPatternAndDeletedOrg(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database)
		acme := arauto.NewOrg("acme")
		manager := acme.NewKey("admin", "webhooks:manage")
		webhook := acme.NewWebhook(testbed.NewReceiver(t).URL)
		helper := newOperatorKey(arauto, `"role":"support"`).With("Arauto-Org", "acme")
		helper.Call(200, "POST "+webhook.Path+"/pause")

		arauto.Get("/v1/audit?action=webhook.*").Has("data.*.action", "webhook.pause webhook.create")
		for _, actor := range []string{"helper", helper.Get("/v1/whoami").Field("actor.id")} {
			arauto.Get("/v1/audit?actor="+actor).Has("data.*.action", "webhook.pause")
			manager.Get("/v1/audit?actor="+actor).Has("data", "[]")
		}

		arauto.Call(204, "DELETE /v1/orgs/acme")
		arauto.Await("/v1/audit?deleted_org_id=1&action=webhook.*", "data.*.org_deleted", "true true").Has("data.*.changes", "{} {}")
		arauto.Call(201, "POST /v1/orgs", `{"name":"heir","id":1,"external_id":"acme"}`)
		acme.NewKey("admin", "webhooks:manage").Get("/v1/audit?deleted_org_id=1").Has("data", "[]")
	})
}
