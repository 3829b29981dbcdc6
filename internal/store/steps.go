package store

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// steps lead from an empty database to the present format. One that has been released is never changed.
var steps = []step{
	{about: "making the tables", run: scripts("00001_initial.sql"), breaking: true},

	// Format 2.
	{about: "adding columns", run: scripts("00002_columns.sql")},
	{about: "indexing events, which on PostgreSQL waits for any backup to end", run: indexEvents},
	{about: "shutting out format 1", run: enterFormat2, breaking: true},
	{about: "filling the new indexes", run: fillDeferredIndexes, background: true},
	{about: "dropping the old indexes", run: scripts("00006_deferred.sqlite.sql"), background: true},

	// Format 3.
	{about: "shutting out format 2", run: enterFormat3, breaking: true},
	{about: "labelling postponed and rejected messages", run: labelMessages},
}

//go:embed migrations/*.sql
var migrationFiles embed.FS

// Each database fills in the words in braces.
var sqliteTypes = strings.NewReplacer(
	"{BYTES}", "BLOB",
	"{NAME}", "TEXT",
	"{ROW KEY}", "INTEGER PRIMARY KEY",
	// Rows in order of arrival put a commit's outcomes on a few pages, and not on one for each webhook.
	"{ROW NUMBER}", "INTEGER PRIMARY KEY",
	"{OTHER KEY}", "UNIQUE",
	"{CLUSTERED}", "WITHOUT ROWID",
	"{OFTEN UPDATED}", "",
	// SQLite's own rowids come back after a delete.
	"{CREATE IDS}", "CREATE TABLE ids (last_id BIGINT NOT NULL); INSERT INTO ids VALUES (0)",
	"{STOP WRITERS}", "",
	"{STOP NODES}", "",
)

var postgresTypes = strings.NewReplacer(
	"{BYTES}", "BYTEA",
	"{NAME}", `TEXT COLLATE "C"`,
	"{ROW KEY}", "BIGINT PRIMARY KEY",
	"{ROW NUMBER}", "BIGINT NOT NULL",
	"{OTHER KEY}", "PRIMARY KEY",
	"{CLUSTERED}", "",
	"{OFTEN UPDATED}", "WITH (fillfactor = 50)",
	"{CREATE IDS}", "CREATE SEQUENCE ids",
	// These are the tables that every write, and every transaction, starts with. Locking them first avoids deadlocks.
	"{STOP WRITERS}", "LOCK TABLE org_counters;",
	"{STOP NODES}", "LOCK TABLE arauto_format, org_counters;",
)

// While a step waits for a table's lock, the running nodes wait behind it, so it soon gives up and tries again.
const postgresStepSettings = "SET LOCAL lock_timeout = '2s'; SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;"

// scripts runs files in order, but not those that are named for the other database.
func scripts(names ...string) func(*Tx) (float64, error) {
	return func(tx *Tx) (float64, error) {
		types, settings, others := sqliteTypes, "", ".postgres.sql"
		if tx.isPostgres() {
			types, settings, others = postgresTypes, postgresStepSettings, ".sqlite.sql"
		}
		for _, name := range names {
			text, err := migrationFiles.ReadFile("migrations/" + name)
			if err == nil && !strings.HasSuffix(name, others) {
				err = tx.script(settings + types.Replace(string(text)))
			}
			if err != nil {
				return 0, err
			}
		}
		return 1, nil
	}
}

// enterFormat2 also takes the accents out of what orgs are searched by, which SQL cannot do.
func enterFormat2(tx *Tx) (float64, error) {
	_, err := scripts("00004_format2.sql", "00004_records.sql", "00004_labels.sql", "00004_shaping.sql", "00004_sources.sql", "00004_format2.postgres.sql", "00004_format2.sqlite.sql")(tx)
	if err != nil {
		return 0, err
	}
	var folded []args
	err = tx.query("SELECT id, search_text FROM orgs", nil, func(rows cursor) error {
		var id int64
		var text string
		err := rows.Scan(&id, &text)
		if hook.Fold(text) != text {
			folded = append(folded, args{hook.Fold(text), id})
		}
		return err
	})
	return 1, cmp.Or(err, tx.queryEach("UPDATE orgs SET search_text = $1 WHERE id = $2 RETURNING id", folded, into(new(int64))))
}

// indexEvents reads every event. PostgreSQL can do that while other nodes write, but only outside a transaction.
func indexEvents(tx *Tx) (float64, error) {
	const byClaim = "events_by_claim ON events (substr(claim, 1, 8)) WHERE claim IS NOT NULL"
	// The id leads, for the operator's search across orgs. SQLite has a table in its place.
	const byObject = "events_by_object ON events (object_id, org_id, accepted_at) WHERE object_id <> ''"
	session, isPostgres := tx.session.(*postgresSession)
	if !isPostgres {
		return 1, tx.script("CREATE INDEX " + byClaim)
	}
	var isEmpty bool
	if err := tx.query("SELECT pg_relation_size('events') = 0", nil, into(&isEmpty)); err != nil {
		return 0, err
	} else if isEmpty {
		return 1, tx.script(postgresStepSettings + "DROP INDEX IF EXISTS events_by_claim, events_by_object; CREATE INDEX " + byClaim + "; CREATE INDEX " + byObject)
	}
	// This also ends the snapshot of the last query, which the build would otherwise wait for.
	if err := tx.script(postgresStepSettings); err != nil {
		return 0, err
	}
	conn, err := session.database.pool.Acquire(tx.ctx)
	if err != nil {
		return 0, err
	}
	own := conn.Hijack() // so that its settings go with it
	defer func() { _ = own.Close(tx.ctx) }()
	// A build that was cut short leaves an index that is not valid.
	statements := []string{
		"DROP INDEX CONCURRENTLY IF EXISTS events_by_claim", "CREATE INDEX CONCURRENTLY " + byClaim,
		"DROP INDEX CONCURRENTLY IF EXISTS events_by_object", "CREATE INDEX CONCURRENTLY " + byObject,
	}
	if session.database.direct {
		statements = append([]string{"SET statement_timeout = 0; SET lock_timeout = 0"}, statements...)
	}
	for i := 0; err == nil && i < len(statements); i++ {
		err = own.PgConn().Exec(tx.ctx, statements[i]).Close()
	}
	return 1, err
}

func fillDeferredIndexes(tx *Tx) (done float64, err error) {
	if tx.isPostgres() {
		return 1, nil
	}
	if _, err := scripts("00005_fill.sqlite.sql")(tx); err != nil {
		return 0, err
	}
	// Retention takes the oldest rows, so a table's numbers do not start at 0.
	err = tx.query(`
		SELECT COALESCE(MIN(1.0, (indexed_through - lowest + 1.0) / (highest - lowest + 1.0)), 1.0) AS done FROM (
			SELECT events_through AS indexed_through, (SELECT MIN(ref) FROM events) AS lowest, (SELECT MAX(ref) FROM events) AS highest FROM deferred_marks
			UNION ALL
			SELECT deliveries_through, (SELECT MIN(id) FROM deliveries), (SELECT MAX(id) FROM deliveries) FROM deferred_marks)
		ORDER BY done LIMIT 1`, nil, into(&done))
	return done, err
}

// enterFormat3 runs the scripts whose names start with this step's number, in order of name.
func enterFormat3(tx *Tx) (float64, error) {
	paths, err := fs.Glob(migrationFiles, "migrations/00007_*.sql")
	if err != nil {
		return 0, fmt.Errorf("list the scripts: %w", err)
	}
	names := make([]string, len(paths))
	for i, scriptPath := range paths {
		names[i] = path.Base(scriptPath)
	}
	return scripts(names...)(tx)
}
