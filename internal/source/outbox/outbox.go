// Package outbox turns the rows that an application commits to a table of its own
// into events, one for each row.
//
// It keeps no cursor, which a transaction that commits late would slip behind: it
// reads whatever rows are there, publishes them, and deletes them. A crash between
// the last two steps repeats the publish, which the row's event id makes a no-op.
package outbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/arauto-webhooks/arauto/internal/source"
	"github.com/arauto-webhooks/arauto/internal/telemetry"
)

const (
	idlePause   = 50 * time.Millisecond
	pageTimeout = 20 * time.Second
)

// Drainer empties one outbox. Every node may run one; a lock lets one work at a time, which keeps the order.
type Drainer struct {
	Config    *pgx.ConnConfig
	Table     Table
	Publisher *source.Publisher
	Metrics   *telemetry.Metrics

	conn *pgx.Conn
	// evictAt is when next to look for a node that has frozen while holding the lock.
	evictAt time.Time
	// lookPastAt is when a round may next read past the orgs that fill its first page.
	lookPastAt time.Time
}

// Close implements [source.Source].
func (d *Drainer) Close() {
	if d.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = d.conn.Close(ctx)
		d.conn = nil
	}
}

// Probe implements [source.Source].
func (d *Drainer) Probe(ctx context.Context) error {
	if err := d.connect(ctx); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, d.conn, func(tx pgx.Tx) error {
		table, err := d.inspect(ctx, tx)
		if err != nil {
			return err
		}
		if table.mayHideRows {
			return errRowSecurity
		}
		// These touch no row, but need every column and privilege that draining does.
		if _, err := tx.Exec(ctx, d.pageQuery(table), 0, maxRowBytes, pageBytes, []string{}); err != nil {
			return err
		}
		return d.settle(ctx, tx, nil)
	})
}

// Drain implements [source.Source]. It takes one round of rows.
func (d *Drainer) Drain(ctx context.Context) (source.Tally, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	if d.conn == nil {
		if err := d.connect(ctx); err != nil {
			d.Close()
			return source.Tally{}, err
		}
	}
	tally := source.Tally{Pause: idlePause}
	var settled []*row
	var hasLock bool
	// The timeout takes the lock from a node that has frozen.
	// A table that was empty when it was last analysed must still be read through its index.
	begin := pgx.TxOptions{BeginQuery: `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '15s';
		SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off`}
	err := pgx.BeginTxFunc(ctx, d.conn, begin, func(tx pgx.Tx) (err error) {
		hasLock, err = d.lock(ctx, tx)
		if err != nil {
			return err
		}
		// A node without the lock looks too, so that every node reports a fault.
		table, err := d.inspect(ctx, tx)
		if err != nil {
			return err
		}
		if table.mayHideRows {
			tally.Fault = errRowSecurity
		}
		if hasLock {
			settled, err = d.publishRound(ctx, tx, table)
		}
		return err
	})
	if err != nil {
		d.Close()
		return tally, fmt.Errorf("%w (arauto outbox schema prints its table)", err)
	}
	for _, row := range settled {
		tally.Pause = 0
		if row.message.Refusal == nil {
			tally.Published++
			continue
		}
		tally.Rejected++
		tally.Reason = fmt.Sprintf("position %d: %v", row.Position, row.message.Refusal)
	}
	if hasLock {
		d.Metrics.OutboxDrained(tally.Published, tally.Rejected)
	}
	return tally, nil
}

// publishRound publishes the oldest rows, and returns those that it has deleted or set aside.
func (d *Drainer) publishRound(ctx context.Context, tx pgx.Tx, table *tableState) ([]*row, error) {
	round := d.Publisher.NewRound()
	rows, err := d.read(ctx, tx, table, round)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	if err := round.Publish(ctx); err != nil {
		return nil, err
	}
	rows = slices.DeleteFunc(rows, func(r *row) bool { return !r.message.IsSettled })
	return rows, d.settle(ctx, tx, rows)
}

func (d *Drainer) connect(ctx context.Context) (err error) {
	if d.conn, err = pgx.ConnectConfig(ctx, d.Config); err == nil && d.conn.PgConn().ParameterStatus("server_encoding") == "SQL_ASCII" {
		// Such a database stores any bytes. Asked for UTF-8, it would fail a whole page over one bad row.
		_, err = d.conn.Exec(ctx, "SET client_encoding = 'SQL_ASCII'")
	}
	return err
}

func (d *Drainer) lock(ctx context.Context, tx pgx.Tx) (ours bool, err error) {
	const lockClass = 0x61726175 // "arau"
	err = tx.QueryRow(ctx, "SELECT pg_try_advisory_xact_lock($1, $2::text::regclass::oid::int)", lockClass, d.Table.quoted()).Scan(&ours)
	if ours || err != nil || time.Now().Before(d.evictAt) {
		return ours, err
	}
	// A node that froze while a page was being sent to it is not idle, so no timeout ends its session.
	d.evictAt = time.Now().Add(5 * time.Second)
	_, err = tx.Exec(ctx, `
		SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE locktype = 'advisory' AND granted AND classid = $1::int::oid AND objid = $2::text::regclass::oid AND objsubid = 2
			AND datname = current_database() AND usename = current_user AND xact_start < now() - $3::interval`, lockClass, d.Table.quoted(), pageTimeout)
	return false, err
}
