package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"

	"github.com/arauto-webhooks/arauto/internal/testbed/release"
)

// copyEvents makes 99 copies of each event in format 1, with its delivery and its attempt.
// Copying is much faster than publishing. The %d is the offset between the ids of consecutive copies.
const copyEvents = `
	CREATE TABLE copies AS
		WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 99)
		SELECT n, CAST(n AS BIGINT) * %d AS shift FROM numbers;
	INSERT INTO events
		SELECT ref + shift, org_id, n || id, type, object_type, object_id, api_version, created_at,
			accepted_at - (100 - n) * CAST(1000000000 AS BIGINT), traceparent, erased, data
		FROM copies CROSS JOIN events;
	INSERT INTO deliveries
		SELECT webhook_ref, id + shift, org_id, event_ref + shift, sequence, status, attempts, step,
			next_attempt_at, redeliveries, changed_at, exhausted_at, object_lane, leads_lane
		FROM copies CROSS JOIN deliveries;
	INSERT INTO attempts
		SELECT delivery_id + shift, number, org_id, manual, started_at, duration_ns, status_code, error, response_body
		FROM copies CROSS JOIN attempts;
	DROP TABLE copies;`

func (b *benchmark) upgrade(ctx context.Context) ([]measurement, error) {
	old, err := release.Build(ctx, release.Format1, b.workDir)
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
	if _, err := db.ExecContext(ctx, fmt.Sprintf(copyEvents, idsInUse)+skipIDs); err != nil {
		return fmt.Errorf("copy the events: %w", err)
	}
	return nil
}

// timeBackgroundMigration publishes single events until the migration's background steps are done.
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

		if err := db.QueryRowContext(ctx, "SELECT step < 6 FROM arauto_format").Scan(&isMigrating); err != nil {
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
