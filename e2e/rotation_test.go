package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/store/seal"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// feedData returns the data of every event in an org's feed. No value may contain a space.
func feedData(org *testbed.Caller) []string {
	var data []string
	for path := "/v1/webhook-events?limit=100"; ; {
		page := org.Get(path)
		data = append(data, strings.Fields(page.Field("data.*.data"))...)
		if page.Field("has_more") != "true" {
			return data
		}
		path = "/v1/webhook-events?limit=100&cursor=" + page.Field("next_cursor")
	}
}

// addIdleOrgs adds orgs, so that a rotation takes several transactions.
func addIdleOrgs(t *testing.T, database testdb.Database, count int) {
	testbed.Write(t, database, func(tx *store.Tx) error {
		if err := tx.Locks().Installation(); err != nil {
			return err
		}
		for i := range count {
			if err := tx.Orgs().Create(&hook.Org{Name: fmt.Sprint("idle ", i)}); err != nil {
				return err
			}
		}
		return nil
	})
}

// stallRotation makes a rotation fail once it has wrapped about half of the keys, until undo is called.
func stallRotation(t *testing.T, database testdb.Database, after int) (undo func()) {
	testdb.Exec(t, database.URL, fmt.Sprintf(`
		CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF (SELECT COUNT(*) FROM data_keys WHERE master_key_id = NEW.master_key_id) >= %d THEN RAISE 'stalled'; END IF;
			RETURN NEW;
		END $$;
		CREATE TRIGGER stall BEFORE UPDATE ON data_keys FOR EACH ROW EXECUTE FUNCTION stall()`, after))
	return func() { database.Exec(t, "DROP TRIGGER stall ON data_keys") }
}

func TestTheMasterKeyRotatesUnderLoadThroughAKill(t *testing.T) {
	t.Parallel()
	database := testdb.Postgres(t)
	nodes := startCluster(t, database)
	addIdleOrgs(t, database, 2*store.BatchRows)
	load := startLoad(t, nodes...)
	undo := stallRotation(t, database, store.BatchRows)
	newKey := []string{"--master-key", seal.NewKeyText()}
	bothKeys := []string{newKey[0], newKey[1], "--previous-master-key", testbed.MasterKey}
	keysInUse := func() string { return database.Query(t, "SELECT COUNT(DISTINCT master_key_id) FROM data_keys")[0] }

	// The rotation must not begin while a node has only the old key.
	for i := range nodes {
		load.awaitPublishes(100)
		expect.Equal(t, keysInUse(), "1")
		if i == len(nodes)-1 {
			nodes[0].await("(waiting until every node has the new master key)")
			nodes[i].NewOrg("made-by-an-old-node").Publish("a")
		}
		nodes[i].stop()
		nodes[i] = serve(t, database, bothKeys...)
		load.aim(nodes...)
	}

	// Halfway, neither key is enough by itself.
	testbed.Eventually(t, "the rotation is half done", func() bool { return keysInUse() == "2" })
	load.awaitPublishes(100)
	nodes[0].kill()
	_, complaint := run(t, 1, serveArgs(database, newKey...)...)
	expect.Contains(t, complaint, "--previous-master-key", "has not finished")
	_, complaint = run(t, 1, serveArgs(database)...)
	expect.Contains(t, complaint, "not the one")
	nodes[1].NewOrg("made-halfway").Publish("a")

	undo()
	nodes[0] = serve(t, database, bothKeys...)
	nodes[0].await("(the master key has been rotated)")
	for i := range nodes {
		nodes[i].stop()
		nodes[i] = serve(t, database, newKey...)
		load.aim(nodes...)
		load.awaitPublishes(100)
	}
	load.finish(nodes[0])

	readable := 0
	for _, name := range append([]string{"made-by-an-old-node", "made-halfway"}, loadOrgs...) {
		for _, data := range feedData(nodes[2].With("Arauto-Org", name)) {
			expect.Equal(t, data, "{}")
			readable++
		}
	}
	expect.Equal(t, []string{fmt.Sprint(readable)}, database.Query(t, "SELECT COUNT(*) FROM events"))
	nodes[0].Get("/v1/audit?action=master_key.rotate").Has("data.#", "1")
}

func TestTheMasterKeyRotatesInOneRestartOnSQLite(t *testing.T) {
	t.Parallel()
	database := testdb.SQLite(t)
	arauto := serve(t, database, "--master-key", testbed.MasterKey)
	arauto.NewOrg("acme").Call(202, "POST /v1/events", `{"type":"a","data":"kept"}`)
	arauto.stop()

	newKey := seal.NewKeyText()
	arauto = serve(t, database, "--master-key", newKey, "--previous-master-key-file", writeFile(t, testbed.MasterKey+"\r\n"))
	arauto.await("(the master key has been rotated)")
	arauto.kill()

	arauto = serve(t, database, "--master-key", newKey)
	expect.Equal(t, feedData(arauto.With("Arauto-Org", "acme")), []string{"kept"})
}
