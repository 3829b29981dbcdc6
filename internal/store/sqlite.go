package store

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

	"modernc.org/sqlite"
)

// The readers are three for requests, up to three for sending, and two for upkeep.
const sqliteReaders, busyTimeout = 8, "busy_timeout(10000)"

// sqliteDatabase has one connection that writes and a few that read. Each is held
// for good, so that its statements are compiled once.
type sqliteDatabase struct {
	idle         [2]chan *sqliteSession // by txMode
	dbs          []*sql.DB
	checkpointer *checkpointer
}

func openSQLite(ctx context.Context, path string) (_ *sqliteDatabase, err error) {
	// SQLite gives its WAL the database's mode, but would make the database readable by all.
	// An existing file is left unopened: closing it would drop this process's locks on it.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600); err == nil {
		_ = file.Close()
	}
	database := &sqliteDatabase{idle: [2]chan *sqliteSession{
		reading: make(chan *sqliteSession, sqliteReaders),
		writing: make(chan *sqliteSession, 1),
	}}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("open %s: %w", path, err), database.close())
		}
	}()

	// As durable as fsync and a third quicker. Systems without it keep fsync.
	_, _ = sqlite.Fdatasync(true)
	// FULL because NORMAL may lose acknowledged commits when the power fails. A long
	// WAL lets a checkpoint write a hot page once for many commits. What is deleted is overwritten, for erasure.
	writer, err := database.open(path, "journal_mode(WAL)", "synchronous(FULL)", "fullfsync(ON)", "cache_size(-16384)",
		"wal_autocheckpoint(8192)", "journal_size_limit(67108864)", "temp_store(MEMORY)", "secure_delete(ON)")
	if err != nil {
		return nil, err
	}
	if err := writer.PingContext(ctx); err != nil { // which turns the WAL on before a reader looks
		return nil, err
	}
	reader, err := database.open(path, "query_only(ON)", "cache_size(-512)")
	if err != nil {
		return nil, err
	}
	beside, err := database.open(path, "synchronous(FULL)", "fullfsync(ON)", "cache_size(-64)")
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	database.checkpointer = startCheckpointer(beside, file, database.emptyWAL)
	for mode, db := range []*sql.DB{reading: reader, writing: writer} {
		for idle := database.idle[mode]; len(idle) < cap(idle); {
			conn, err := db.Conn(ctx)
			if err != nil {
				return nil, err
			}
			idle <- &sqliteSession{conn: conn, home: idle, checkpointer: database.checkpointer, statements: map[string]*sql.Stmt{}}
		}
	}
	return database, nil
}

func (d *sqliteDatabase) open(path string, pragmas ...string) (*sql.DB, error) {
	db, err := openSQLiteFile(path, pragmas...)
	if err == nil {
		d.dbs = append(d.dbs, db)
	}
	return db, err
}

func openSQLiteFile(path string, pragmas ...string) (*sql.DB, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	query := url.Values{"_pragma": append(pragmas, busyTimeout), "_txlock": {"immediate"}}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/"), RawQuery: query.Encode()}
	return sql.Open("sqlite", address.String())
}

func (d *sqliteDatabase) begin(ctx context.Context, mode txMode) (session, error) {
	mode = min(mode, writing)
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case session := <-d.idle[mode]:
		session.transactions++
		if err := session.exec([]string{reading: "BEGIN", writing: "BEGIN IMMEDIATE"}[mode]); err != nil {
			return nil, errors.Join(err, session.end(false))
		}
		return session, nil
	}
}

// emptyWAL waits only briefly for readers, since writes wait behind it.
func (d *sqliteDatabase) emptyWAL(ctx context.Context) (emptied bool, err error) {
	select {
	case <-ctx.Done():
		return false, ctx.Err()
	case session := <-d.idle[writing]:
		defer func() { session.home <- session }()
		busy := true
		// These are not prepared, because some pragmas act when they are compiled.
		if _, err = session.conn.ExecContext(ctx, "PRAGMA busy_timeout(200)"); err == nil {
			err = session.conn.QueryRowContext(context.WithoutCancel(ctx), "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, new(int), new(int))
		}
		_, restoreErr := session.conn.ExecContext(context.WithoutCancel(ctx), "PRAGMA "+busyTimeout)
		return !busy, errors.Join(err, restoreErr)
	}
}

// close takes the writer last, since the last connection to close folds the WAL into the database.
func (d *sqliteDatabase) close() (err error) {
	if d.checkpointer != nil {
		d.checkpointer.stop()
		defer func() { err = errors.Join(err, d.checkpointer.file.Close()) }()
	}
	for _, idle := range d.idle {
		for len(idle) > 0 {
			session := <-idle
			for _, statement := range session.statements {
				err = errors.Join(err, statement.Close())
			}
			err = errors.Join(err, session.conn.Close())
		}
	}
	for _, v := range slices.Backward(d.dbs) {
		err = errors.Join(err, v.Close())
	}
	return err
}
