package migrations

import (
	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/db/postgres"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// indexEvents reads every event. PostgreSQL can do that while other nodes write, but only outside a transaction.
func indexEvents(tx *db.Tx) (float64, error) {
	const byClaim = "events_by_claim ON events (substr(claim, 1, 8)) WHERE claim IS NOT NULL"
	// The object's id leads, for the operator's search across orgs. SQLite has a table in place of this index.
	const byObject = "events_by_object ON events (object_id, org_id, accepted_at) WHERE object_id <> ''"
	if !tx.IsPostgres() {
		return 1, tx.Script("CREATE INDEX " + byClaim)
	}

	isEmpty, err := db.QueryValue[bool](tx, "SELECT pg_relation_size('events') = 0")
	if err != nil {
		return 0, err
	}
	if isEmpty {
		return 1, tx.Script(postgresStepSettings + "DROP INDEX IF EXISTS events_by_claim, events_by_object; " +
			"CREATE INDEX " + byClaim + "; CREATE INDEX " + byObject)
	}

	// This also ends the snapshot of the last query, which the build would otherwise wait for.
	if err := tx.Script(postgresStepSettings); err != nil {
		return 0, err
	}
	// A build that was cut short leaves an index that is not valid, so each index is dropped first.
	return 1, postgres.RunOutside(tx,
		"DROP INDEX CONCURRENTLY IF EXISTS events_by_claim",
		"CREATE INDEX CONCURRENTLY "+byClaim,
		"DROP INDEX CONCURRENTLY IF EXISTS events_by_object",
		"CREATE INDEX CONCURRENTLY "+byObject,
	)
}

// enterFormat2 also takes the accents out of the text by which orgs are searched, which SQL cannot do.
func enterFormat2(tx *db.Tx) (float64, error) {
	err := runScripts(tx,
		"00004_format2.sql", "00004_records.sql", "00004_labels.sql", "00004_shaping.sql", "00004_sources.sql",
		"00004_format2.postgres.sql", "00004_format2.sqlite.sql")
	if err != nil {
		return 0, err
	}

	return 1, foldSearchTexts(tx)
}

// foldSearchTexts brings the texts by which orgs are searched into the form that [hook.Fold] gives.
func foldSearchTexts(tx *db.Tx) error {
	var changes []db.Args
	err := tx.Query("SELECT id, search_text FROM orgs", nil, func(rows db.Rows) error {
		var id int64
		var text string
		if err := rows.Scan(&id, &text); err != nil {
			return err
		}
		if folded := hook.Fold(text); folded != text {
			changes = append(changes, db.Args{folded, id})
		}
		return nil
	})
	if err != nil {
		return err
	}
	return tx.QueryEach("UPDATE orgs SET search_text = $1 WHERE id = $2 RETURNING id", changes, db.Into(new(int64)))
}

// fillDeferredIndexes fills one batch of the tables that SQLite has in place of some indexes.
func fillDeferredIndexes(tx *db.Tx) (float64, error) {
	if tx.IsPostgres() {
		return 1, nil
	}
	if err := runScripts(tx, "00005_fill.sqlite.sql"); err != nil {
		return 0, err
	}
	// Retention deletes the oldest rows, so a table's numbers do not start at 0.
	return db.QueryValue[float64](tx, `
		SELECT COALESCE(MIN(1.0, (indexed_through - lowest + 1.0) / (highest - lowest + 1.0)), 1.0) AS done FROM (
			SELECT events_through AS indexed_through,
				(SELECT MIN(ref) FROM events) AS lowest, (SELECT MAX(ref) FROM events) AS highest FROM deferred_marks
			UNION ALL
			SELECT deliveries_through, (SELECT MIN(id) FROM deliveries), (SELECT MAX(id) FROM deliveries) FROM deferred_marks)
		ORDER BY done LIMIT 1`)
}
