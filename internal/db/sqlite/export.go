package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/arauto-webhooks/arauto/internal/db"
)

// Backup writes a database, as it stands at one moment, to a new file. Writers carry on meanwhile.
// The file is marked as a backup, so that a server that starts on it detects the restore.
func Backup(ctx context.Context, path, target string) error {
	if _, err := os.Lstat(target); err == nil {
		return fmt.Errorf("%s exists already", target)
	}
	// The copy gets its name only once it is whole and on disk.
	partial, err := os.CreateTemp(filepath.Dir(target), filepath.Base(target)+".partial-")
	if err != nil {
		return err
	}
	err = errors.Join(writeMarkedCopy(ctx, path, partial.Name()), partial.Sync(), partial.Close())
	if err != nil {
		return errors.Join(err, os.Remove(partial.Name()))
	}
	return os.Rename(partial.Name(), target)
}

func writeMarkedCopy(ctx context.Context, path, target string) error {
	// The time is read first, so that the copy lacks nothing that was committed before that time.
	backupAt := time.Now()
	if err := vacuumInto(ctx, path, target); err != nil {
		return err
	}

	copied, err := OpenFile(target)
	if err != nil {
		return err
	}
	// An older format lacks the table. A copy of an unused backup keeps the first backup's time.
	const mark = `CREATE TABLE IF NOT EXISTS restore_mark (backup_at BIGINT PRIMARY KEY);
		INSERT INTO restore_mark SELECT $1 WHERE NOT EXISTS (SELECT 1 FROM restore_mark)`
	if _, err := copied.ExecContext(ctx, mark, db.Micros(backupAt)); err != nil {
		return errors.Join(fmt.Errorf("mark the backup: %w", err), copied.Close())
	}
	return copied.Close()
}

func vacuumInto(ctx context.Context, path, target string) error {
	source, err := OpenFile(path)
	if err != nil {
		return err
	}
	_, err = source.ExecContext(ctx, "VACUUM INTO $1", target)
	return errors.Join(err, source.Close())
}

// TableReader reads a whole table, whatever its columns are.
type TableReader struct {
	rows    *sql.Rows
	columns []*sql.ColumnType
}

// ReadTable starts to read a table in a SQLite transaction. The caller closes the reader.
func ReadTable(tx *db.Tx, table string) (*TableReader, error) {
	conn := tx.Session().(*session).conn
	rows, err := conn.QueryContext(tx.Context(), "SELECT * FROM "+table) //nolint:rowserrcheck // Next checks it.
	if err != nil {
		return nil, err
	}
	columns, err := rows.ColumnTypes()
	if err != nil {
		return nil, errors.Join(err, rows.Close())
	}
	return &TableReader{rows: rows, columns: columns}, nil
}

// Columns returns the names of the columns.
func (r *TableReader) Columns() []string {
	names := make([]string, len(r.columns))
	for i, column := range r.columns {
		names[i] = column.Name()
	}
	return names
}

// Next returns the values of the next row, or nil after the last.
func (r *TableReader) Next() ([]any, error) {
	if !r.rows.Next() {
		return nil, r.rows.Err()
	}
	values := make([]any, len(r.columns))
	targets := make([]any, len(r.columns))
	for i := range values {
		targets[i] = &values[i]
	}
	if err := r.rows.Scan(targets...); err != nil {
		return nil, err
	}
	// SQLite stores a boolean as a number.
	for i, column := range r.columns {
		number, isNumber := values[i].(int64)
		if isNumber && column.DatabaseTypeName() == "BOOLEAN" {
			values[i] = number != 0
		}
	}
	return values, nil
}

// Close ends the read.
func (r *TableReader) Close() error { return r.rows.Close() }
