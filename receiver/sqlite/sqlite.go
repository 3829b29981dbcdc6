// Package sqlite keeps a [receiver.Inbox] in a SQLite file. It needs no cgo.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	_ "modernc.org/sqlite" // registers the driver

	"github.com/arauto-webhooks/arauto/receiver"
	"github.com/arauto-webhooks/arauto/receiver/internal/sqlinbox"
)

type inbox struct {
	sqlinbox.Tables
	// turn is among this process's goroutines, and worker among processes.
	turn   sync.Mutex
	worker *flock.Flock
}

// Open opens the inbox in a file, which is made, readable by its owner only, if it is missing.
func Open(ctx context.Context, path string) (receiver.Inbox, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if file, err := os.OpenFile(absolute, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600); err == nil {
		_ = file.Close()
	}
	settings := url.Values{"_txlock": {"immediate"}, "_pragma": {"busy_timeout(4000)", "journal_mode(WAL)", "synchronous(FULL)", "fullfsync(ON)"}}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/"), RawQuery: settings.Encode()}
	db, err := sql.Open("sqlite", address.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // writers then queue here, and do not poll for SQLite's lock
	if _, err := db.ExecContext(ctx, sqlinbox.Schema("INTEGER PRIMARY KEY AUTOINCREMENT", "BLOB")); err != nil {
		return nil, errors.Join(fmt.Errorf("open the inbox %s: %w", path, err), db.Close())
	}
	return &inbox{Tables: sqlinbox.Tables{DB: db}, worker: flock.New(absolute + "-worker")}, nil
}

func (i *inbox) Work(_ context.Context, work func() error) error {
	i.turn.Lock()
	defer i.turn.Unlock()
	if ours, err := i.worker.TryLock(); !ours || err != nil {
		return err
	}
	return errors.Join(work(), i.worker.Unlock())
}
