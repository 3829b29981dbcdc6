package api_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestAnOrgNameIsNeverGuessed(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		operator := startServer(t, database)
		operator.Call(201, "POST /api/v1/app", `{"name":"ops","uid":"ops"}`)
		operator.Call(201, "POST /api/v1/app", `{"name":"clinic","uid":"clinic"}`)
		clinicKey := operator.With("Arauto-Org", "2").NewKey("admin", "events:publish")
		clinicKey.With("Arauto-Org", "2").Publish("before")
		operator.Call(201, "POST /api/v1/app", `{"name":"numbered","uid":"2"}`)
		operator.Call(201, "POST /v1/orgs", `{"name":"same","id":50,"external_id":"50"}`)
		created := operator.Call(201, "POST /v1/orgs", `{"name":"renumbered","id":60,"external_id":"900"}`)
		operator.Get(created.Header.Get("Location")).Has("name", "renumbered")

		for _, test := range []struct {
			name   string
			status int
			orgID  string
		}{
			{"id:2", 202, "2"},
			{"external:2", 202, "3"},
			{"clinic", 202, "2"},
			{"external:clinic", 202, "2"},
			{"1", 202, "1"},
			{"50", 202, "50"},
			{"external:900", 202, "60"},
			{"2", 409, ""},   // Another org has the external id 2.
			{"3", 409, ""},   // Org 3 has another number as its external id.
			{"900", 409, ""}, // No org has this id, but one has this external id.
			{"77", 404, ""},
			{"external:1", 404, ""},
			{"id:clinic", 422, ""},
			{"id:", 422, ""},
			{"external:", 422, ""},
		} {
			t.Logf("the name %s", test.name)
			single := operator.With("Arauto-Org", test.name).Call(test.status, "POST /v1/events", `{"type":"a","data":1}`)
			single.Has("org_id", test.orgID)
			batch := `{"events":[{"org":"` + test.name + `","type":"a","data":1}]}`
			operator.With("Arauto-Org", "ops").Call(test.status, "POST /v1/events/batch", batch).
				Has("data.0.org_id", test.orgID)
			if test.status == 202 {
				operator.Get("/v1/orgs/"+test.name).Has("id", test.orgID)
				continue
			}
			operator.Call(test.status, "DELETE /v1/orgs/"+test.name)
			operator.With("Arauto-Org", test.name).Call(test.status, "POST /v1/portal-links")
			if test.status == 409 {
				single.Has("code", "ambiguous_org")
				expect.Contains(t, single.Body, "id:"+test.name, "external:"+test.name)
			}
		}

		// An org's key is not spared the check, and learns nothing of names that could not be its own.
		clinicKey.With("Arauto-Org", "2").Call(409, "POST /v1/events", `{"type":"a","data":1}`)
		clinicKey.With("Arauto-Org", "900").Call(404, "POST /v1/events", `{"type":"a","data":1}`)
		clinicKey.With("Arauto-Org", "external:2").Call(404, "POST /v1/events", `{"type":"a","data":1}`)
		clinicKey.With("Arauto-Org", "id:2").Publish("a")
		clinicKey.Publish("a")

		operator.With("Arauto-Org", "").Call(400, "GET /v1/webhooks")
		operator.With("Arauto-Org", "ops").
			Call(422, "POST /v1/events/batch", `{"events":[{"org":"","type":"a","data":1}]}`)
		operator.Call(422, "POST /v1/orgs", `{"name":"n","external_id":"id:1"}`)
	})
}

func TestAStoredExternalIDThatLooksLikeAnExplicitNameIsNotMistaken(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		operator := startServer(t, database)
		first := operator.NewOrg("first").NewKey("admin", "events:publish")
		operator.NewOrg("second")
		database.Exec(t, "UPDATE orgs SET external_id = 'id:1' WHERE id = 2")

		operator.Call(409, "GET /v1/orgs/id:1")
		operator.Get("/v1/orgs/external:id:1").Has("id", "2")
		first.Call(202, "POST /v1/events", `{"type":"a","data":1}`).Has("org_id", "1")
	})
}
