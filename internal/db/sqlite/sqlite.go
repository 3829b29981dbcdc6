// Package sqlite is the [db.Driver] for one SQLite file.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	modernc "modernc.org/sqlite"

	"github.com/arauto-webhooks/arauto/internal/db"
)

// readerCount has three connections for requests, up to three for sending, and two for upkeep.
const readerCount = 8

const busyTimeout = "busy_timeout(10000)"

var writerPragmas = []string{
	"journal_mode(WAL)",
	// NORMAL may lose acknowledged commits when the power fails.
	"synchronous(FULL)",
	"fullfsync(ON)",
	"cache_size(-16384)",
	// A long WAL lets a checkpoint write a busy page once for many commits.
	"wal_autocheckpoint(8192)",
	"journal_size_limit(67108864)",
	"temp_store(MEMORY)",
	// Erasure needs deleted data to be overwritten.
	"secure_delete(ON)",
}

// Database has one connection that writes and a few that read.
// It keeps each connection open, so that each statement is compiled once.
type Database struct {
	idleWriter   chan *session
	idleReaders  chan *session
	pools        []*sql.DB
	checkpointer *checkpointer
}

// Open opens a file, and creates it if it is missing.
func Open(ctx context.Context, path string) (*Database, error) {
	createPrivately(path)
	// This is as durable as fsync and a third quicker. A system without it keeps fsync.
	_, _ = modernc.Fdatasync(true)

	database := &Database{idleWriter: make(chan *session, 1), idleReaders: make(chan *session, readerCount)}
	if err := database.connect(ctx, path); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), database.Close())
	}
	return database, nil
}

// createPrivately creates a missing file, because SQLite would make it readable by all. The WAL gets the same mode.
// A file that exists is not opened, because closing it would drop this process's locks on it.
func createPrivately(path string) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		_ = file.Close()
	}
}

func (d *Database) connect(ctx context.Context, path string) error {
	writer, err := d.openPool(path, writerPragmas...)
	if err != nil {
		return err
	}
	// The first connection turns the WAL on, which must happen before a reader connects.
	if err := writer.PingContext(ctx); err != nil {
		return err
	}
	readers, err := d.openPool(path, "query_only(ON)", "cache_size(-512)")
	if err != nil {
		return err
	}
	checkpointing, err := d.openPool(path, "synchronous(FULL)", "fullfsync(ON)", "cache_size(-64)")
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	d.checkpointer = startCheckpointer(checkpointing, file, d.EmptyWAL)

	if err := d.fill(ctx, d.idleReaders, readers); err != nil {
		return err
	}
	return d.fill(ctx, d.idleWriter, writer)
}

func (d *Database) fill(ctx context.Context, idle chan *session, pool *sql.DB) error {
	for range cap(idle) {
		conn, err := pool.Conn(ctx)
		if err != nil {
			return err
		}
		idle <- &session{conn: conn, idle: idle, checkpointer: d.checkpointer, statements: map[string]*sql.Stmt{}}
	}
	return nil
}

func (d *Database) openPool(path string, pragmas ...string) (*sql.DB, error) {
	pool, err := OpenFile(path, pragmas...)
	if err != nil {
		return nil, err
	}
	d.pools = append(d.pools, pool)
	return pool, nil
}

// OpenFile opens a file through database/sql. It is safe to use while a server has the same file open.
func OpenFile(path string, pragmas ...string) (*sql.DB, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	query := url.Values{"_pragma": append(slices.Clip(pragmas), busyTimeout), "_txlock": {"immediate"}}
	address := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/"),
		RawQuery: query.Encode(),
	}
	return sql.Open("sqlite", address.String())
}

// Begin implements [db.Driver]. Every mode but reading uses the one writer.
func (d *Database) Begin(ctx context.Context, mode db.Mode) (db.Session, error) {
	idle := d.idleWriter
	begin := "BEGIN IMMEDIATE"
	if mode == db.Read {
		idle = d.idleReaders
		begin = "BEGIN"
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case session := <-idle:
		session.transactions++
		if err := session.exec(begin); err != nil {
			return nil, errors.Join(err, session.End(false))
		}
		return session, nil
	}
}

// EmptyWAL moves the whole WAL into the database and truncates the WAL. It blocks writes, so it waits only briefly
// for readers. It reports false if a reader prevented the truncation.
func (d *Database) EmptyWAL(ctx context.Context) (bool, error) {
	var writer *session
	select {
	case <-ctx.Done():
		return false, ctx.Err()
	case writer = <-d.idleWriter:
	}
	defer func() { d.idleWriter <- writer }()

	// These statements are not prepared and kept, because some pragmas act when they are compiled.
	ctx = context.WithoutCancel(ctx)
	if _, err := writer.conn.ExecContext(ctx, "PRAGMA busy_timeout(200)"); err != nil {
		return false, err
	}
	isBusy := true
	err := writer.conn.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&isBusy, new(int), new(int))
	_, restoreErr := writer.conn.ExecContext(ctx, "PRAGMA "+busyTimeout)
	return !isBusy, errors.Join(err, restoreErr)
}

// Close closes the writer last, because the last connection to close moves the WAL into the database.
func (d *Database) Close() error {
	if d.checkpointer != nil {
		d.checkpointer.stop()
	}
	var errs []error
	for _, idle := range []chan *session{d.idleReaders, d.idleWriter} {
		for len(idle) > 0 {
			errs = append(errs, (<-idle).close())
		}
	}
	for _, pool := range slices.Backward(d.pools) {
		errs = append(errs, pool.Close())
	}
	if d.checkpointer != nil {
		errs = append(errs, d.checkpointer.file.Close())
	}
	return errors.Join(errs...)
}
