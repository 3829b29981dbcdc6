package migrations

import (
	"embed"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/db"
)

// steps lead from an empty database to the present format. A step that has been released must never change.
var steps = []step{
	// Format 1.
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

//go:embed scripts/*.sql
var scriptFiles embed.FS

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

// While a step waits for a table's lock, the running nodes wait behind it. So the step soon gives up, and tries again.
const postgresStepSettings = `SET LOCAL lock_timeout = '2s';
	SET LOCAL statement_timeout = 0;
	SET LOCAL idle_in_transaction_session_timeout = 0;`

// scripts returns a step that is only [runScripts].
func scripts(names ...string) func(*db.Tx) (float64, error) {
	return func(tx *db.Tx) (float64, error) { return 1, runScripts(tx, names...) }
}

// runScripts runs files in order, leaving out those that are named for the other database.
func runScripts(tx *db.Tx, names ...string) error {
	types := sqliteTypes
	settings := ""
	otherSuffix := ".postgres.sql"
	if tx.IsPostgres() {
		types = postgresTypes
		settings = postgresStepSettings
		otherSuffix = ".sqlite.sql"
	}
	for _, name := range names {
		text, err := scriptFiles.ReadFile("scripts/" + name)
		if err != nil {
			return err
		}
		if strings.HasSuffix(name, otherSuffix) {
			continue
		}
		if err := tx.Script(settings + types.Replace(string(text))); err != nil {
			return err
		}
	}
	return nil
}
