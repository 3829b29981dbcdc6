package migrations_test

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/db/migrations"
	"github.com/arauto-webhooks/arauto/internal/db/migrations/convert"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/internal/testbed/testengine"
)

const lastStepOfFormat2 = 6

// enterFormat2 migrates a database only as far as format 2.
func enterFormat2(t *testing.T, database testdb.Database) {
	withDriver(t, database, func(opened db.Driver) error {
		migrator := &migrations.Migrator{Driver: opened, Log: slog.New(slog.DiscardHandler)}
		return migrator.RunThrough(t.Context(), lastStepOfFormat2)
	})
}

func TestThePurgesOfFormat2AreFinishedAsJobs(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		writeFormat1(t, database)
		enterFormat2(t, database)
		database.Exec(t, "DELETE FROM events WHERE ref > 300")
		database.Exec(t, "DELETE FROM deliveries WHERE id > 300")
		database.Exec(t, "UPDATE org_counters SET live = FALSE WHERE org_id = 1")
		database.Exec(t, "INSERT INTO purges VALUES (1, 0), (1, 1)")

		e := testengine.Open(t, database)
		expect.Equal(t, database.Query(t, "SELECT webhook_ref FROM jobs ORDER BY id"), []string{"1", "0"})
		e.RunJobs()
		for _, table := range []string{"events", "deliveries", "jobs"} {
			e.ExpectRows(table, 0)
		}
	})
}

func TestStoredFiltersAndSchemasAreConvertedOnce(t *testing.T) {
	const filter = "data.a / data.b > 1.5"
	const posixSchema = `{"pattern":"^[[:alpha:]]+$"}`
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		transact(t, database, func(tx *db.Tx) error {
			_, err := migrations.RunStep(tx, 1)
			expect.NoError(t, err)
			err = tx.Exec("INSERT INTO webhooks VALUES (1, 1, 'whk', '', '', '', 'strict', 1, 0, 1, 1, $1, '*', $2)", []byte{0}, filter)
			expect.NoError(t, err)
			return tx.Exec("INSERT INTO event_types VALUES ('a', '', $1, NULL, TRUE, 1), ('b', '', NULL, NULL, FALSE, 1)", []byte(posixSchema))
		})
		enterFormat2(t, database)
		transact(t, database, func(tx *db.Tx) error {
			versions := []byte(`{"v1":{"schema":` + posixSchema + `,"example":"<a>"}}`)
			return tx.Exec("UPDATE event_types SET versions = $1 WHERE name = 'b'", versions)
		})

		wantSchema := string(convert.Schema([]byte(posixSchema)))
		expect.Lacks(t, wantSchema, "alpha")
		for range 2 {
			e := testengine.Open(t, database)
			expect.Equal(t, database.Query(t, "SELECT filter FROM webhooks"), []string{"data.a * 1.0 / data.b > 1.5"})
			entries := testengine.Read(e, func(tx *store.Tx) ([]*hook.EventType, error) {
				return tx.Catalog().GetEach([]string{"a", "b"})
			})
			expect.Equal(t, string(entries[0].Schema), wantSchema)
			expect.Equal(t, entries[1].Schema, nil)
			expect.Equal(t, string(entries[1].Versions["v1"].Schema), wantSchema)
			expect.Equal(t, string(entries[1].Versions["v1"].Example), `"<a>"`)
			e.Close()
		}
	})
}

func TestTheMessagesOfFormat2AreLabelled(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		byDefault := e.NewWebhook().OrgID
		named := e.NewWebhook().OrgID
		message := func(body string) hook.SourceMessage {
			return hook.SourceMessage{ID: "m", Body: []byte(body), DefaultOrg: hook.OrgNameOf(byDefault)}
		}
		plain := message(`{"id":"plain","type":"a","data":1}`)
		wrapped := message(fmt.Sprintf(`{"detail-type":"d","detail":{"org":%d,"id":"wrapped","type":"a","data":1}}`, named))
		rejectedMessages := []*hook.RejectedMessage{
			{OrgID: byDefault, Message: plain},
			{OrgID: byDefault, Message: wrapped},
			{Message: message(`{"id":"\u0000"}`)},
			{Message: message("[]")},
		}

		e.UpdateInstallation(func(tx *store.Tx) error {
			for range 201 { // This is more than one transaction labels.
				expect.NoError(t, tx.All().Messages().Postpone([]*hook.PostponedMessage{{OrgID: byDefault, Message: plain}}))
			}
			return tx.All().Messages().Reject(rejectedMessages)
		})
		e.Close()
		database := e.Database
		// The rows go back to how format 2 stored them: in the clear, and without labels.
		const inTheClear = "event_id = NULL, headers = $1, body = $2"
		noHeaders := []byte("{}")
		database.Exec(t, "UPDATE postponed_messages SET "+inTheClear, noHeaders, plain.Body)
		for _, old := range rejectedMessages {
			database.Exec(t, "UPDATE rejected_messages SET digest = NULL, "+inTheClear+" WHERE id = $3",
				noHeaders, old.Message.Body, old.ID)
		}
		database.Exec(t, "UPDATE installation SET encryption_stage = 1")
		database.Exec(t, fmt.Sprint("UPDATE arauto_format SET step = ", lastStepOfFormat2+1))

		testengine.Open(t, database).UpdateInstallation(func(tx *store.Tx) error {
			repeat := &hook.RejectedMessage{OrgID: byDefault, Message: plain}
			return tx.All().Messages().Reject([]*hook.RejectedMessage{repeat})
		})
		rejected := database.Query(t, "SELECT event_id || ' ' || org_id FROM rejected_messages ORDER BY id")
		expect.Equal(t, rejected, []string{"plain 1", "wrapped 2", " 0", " 0"})
		expect.Equal(t, database.Query(t, "SELECT DISTINCT event_id FROM postponed_messages"), []string{"plain"})
	})
}
