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
	_ "modernc.org/sqlite" // This import registers the driver.

	"github.com/arauto-webhooks/arauto/receiver"
	"github.com/arauto-webhooks/arauto/receiver/internal/sqlinbox"
)

type inbox struct {
	sqlinbox.Tables
	// workMutex excludes this process's other goroutines from Work, and workLock excludes other processes.
	workMutex sync.Mutex
	workLock  *flock.Flock
}

// Open opens the inbox in a file. If the file is missing, Open creates it so that only its owner can read it.
func Open(ctx context.Context, path string) (receiver.Inbox, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("open the inbox %s: %w", path, err)
	}
	createPrivately(absolute)

	db, err := sql.Open("sqlite", dataSourceName(absolute))
	if err != nil {
		return nil, fmt.Errorf("open the inbox %s: %w", path, err)
	}
	db.SetMaxOpenConns(1) // Writers then wait in the pool, instead of polling for SQLite's lock.

	if _, err := db.ExecContext(ctx, sqlinbox.Schema("INTEGER PRIMARY KEY AUTOINCREMENT", "BLOB")); err != nil {
		return nil, errors.Join(fmt.Errorf("open the inbox %s: %w", path, err), db.Close())
	}
	return &inbox{Tables: sqlinbox.Tables{DB: db}, workLock: flock.New(absolute + "-worker")}, nil
}

// createPrivately creates an empty file if there is none, because SQLite would create one that everyone can read.
// It ignores errors: either the file exists, or opening the database fails next.
func createPrivately(path string) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return
	}
	_ = file.Close()
}

func dataSourceName(absolutePath string) string {
	settings := url.Values{
		"_txlock": {"immediate"},
		"_pragma": {"busy_timeout(4000)", "journal_mode(WAL)", "synchronous(FULL)", "fullfsync(ON)"},
	}
	address := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(absolutePath), "/"), // A Windows path has no leading slash.
		RawQuery: settings.Encode(),
	}
	return address.String()
}

// Work implements [receiver.Inbox].
func (i *inbox) Work(_ context.Context, work func() error) error {
	i.workMutex.Lock()
	defer i.workMutex.Unlock()

	locked, err := i.workLock.TryLock()
	if err != nil {
		return fmt.Errorf("lock the inbox: %w", err)
	}
	if !locked {
		return nil
	}

	err = work()
	return errors.Join(err, i.workLock.Unlock())
}
