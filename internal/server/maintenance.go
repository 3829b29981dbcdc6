package server

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/arauto-webhooks/arauto/internal/db/sqlite"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/store/seal"
)

// Backup copies the SQLite database to a new file, while a server may be running on it.
func (s *Storage) Backup(ctx context.Context, target string) error {
	if s.DatabaseURL != "" {
		return errors.New("--database-url: arauto backup is for SQLite; back PostgreSQL up with its own tools")
	}
	if err := s.checkExists(); err != nil {
		return err
	}
	return sqlite.Backup(ctx, s.databasePath(), target)
}

// CopyProgress reports the progress of copying one table.
type CopyProgress = store.CopyProgress

// CopyTo copies the stopped SQLite installation into an empty PostgreSQL database.
func (s Storage) CopyTo(ctx context.Context, url string, report func(CopyProgress)) error {
	s.DatabaseURL = "" // The settings file may already name the target, but the source is SQLite.
	return s.whileStopped(ctx, s.OpenExisting, func(source *store.Store) error {
		noLock := (&Storage{DatabaseURL: url}).Lock
		target, err := store.Open(ctx, store.Options{PostgresURL: url, LockOutServer: noLock})
		if err != nil {
			return fmt.Errorf("--to: %w", err)
		}
		return errors.Join(source.CopyTo(ctx, target, report), target.Close())
	})
}

// RotateMasterKey wraps the stopped installation's data keys with a new key, and returns how many orgs it has.
// If the current key is in the data directory, nextText may be empty, and a key is then generated.
func (s *Storage) RotateMasterKey(ctx context.Context, nextText string) (int, error) {
	if nextText == "" {
		if !s.usesKeyFile() {
			return 0, errors.New("--new-master-key: is required when the current key comes from a setting; " + howToMakeAKey)
		}
		nextText = seal.NewKeyText()
	}
	next, err := seal.ParseKey(nextText)
	if err != nil {
		return 0, fmt.Errorf("--new-master-key: %w", err)
	}

	var orgs int
	err = s.whileStopped(ctx, s.openUsed, func(opened *store.Store) error {
		// The new key must be on disk before anything depends on it.
		if s.usesKeyFile() {
			if err := writeDurably(s.nextKeyPath(), []byte(nextText+"\n")); err != nil {
				return err
			}
		}
		rotated, err := opened.RotateMasterKey(ctx, next, service.MasterKeyRotation())
		if err != nil {
			return err
		}
		orgs = rotated

		if s.usesKeyFile() {
			return os.Rename(s.nextKeyPath(), s.keyPath())
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return orgs, nil
}

// openUsed is like Open, but fails if no server has used the database. Open would bind such a database to the key.
func (s *Storage) openUsed(ctx context.Context) (*store.Store, error) {
	isUsed, err := s.hasMasterKey(ctx)
	if err != nil {
		return nil, err
	}
	if !isUsed {
		return nil, errors.New("no server has run on this database; is it the right one?")
	}
	return s.Open(ctx)
}

// whileStopped opens an existing database and calls work with it.
// It locks the data directory, so that no server can start in the meantime.
func (s *Storage) whileStopped(
	ctx context.Context, open func(context.Context) (*store.Store, error), work func(*store.Store) error,
) error {
	if err := s.checkExists(); err != nil {
		return err
	}
	unlock, err := s.Lock()
	if err != nil {
		return err
	}
	opened, err := open(ctx)
	if err != nil {
		return errors.Join(err, unlock())
	}

	workErr := work(opened)
	closeErr := opened.Close()
	return errors.Join(workErr, closeErr, unlock())
}
