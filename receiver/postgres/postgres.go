// Package postgres keeps a [receiver.Inbox] in PostgreSQL, in the tables arauto_inbox and arauto_inbox_feed.
// Several processes may share the inbox. All of them accept deliveries, and one at a time handles events.
package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/arauto-webhooks/arauto/internal/db/pgurl"
	"github.com/arauto-webhooks/arauto/receiver"
	"github.com/arauto-webhooks/arauto/receiver/internal/sqlinbox"
)

const maxConnections = 8

type inbox struct{ sqlinbox.Tables }

// Open opens the inbox in the database at a URL, and creates its tables if they are missing.
func Open(ctx context.Context, url string) (receiver.Inbox, error) {
	config, err := pgurl.Parse(url)
	if err != nil {
		return nil, fmt.Errorf("the inbox's URL: %w", err)
	}
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)

	if err := createTables(ctx, db); err != nil {
		return nil, errors.Join(fmt.Errorf("open the inbox: %w", err), db.Close())
	}
	return inbox{sqlinbox.Tables{DB: db}}, nil
}

func createTables(ctx context.Context, db *sql.DB) error {
	// CREATE INDEX locks the table even if the index exists, and could deadlock with a running process.
	// So the statements run only if the tables are missing.
	var exist bool
	err := db.QueryRowContext(ctx, "SELECT to_regclass('arauto_inbox_feed') IS NOT NULL").Scan(&exist)
	if err != nil {
		return err
	}
	if exist {
		return nil
	}

	// Statements that are sent together form one transaction. Its lock makes processes that start together take turns.
	const lock = "SELECT pg_advisory_xact_lock(hashtext('arauto inbox schema'));"
	_, err = db.ExecContext(ctx, lock+sqlinbox.Schema("BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "BYTEA"))
	return err
}

// Work implements [receiver.Inbox]. It uses a transaction's advisory lock, which a crash frees at once.
func (i inbox) Work(ctx context.Context, work func() error) error {
	// The lock must outlast ctx, for as long as the handler takes to return.
	tx, err := i.DB.BeginTx(context.WithoutCancel(ctx), &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return fmt.Errorf("lock the inbox: %w", err)
	}
	defer func() { _ = tx.Rollback() }()

	// The transaction is idle while the handler runs, so the server's timeout for that is turned off.
	var locked bool
	err = tx.QueryRowContext(ctx, `
		SELECT pg_try_advisory_xact_lock(hashtext('arauto inbox'), 'arauto_inbox'::regclass::oid::int)
		FROM set_config('idle_in_transaction_session_timeout', '0', true)`).Scan(&locked)
	if err != nil {
		return fmt.Errorf("lock the inbox: %w", err)
	}
	if !locked {
		return nil
	}
	return work()
}
