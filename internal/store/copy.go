package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/db/postgres"
	"github.com/arauto-webhooks/arauto/internal/db/sqlite"
)

// CopyProgress reports the progress of copying one table. In the last report for a table, Copied equals Total.
type CopyProgress struct {
	Table         string
	Copied, Total int64
}

// CopyTo copies a SQLite installation, whole or not at all, into an unused PostgreSQL one.
// Every number is kept, so sequences and cursors carry on.
func (s *Store) CopyTo(ctx context.Context, target *Store, report func(CopyProgress)) error {
	return s.Read(ctx, func(from *Tx) error {
		return target.Write(ctx, func(to *Tx) error {
			if err := checkUnused(to); err != nil {
				return err
			}
			return copyAll(from.sql, to.sql, report)
		})
	})
}

func checkUnused(tx *Tx) error {
	if err := postgres.CheckNoNodes(tx.sql); err != nil {
		return err
	}
	isUsed, err := tx.Installation().HasMasterKey()
	if err != nil {
		return err
	}
	if isUsed {
		return errors.New("the target holds an installation already; give an empty database")
	}
	return nil
}

func copyAll(from, to *db.Tx, report func(CopyProgress)) error {
	// The target is idle while a large table is counted.
	if err := to.Script("SET LOCAL idle_in_transaction_session_timeout = 0"); err != nil {
		return err
	}
	// Read the table names from the database, so that a new table cannot be forgotten. The excluded tables are
	// specific to one database.
	tables, err := db.QueryList[string](from, `
		SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name NOT LIKE 'deferred%'
			AND name NOT IN ('arauto_format', 'goose_db_version', 'ids', 'nodes', 'leases') ORDER BY name`)
	if err != nil {
		return err
	}
	for _, table := range tables {
		if err := copyTable(from, to, table, report); err != nil {
			return fmt.Errorf("copy %s: %w", table, err)
		}
	}

	lastID, err := db.QueryValue[int64](from, "SELECT last_id FROM ids")
	if err != nil {
		return err
	}
	return to.Exec("SELECT setval('ids', $1, false)", lastID+1)
}

func copyTable(from, to *db.Tx, table string, report func(CopyProgress)) error {
	total, err := db.QueryValue[int64](from, "SELECT COUNT(*) FROM "+table)
	if err != nil {
		return err
	}
	// The schema starts some tables with a row.
	if err := to.Exec("DELETE FROM " + table); err != nil {
		return err
	}
	source, err := sqlite.ReadTable(from, table)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()

	progress := CopyProgress{Table: table, Total: total}
	arrived, err := postgres.LoadTable(to, table, source.Columns(), func() ([]any, error) {
		progress.Copied++
		if progress.Copied < total {
			report(progress)
		}
		return source.Next()
	})
	if err != nil {
		return err
	}
	if arrived != total {
		return fmt.Errorf("it has %d rows, and %d arrived", total, arrived)
	}
	report(CopyProgress{Table: table, Copied: total, Total: total})
	return nil
}
