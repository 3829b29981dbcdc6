package main

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"
)

// diskUse is the size of a database and of its write-ahead log.
type diskUse struct {
	dataKiB float64
	walKiB  float64
}

func (e *environment) sqlitePath() string {
	return filepath.Join(e.dataDir, "arauto.db")
}

func (e *environment) diskUse(ctx context.Context) (diskUse, error) {
	if e.postgres == nil {
		return sqliteDiskUse(ctx, e.sqlitePath())
	}

	const query = "SELECT pg_database_size(current_database()) / 1024.0, SUM(size) / 1024.0 FROM pg_ls_waldir()"
	var use diskUse
	if err := e.queryPostgres(ctx, query, &use.dataKiB, &use.walKiB); err != nil {
		return diskUse{}, fmt.Errorf("measure the database: %w", err)
	}
	return use, nil
}

func sqliteDiskUse(ctx context.Context, path string) (diskUse, error) {
	wal, err := os.Stat(path + "-wal")
	if err != nil {
		return diskUse{}, fmt.Errorf("measure the WAL: %w", err)
	}
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return diskUse{}, fmt.Errorf("open the database: %w", err)
	}
	defer func() { _ = db.Close() }()

	// The file's own size would leave out the pages that are still in the WAL.
	const query = "SELECT page_count * page_size / 1024.0 FROM pragma_page_count, pragma_page_size"
	var dataKiB float64
	if err := db.QueryRowContext(ctx, query).Scan(&dataKiB); err != nil {
		return diskUse{}, fmt.Errorf("measure the database: %w", err)
	}
	return diskUse{dataKiB: dataKiB, walKiB: float64(wal.Size()) / 1024}, nil
}

// queryPostgres reads one row of numbers from the environment's database.
func (e *environment) queryPostgres(ctx context.Context, query string, into ...any) error {
	conn, err := pgx.Connect(ctx, e.postgres.URL)
	if err != nil {
		return fmt.Errorf("connect to PostgreSQL: %w", err)
	}
	defer func() { _ = conn.Close(ctx) }()
	return conn.QueryRow(ctx, query).Scan(into...)
}

// rateAndDisk is like rate, and also returns how many KiB the database grew by for each delivery.
func (e *environment) rateAndDisk(ctx context.Context, l load) (rate, kiB float64, err error) {
	before, err := e.diskUse(ctx)
	if err != nil {
		return 0, 0, err
	}
	rate, err = e.rate(ctx, l)
	if err != nil {
		return 0, 0, err
	}
	after, err := e.diskUse(ctx)
	if err != nil {
		return 0, 0, err
	}
	deliveries := l.events * e.setup.webhooksPerOrg()
	return rate, (after.dataKiB - before.dataKiB) / float64(deliveries), nil
}
