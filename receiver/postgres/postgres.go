// Package postgres keeps a [receiver.Inbox] in PostgreSQL, in the tables
// arauto_inbox and arauto_inbox_feed. Several processes may share it: all take
// deliveries, and one at a time handles events.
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

type inbox struct{ sqlinbox.Tables }

// Open opens the inbox in the database at a URL, and makes its tables if they are missing.
func Open(ctx context.Context, url string) (receiver.Inbox, error) {
	config, err := pgurl.Parse(url)
	if err != nil {
		return nil, fmt.Errorf("the inbox's URL: %w", err)
	}
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	// Sent together these are one transaction, whose lock has processes that start together take turns.
	schema := "SELECT pg_advisory_xact_lock(hashtext('arauto inbox schema'));" + sqlinbox.Schema("BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "BYTEA")
	var made bool
	// Even a CREATE INDEX that finds its index locks the table, and could deadlock with a running process.
	if err = db.QueryRowContext(ctx, "SELECT to_regclass('arauto_inbox_feed') IS NOT NULL").Scan(&made); err == nil && !made {
		_, err = db.ExecContext(ctx, schema)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the inbox: %w", err), db.Close())
	}
	return inbox{sqlinbox.Tables{DB: db}}, nil
}

// Work holds a transaction's lock, which a crash frees at once.
func (i inbox) Work(ctx context.Context, work func() error) error {
	// The lock must outlast ctx, for as long as the handler takes to return.
	turn, err := i.DB.BeginTx(context.WithoutCancel(ctx), &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer func() { _ = turn.Rollback() }()
	var ours bool
	err = turn.QueryRowContext(ctx, `
		SELECT pg_try_advisory_xact_lock(hashtext('arauto inbox'), 'arauto_inbox'::regclass::oid::int)
		FROM set_config('idle_in_transaction_session_timeout', '0', true)`).Scan(&ours)
	if !ours || err != nil {
		return err
	}
	return work()
}
