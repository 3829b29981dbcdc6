package api_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestRetentionSettingsAreCheckedShownAndAudited(t *testing.T) {
	arauto := startServer(t, testdb.SQLite(t))
	acme := arauto.NewOrg("acme")
	arauto.Get("/v1/orgs/acme").Has("retention", "null")
	arauto.Call(200, "PATCH /v1/orgs/acme", `{"retention":"90d"}`).Has("retention", "2160h")
	arauto.Get("/v1/audit?action=org.update").Has("data.0.changes.retention.to", "2160h")
	arauto.Call(200, "PATCH /v1/orgs/acme", `{"retention":null}`).Has("retention", "null")
	acme.NewKey("admin", "webhooks:manage").Call(403, "PATCH /v1/orgs/acme", `{"retention":"1h"}`)

	arauto.Call(200, "PUT /v1/event-types/lab", `{"payload_retention":"1h30m"}`).Has("payload_retention", "90m")
	arauto.Call(200, "PUT /api/v1/event-type/lab", `{"description":"Svix's style has no field for it."}`)
	arauto.Call(200, "PATCH /v1/event-types/lab", `{"group":"a"}`).Has("payload_retention", "90m")
	arauto.Call(200, "PATCH /v1/event-types/lab", `{"payload_retention":null}`)
	arauto.Get("/v1/audit?action=event_type.put").Has("data.0.changes.payload_retention.from", "90m")

	for _, bad := range []string{"0s", "0d", "-1h", "500ms", "24", "1w", "36501d"} {
		arauto.Call(422, "PATCH /v1/orgs/acme", fmt.Sprintf(`{"retention":%q}`, bad)).Has("field", "retention")
		arauto.Call(422, "PUT /v1/event-types/lab", fmt.Sprintf(`{"payload_retention":%q}`, bad))
		acme.Call(422, "POST /v1/events", fmt.Sprintf(`{"type":"a","data":1,"payload_retention":%q}`, bad))
	}
	acme.Call(422, "POST /v1/events", `{"type":"a","data":1,"payload_retention":""}`)
}

func TestReadsFollowAnOrgsOwnRetention(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database)
		orgs := map[string]struct {
			retention string
			ageInDays int
		}{"long": {`"90d"`, 40}, "usual": {"null", 40}, "short": {`"1d"`, 2}}
		cursors := map[string]string{}
		for name, settings := range orgs {
			org := arauto.NewOrg(name)
			cursors[name] = org.Get("/v1/webhook-events").Field("next_cursor")
			arauto.Call(200, "PATCH /v1/orgs/"+name, `{"retention":`+settings.retention+`}`)
			org.Call(202, "POST /v1/events", `{"id":"one","data":1,"type":"`+name+`"}`)

			// Moving the event back stands for the clock moving on.
			acceptedAt := time.Now().AddDate(0, 0, -settings.ageInDays).UnixMicro()
			database.Query(t, fmt.Sprintf("UPDATE events SET accepted_at = %d WHERE type = '%s' RETURNING id", acceptedAt, name))
		}

		arauto.Get("/v1/events?id=one").Has("data.*.type", "long")
		long := arauto.With("Arauto-Org", "long")
		long.Get("/v1/webhook-events?cursor="+cursors["long"]).Has("data.*.id", "one")
		long.Get("/v1/webhook-events/one")
		for _, name := range []string{"usual", "short"} {
			org := arauto.With("Arauto-Org", name)
			org.Call(410, "GET /v1/webhook-events?cursor="+cursors[name]).Has("code", "cursor_expired")
			org.Call(404, "GET /v1/webhook-events/one")
			org.Get("/v1/events").Has("data", "[]")
		}
	})
}

func TestAnOrgFromSvixsAPIKeepsMessagesFor90Days(t *testing.T) {
	cases := map[string]struct {
		change func(*server.Settings)
		want   string
	}{
		"by default":                {func(*server.Settings) {}, "2160h"},
		"not if the default is set": {func(s *server.Settings) { s.RetentionIsGiven = true }, "null"},
		"not if another is set":     {func(s *server.Settings) { s.Retention = time.Hour }, "null"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			arauto := startServer(t, testdb.SQLite(t), c.change)
			arauto.Call(201, "POST /api/v1/app", `{"name":"a","uid":"a"}`)
			arauto.Call(202, "POST /api/v1/app/b/msg", `{"eventType":"a","payload":{},"application":{"name":"b","uid":"b"}}`)
			arauto.NewOrg("c")
			arauto.Call(200, "PUT /api/v1/app/c", `{"name":"c","uid":"c"}`)
			arauto.Get("/v1/orgs/a").Has("retention", c.want)
			arauto.Get("/v1/orgs/b").Has("retention", c.want)
			arauto.Get("/v1/orgs/c").Has("retention", "null")
		})
	}
}

func TestSvixsFieldsSetAnEventsPayloadRetention(t *testing.T) {
	database := testdb.SQLite(t)
	arauto := startServer(t, database)
	acme := arauto.NewOrg("acme")
	for fields, want := range map[string]string{
		`"payloadRetentionPeriod":5`:                            "120h",
		`"payloadRetentionPeriod":90,"payloadRetentionHours":2`: "2h",
		`"payloadRetentionPeriod":1,"payloadRetentionHours":48`: "24h",
	} {
		id := arauto.Call(202, "POST /api/v1/app/acme/msg", `{"eventType":"a","payload":{},`+fields+`}`).Field("id")
		acme.Get("/v1/events/"+id).Has("payload_retention", want)
	}

	arauto.Call(202, "POST /api/v1/app/acme/msg", `{"eventType":"a","payload":{},"payloadRetentionPeriod":90}`)
	expect.Equal(t, database.Query(t, "SELECT COUNT(*) FROM payload_checks"), []string{"3"})
}
