package e2e

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// application returns a connection to a database with an outbox, and the flag that names it.
func application(t *testing.T) (*pgx.Conn, string) {
	url := testdb.Postgres(t).URL
	schema, _ := run(t, 0, "outbox", "schema")
	testdb.Exec(t, url, schema)
	return connect(t, url), "--outbox-url=" + url
}

func connect(t *testing.T, url string) *pgx.Conn {
	conn, err := pgx.Connect(t.Context(), url)
	expect.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func execute(t *testing.T, conn *pgx.Conn, statements string) {
	t.Helper()
	_, err := conn.Exec(t.Context(), statements)
	expect.NoError(t, err)
}

func selectText(t *testing.T, conn *pgx.Conn, query string) (text string) {
	t.Helper()
	expect.NoError(t, conn.QueryRow(t.Context(), query).Scan(&text))
	return text
}

func TestTheOutboxPublishesWhatCommitsAndSetsBadRowsAside(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		app, flag := application(t)
		arauto := serve(t, database, flag)
		acme, slow := arauto.NewOrg("acme"), connect(t, app.Config().ConnString())
		const insert = "INSERT INTO arauto_outbox (org, type, data) VALUES "

		execute(t, slow, "BEGIN; "+insert+"('acme', 'late', '1')")
		execute(t, app, "BEGIN; "+insert+"('acme', 'rolled.back', '1'); ROLLBACK")
		execute(t, app, "CREATE TABLE orders AS SELECT 1042 AS id, 'new' AS status;"+documented(t, "publishing/outbox.md", "Publish"))
		execute(t, app, insert+`('nobody', 'a', '1'), ('acme', 'not a type', '1'), ('acme', 'a', to_json(repeat('x', 3000000))),
			('acme', 'a', (repeat('[', 200) || repeat(']', 200))::json), ('1', 'exact', '{"z": 1.10, "a": "\u0000<&>"}');
			INSERT INTO arauto_outbox (org, type, data, created_at, object_id) VALUES ('acme', 'a', '1', 'infinity', NULL), ('acme', 'a', '1', now(), 'half')`)
		acme.Await("/v1/webhook-events", "data.*.type", "order.paid exact").Has("data.0.object.id", "1042", "data.1.data", `{"z":1.10,"a":"\u0000<&>"}`)
		execute(t, slow, "COMMIT")
		acme.Await("/v1/webhook-events", "data.*.type", "order.paid exact late")

		testbed.Eventually(t, "only the bad rows are left", func() bool {
			return selectText(t, app, "SELECT string_agg(split_part(coalesce(error, '-'), ':', 1), ' ' ORDER BY position) FROM arauto_outbox") ==
				"org type data data created_at object.type"
		})
		nobody := arauto.NewOrg("nobody")
		execute(t, app, "UPDATE arauto_outbox SET error = NULL WHERE org = 'nobody'")
		nobody.Await("/v1/webhook-events", "data.#", "1")
	})
}

func TestEachOutboxRowMakesOneEventInOrderThroughKills(t *testing.T) {
	t.Parallel()
	const rounds, rowsEach = 4, 700
	app, flag := application(t)
	database := testdb.Postgres(t)
	steady := serve(t, database)
	steady.NewOrg("acme")
	for round := range rounds {
		drainers := []*node{serve(t, database, flag), serve(t, database, flag)}
		execute(t, app, fmt.Sprintf("INSERT INTO arauto_outbox (org, type, data) SELECT 'acme', 'a', to_json(n) FROM generate_series(%d, %d) n", round*rowsEach, (round+1)*rowsEach-1))
		before := selectText(t, app, "SELECT count(*)::text FROM arauto_outbox")
		testbed.Eventually(t, "draining has begun", func() bool {
			left := selectText(t, app, "SELECT count(*)::text FROM arauto_outbox")
			return left != before || left == "0"
		})
		drainers[0].kill()
		drainers[1].kill()
	}
	// A crash between the publish and the delete, made certain.
	execute(t, app, `CREATE SEQUENCE deletes;
		CREATE FUNCTION fail_once() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ASSERT nextval('deletes') > 1; RETURN NULL; END $$;
		CREATE TRIGGER fail_once BEFORE DELETE ON arauto_outbox EXECUTE FUNCTION fail_once();
		INSERT INTO arauto_outbox (org, type, data) VALUES ('acme', 'a', '`+strconv.Itoa(rounds*rowsEach)+`')`)
	serve(t, database, flag).await(`(being read again)`)
	// Rounds are cut by time, so a busy machine takes few rows in each. It may take any time, so long as it goes on.
	countRows := func() string { return selectText(t, app, "SELECT count(*)::text FROM arauto_outbox") }
	for left := countRows(); left != "0"; left = countRows() {
		testbed.Eventually(t, "more rows are gone", func() bool { return countRows() != left })
	}

	next := 0
	for event, err := range client.New(steady.URL, steady.Key).WithOrg("acme").Events(t.Context(), client.FeedQuery{}) {
		expect.NoError(t, err)
		expect.Equal(t, string(event.Data), strconv.Itoa(next))
		next++
	}
	expect.Equal(t, next, rounds*rowsEach+1)
}

func TestANodeThatFreezesWhileReadingTheOutboxIsEvicted(t *testing.T) {
	t.Parallel()
	app, flag := application(t)
	database := testdb.Postgres(t)
	frozen := serve(t, database, flag)
	frozen.NewOrg("acme")
	execute(t, app, "BEGIN; LOCK arauto_outbox; INSERT INTO arauto_outbox (org, type, data) SELECT 'acme', 'a', to_json(repeat('x', 900000)) FROM generate_series(1, 10)")
	testbed.Eventually(t, "the node waits for the table", func() bool {
		return selectText(t, app, "SELECT count(*)::text FROM pg_locks WHERE relation = 'arauto_outbox'::regclass AND NOT granted") != "0"
	})
	expect.NoError(t, frozen.command.Process.Signal(syscall.SIGSTOP))
	execute(t, app, "COMMIT")
	serve(t, database, flag)
	testbed.Eventually(t, "the outbox is empty", func() bool { return selectText(t, app, "SELECT count(*)::text FROM arauto_outbox") == "0" })
}

func TestNoOrgWaitsInTheOutboxForAnothersBacklog(t *testing.T) {
	t.Parallel()
	app, flag := application(t)
	database := testdb.SQLite(t)
	arauto := serve(t, database)
	arauto.NewOrg("noisy")
	arauto.NewOrg("quiet")
	arauto.stop()
	// The noisy org goes by both its names, and its order must hold across them.
	execute(t, app, `INSERT INTO arauto_outbox (org, type, data) SELECT CASE WHEN n <= 300 THEN 'noisy' ELSE '1' END, 'a', to_json(n) FROM generate_series(1, 3000) n;
		INSERT INTO arauto_outbox (org, type, data) SELECT 'noisy', 'not a type', '1' FROM generate_series(1, 3000);
		INSERT INTO arauto_outbox (org, type, data, object_type, object_id) VALUES ('noisy', 'a', '1', 'o', repeat('x', 5000000));
		INSERT INTO arauto_outbox (org, type, data) VALUES ('quiet', 'a', '1');
		CREATE TABLE deleted (turn serial, org text);
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO deleted (org) VALUES (old.org); RETURN NULL; END $$;
		CREATE TRIGGER note AFTER DELETE ON arauto_outbox FOR EACH ROW EXECUTE FUNCTION note()`)
	arauto = serve(t, database, flag)
	testbed.Eventually(t, "the outbox is drained", func() bool {
		return selectText(t, app, "SELECT count(*)::text FROM arauto_outbox WHERE error IS NULL") == "0"
	})
	expect.Equal(t, selectText(t, app, "SELECT (turn <= 201)::text FROM deleted WHERE org = 'quiet'"), "true")
	expect.Contains(t, selectText(t, app, "SELECT error FROM arauto_outbox WHERE object_type = 'o'"), "object.id", "255")
	warnings := strings.Count(arauto.stderr.String(), "set messages aside")
	expect.Equal(t, 0 < warnings && warnings < 10, true)
	next := 1
	for event, err := range client.New(arauto.URL, arauto.Key).WithOrg("noisy").Events(t.Context(), client.FeedQuery{}) {
		expect.NoError(t, err)
		expect.Equal(t, string(event.Data), strconv.Itoa(next))
		next++
	}
	expect.Equal(t, next, 3001)
}
