package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// keepPostponed makes the database fail every publish, so that postponed messages stay postponed until it is undone.
func keepPostponed(t *testing.T, database testdb.Database) (undo func()) {
	if database.URL == "" {
		database.Exec(t, "CREATE TRIGGER stall BEFORE INSERT ON events WHEN NOT NEW.erased BEGIN SELECT RAISE(FAIL, 'stalled'); END")
		return func() { database.Exec(t, "DROP TRIGGER stall") }
	}
	testdb.Exec(t, database.URL, `CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'stalled'; END $$;
		CREATE TRIGGER stall BEFORE INSERT ON events FOR EACH ROW WHEN (NOT NEW.erased) EXECUTE FUNCTION stall()`)
	return func() { database.Exec(t, "DROP TRIGGER stall ON events") }
}

// postponeFirst stores a postponed message for each org, which becomes an event of the type "first".
func postponeFirst(t *testing.T, database testdb.Database, orgIDs ...int64) {
	var messages []*hook.PostponedMessage
	for _, orgID := range orgIDs {
		messages = append(messages, &hook.PostponedMessage{
			Source:  "shop",
			OrgID:   orgID,
			EventID: "first",
			Message: hook.SourceMessage{ID: "m", Body: []byte(`{"type":"first","id":"first","org":1,"data":0}`)},
		})
	}
	testbed.Write(t, database, func(tx *store.Tx) error { return tx.All().Messages().Postpone(messages) })
}

func TestAnErasureCoversPostponedAndRejectedMessages(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		b := newKafka(t)
		b.create("events")
		arauto := serve(t, database, "--config", writeFile(t, "[[sources]]\nname = 'shop'\n"+b.source("events")))
		acme := arauto.NewOrg("acme")
		other := arauto.NewOrg("other")
		receiver := testbed.NewReceiver(t)
		acme.NewWebhook(receiver.URL, `"ordering":"strict"`)

		// An org that has one postponed message has its later ones postponed too.
		undo := keepPostponed(t, database)
		postponeFirst(t, database, 1, 2)

		about := func(org, id, patient, data string) string {
			return fmt.Sprintf(`{"org":%q,"id":%q,"type":"a","object":{"type":"patient","id":%s},"data":%q}`, org, id, patient, data)
		}
		bodies := []string{
			about("acme", "by-job", `"9"`, "secret"),
			about("acme", "by-id", `"8"`, "secret"),
			about("other", "by-id", `"9"`, "kept"),
			about("acme", "last", `"7"`, "kept"),
			// These are rejected: for a number as the object's id, for being cut short, and for an org that is yet to come.
			about("acme", "bad", `9`, "secret"),
			about("acme", "bad-by-id", `8`, "secret"),
			about("acme", "bad-kept", `7`, "kept"),
			strings.TrimSuffix(about("acme", "cut", `"9"`, "secret"), `"}`),
			about("later", "early", `"9"`, "secret"),
			about("nobody", "lost", `"9"`, "secret"),
		}
		// These make several pages.
		const many = 450
		for n := range many {
			bodies = append(bodies, about("acme", fmt.Sprint("e", n), `"9"`, "secret"))
		}
		var messages []brokerMessage
		for _, body := range bodies {
			messages = append(messages, brokerMessage{body: body})
		}
		b.write("events", messages...)
		testbed.Eventually(t, "all are kept", func() bool {
			return arauto.metric(`arauto_source_messages_total{result="postponed",source="shop"}`) == many+4
		})
		later := arauto.NewOrg("later")

		erase := func(caller *testbed.Caller, more string, want int) {
			t.Helper()
			request := `{"action":"erase","filter":{"object_type":"patient","object_id":"9"}` + more
			count := fmt.Sprint(want)
			caller.Call(200, "POST /v1/jobs", request, `,"dry_run":true}`).Has("matched", count, "counted", "true")
			job := caller.Call(202, "POST /v1/jobs", request, "}").Has("matched", count)
			caller.Await("/v1/jobs/"+job.Field("id"), "status", "finished").Has("matched", count, "done", count, "skipped", "0")
		}
		for _, filter := range []string{`"type":"b"`, `"channel":"eu"`, `"status":"succeeded"`, `"since":"2999-01-01T00:00:00Z"`} {
			acme.Call(200, "POST /v1/jobs", `{"action":"erase","dry_run":true,"filter":{`+filter+`}}`).Has("matched", "0")
		}
		erase(acme, "", many+3)
		erase(later, "", 1)
		acme.Call(204, "DELETE /v1/events/by-id/data")
		acme.Call(204, "DELETE /v1/events/bad-by-id/data")
		acme.Call(404, "DELETE /v1/events/lost/data")
		arauto.Get("/v1/rejected-messages").Has("data.#", "2")

		undo()
		expect.Equal(t, receiver.Next().Field("type")+" "+receiver.Next().Field("data"), "first kept")
		other.Await("/v1/webhook-events?type=a", "data.*.data", "kept")
		acme.Get("/v1/webhook-events/by-job").Has("erased", "true", "data", "null")
		acme.Call(202, "POST /v1/events/batch", `{"events":[`, bodies[0], "]}").Has("data.0.erased", "true")

		// A published message is removed in a later transaction. Until then, the next job would count it too.
		testbed.Eventually(t, "no message is postponed", func() bool {
			return database.Query(t, "SELECT COUNT(*) FROM postponed_messages")[0] == "0"
		})

		// The job on all orgs also finds the message that has no org. The erased events count as skipped.
		job := arauto.Call(202, "POST /v1/jobs", `{"action":"erase","all_orgs":true,"filter":{"object_id":"9"}}`)
		arauto.Await("/v1/jobs/"+job.Field("id"), "status", "finished").Has("done", "2", "skipped", fmt.Sprint(many+1))
		expect.Lacks(t, arauto.Get("/v1/rejected-messages").Has("data.#", "1").Body, "secret")
	})
}
