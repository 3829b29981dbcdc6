package main

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"log"
	"strings"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"

	"github.com/arauto-webhooks/arauto/internal/testbed/release"
)

// createCopies numbers the 99 copies that are made of each event. Copying is much faster than publishing.
// The %d is the offset between the ids of consecutive copies.
const createCopies = `
	CREATE TABLE copies AS
		WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 99)
		SELECT n, CAST(n AS BIGINT) * %d AS shift FROM numbers`

// copiedTables has, for each table that is copied, the SQL for the columns that must differ in a copy.
var copiedTables = []struct {
	name    string
	changed map[string]string
}{
	{"events", map[string]string{
		"ref":         "ref + shift",
		"id":          "n || id",
		"accepted_at": "accepted_at - (100 - n) * CAST(1000000000 AS BIGINT)",
	}},
	{"deliveries", map[string]string{"id": "id + shift", "event_ref": "event_ref + shift"}},
	{"attempts", map[string]string{"delivery_id": "delivery_id + shift"}},
}

func (b *benchmark) upgrade(ctx context.Context) ([]measurement, error) {
	return b.upgradeFrom(ctx, release.Format2)
}

func (b *benchmark) upgradeOldest(ctx context.Context) ([]measurement, error) {
	return b.upgradeFrom(ctx, release.Format1)
}

func (b *benchmark) upgradeFrom(ctx context.Context, commit string) ([]measurement, error) {
	old, err := release.Build(ctx, commit, b.workDir)
	if err != nil {
		return nil, err
	}
	seed := load{events: b.scaled(20_000), orgs: 100, keyed: true}

	return measure(ctx, b, setup{orgs: seed.orgs, binary: old}, func(e *environment) ([]measurement, error) {
		if _, err := e.rate(ctx, seed); err != nil {
			return nil, err
		}
		oldServer := e.process
		e.process = nil
		if err := oldServer.stop(); err != nil {
			return nil, fmt.Errorf("stop the old server: %w", err)
		}

		db, err := e.openDatabase()
		if err != nil {
			return nil, fmt.Errorf("open the database: %w", err)
		}
		defer func() { _ = db.Close() }()
		if err := e.multiplyEvents(ctx, db, seed.events); err != nil {
			return nil, err
		}

		e.process, err = b.startSender(ctx, setup{}, e)
		if err != nil {
			return nil, err
		}
		return e.timeBackgroundMigration(ctx, db, &seed)
	})
}

func (e *environment) openDatabase() (*sql.DB, error) {
	if e.postgres != nil {
		return sql.Open("pgx", e.postgres.URL)
	}
	return sql.Open("sqlite", e.sqlitePath())
}

func (e *environment) multiplyEvents(ctx context.Context, db *sql.DB, events int) error {
	// New ids must start above those of the copies.
	skipIDs := "UPDATE ids SET last_id = 1000000000"
	if e.postgres != nil {
		skipIDs = "SELECT setval('ids', 1000000000)"
	}
	idsInUse := 2*events + 1000

	log.Print("copying the events")
	statements := []string{fmt.Sprintf(createCopies, idsInUse)}
	for _, table := range copiedTables {
		statement, err := copyStatement(ctx, db, table.name, table.changed)
		if err != nil {
			return fmt.Errorf("read the columns of %s: %w", table.name, err)
		}
		statements = append(statements, statement)
	}
	statements = append(statements, "DROP TABLE copies", skipIDs)
	if _, err := db.ExecContext(ctx, strings.Join(statements, ";")); err != nil {
		return fmt.Errorf("copy the events: %w", err)
	}
	return nil
}

// copyStatement returns SQL that copies a table's rows. It reads the columns, because they depend on the format.
func copyStatement(ctx context.Context, db *sql.DB, table string, changed map[string]string) (string, error) {
	rows, err := db.QueryContext(ctx, "SELECT * FROM "+table+" LIMIT 0")
	if err != nil {
		return "", err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return "", err
	}

	for i, column := range columns {
		columns[i] = cmp.Or(changed[column], column)
	}
	return fmt.Sprintf("INSERT INTO %s SELECT %s FROM copies CROSS JOIN %[1]s", table, strings.Join(columns, ", ")), rows.Err()
}

// timeBackgroundMigration publishes single events until the old rows are encrypted, which is the last background step.
func (e *environment) timeBackgroundMigration(ctx context.Context, db *sql.DB, l *load) ([]measurement, error) {
	began := time.Now()
	var slowest time.Duration
	isMigrating := true
	for isMigrating {
		postedAt := time.Now()
		if err := e.post(ctx, l, 0, 1); err != nil {
			return nil, err
		}
		slowest = max(slowest, time.Since(postedAt))

		if err := db.QueryRowContext(ctx, "SELECT encryption_stage > 0 FROM installation").Scan(&isMigrating); err != nil {
			return nil, fmt.Errorf("read the migration's progress: %w", err)
		}
		time.Sleep(10 * time.Millisecond)
	}

	return []measurement{
		{Name: "s until it serves", Value: e.startedIn.Seconds()},
		{Name: "s in the background", Value: time.Since(began).Seconds()},
		{Name: "s for the slowest publish meanwhile", Value: slowest.Seconds()},
	}, nil
}
