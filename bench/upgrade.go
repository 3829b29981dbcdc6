package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/arauto-webhooks/arauto/internal/testbed/release"
)

// multiply copies each event, with its delivery and its attempt, which is far quicker than publishing as many.
const multiply = `
	CREATE TABLE copies AS WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 99) SELECT n, CAST(n AS BIGINT) * %d AS shift FROM numbers;
	INSERT INTO events SELECT ref + shift, org_id, n || id, type, object_type, object_id, api_version, created_at,
		accepted_at - (100 - n) * CAST(1000000000 AS BIGINT), traceparent, erased, data FROM copies CROSS JOIN events;
	INSERT INTO deliveries SELECT webhook_ref, id + shift, org_id, event_ref + shift, sequence, status, attempts, step,
		next_attempt_at, redeliveries, changed_at, exhausted_at, object_lane, leads_lane FROM copies CROSS JOIN deliveries;
	INSERT INTO attempts SELECT delivery_id + shift, number, org_id, manual, started_at, duration_ns, status_code, error, response_body FROM copies CROSS JOIN attempts;
	DROP TABLE copies;`

func (l *lab) upgrade(ctx context.Context) ([]figure, error) {
	old, err := release.Build(ctx, release.Format1, l.workDir)
	if err != nil {
		return nil, err
	}
	seed := load{events: l.scaled(20_000), orgs: 100, keyed: true}
	return measure(ctx, l, setup{orgs: seed.orgs, binary: old}, func(r *rig) ([]figure, error) {
		if _, err := r.rate(ctx, seed); err != nil {
			return nil, err
		}
		if err := r.stop(); err != nil {
			return nil, err
		}
		driver, address, skipIDs := "sqlite", r.sqlitePath(), "UPDATE ids SET last_id = 1000000000"
		if r.postgres != nil {
			driver, address, skipIDs = "pgx", r.postgres.URL, "SELECT setval('ids', 1000000000)"
		}
		db, err := sql.Open(driver, address)
		if err != nil {
			return nil, err
		}
		defer func() { _ = db.Close() }()
		log.Print("copying the events")
		if _, err := db.ExecContext(ctx, fmt.Sprintf(multiply, 2*seed.events+1000)+skipIDs); err != nil {
			return nil, err
		}

		command, err := l.prepare(ctx, setup{}, r)
		if err != nil {
			return nil, err
		}
		upgraded, err := start(command)
		if err != nil {
			return nil, err
		}
		r.process = upgraded
		began, longest := time.Now(), time.Duration(0)
		for isLeft := true; isLeft; time.Sleep(10 * time.Millisecond) {
			postedAt := time.Now()
			postErr := r.post(ctx, &seed, 0, 1)
			longest = max(longest, time.Since(postedAt))
			if err := errors.Join(postErr, db.QueryRowContext(ctx, "SELECT step < 6 FROM arauto_format").Scan(&isLeft)); err != nil {
				return nil, err
			}
		}
		return []figure{
			{Name: "s until it serves", Value: r.startedIn.Seconds()},
			{Name: "s in the background", Value: time.Since(began).Seconds()},
			{Name: "s for the slowest publish meanwhile", Value: longest.Seconds()},
		}, nil
	})
}
