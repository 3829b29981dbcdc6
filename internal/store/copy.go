package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// CopyProgress says how far the copy of a table has come. The last has Copied equal to Total.
type CopyProgress struct {
	Table         string
	Copied, Total int64
}

// CopyTo copies a SQLite installation, whole or not at all, into an unused
// PostgreSQL one. Every number is kept, so sequences and cursors carry on.
func (s *Store) CopyTo(ctx context.Context, target *Store, report func(CopyProgress)) error {
	return s.View(ctx, func(from *Tx) error {
		return target.transact(ctx, writing, func(to *Tx) error {
			if err := to.checkUnused(); err != nil {
				return err
			}
			// The tables are asked for, so that a later one cannot be forgotten. Those left out are each database's own.
			var tables []string
			err := from.query(`SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name NOT LIKE 'deferred%'
				AND name NOT IN ('arauto_format', 'goose_db_version', 'ids', 'nodes', 'leases') ORDER BY name`, nil, onto(&tables))
			for i := 0; err == nil && i < len(tables); i++ {
				err = copyTable(from, to, tables[i], report)
			}
			if err != nil {
				return err
			}
			var lastID int64
			if err := from.query("SELECT last_id FROM ids", nil, into(&lastID)); err != nil {
				return err
			}
			return to.exec("SELECT setval('ids', $1, false)", lastID+1)
		})
	})
}

func (tx *Tx) checkUnused() error {
	if err := tx.checkNoNodes(); err != nil {
		return err
	}
	var used bool
	if err := tx.query("SELECT master_key_check IS NOT NULL FROM installation", nil, into(&used)); err != nil {
		return err
	}
	if used {
		return errors.New("the target holds an installation already; give an empty database")
	}
	// Counting a large source takes a while.
	return tx.script("SET LOCAL idle_in_transaction_session_timeout = 0")
}

func copyTable(from, to *Tx, table string, report func(CopyProgress)) error {
	progress := CopyProgress{Table: table}
	if err := from.query("SELECT COUNT(*) FROM "+table, nil, into(&progress.Total)); err != nil {
		return err
	}
	if err := to.exec("DELETE FROM " + table); err != nil { // the rows that the schema starts with
		return err
	}
	rows, err := from.session.(*sqliteSession).conn.QueryContext(from.ctx, "SELECT * FROM "+table)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name()
	}
	source := pgx.CopyFromFunc(func() ([]any, error) {
		if !rows.Next() {
			return nil, rows.Err()
		}
		if progress.Copied++; progress.Copied < progress.Total {
			report(progress)
		}
		return scanForCopy(rows, columns)
	})
	target := to.session.(*postgresSession)
	err = target.flush()
	if err == nil { // on the bare connection, since these may outlast a statement's timeout
		_, err = target.conn.CopyFrom(to.ctx, pgx.Identifier{table}, names, source)
	}
	if err == nil {
		err = target.conn.QueryRow(to.ctx, "SELECT COUNT(*) FROM "+table).Scan(&progress.Copied)
	}
	if err == nil {
		_, err = target.conn.Exec(to.ctx, "ANALYZE "+table)
	}
	if err != nil {
		return fmt.Errorf("copy %s: %w", table, err)
	}
	if progress.Copied != progress.Total {
		return fmt.Errorf("copy %s: it has %d rows, and %d arrived", table, progress.Total, progress.Copied)
	}
	report(progress)
	return nil
}

func scanForCopy(rows *sql.Rows, columns []*sql.ColumnType) ([]any, error) {
	values, targets := make([]any, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	err := rows.Scan(targets...)
	for i, column := range columns {
		if number, isNumber := values[i].(int64); isNumber && column.DatabaseTypeName() == "BOOLEAN" {
			values[i] = number != 0
		}
	}
	return values, err
}
