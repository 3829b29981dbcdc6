package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/arauto-webhooks/arauto/internal/format/textfile"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/store/seal"
)

// Storage says where an installation keeps its data.
type Storage struct {
	DataDir         string `default:"./arauto-data" help:"Directory of the SQLite file and the generated master key."`
	DatabaseURL     string `placeholder:"URL" help:"postgres://… to use instead of SQLite. Any number of nodes may share it."`
	DatabaseURLFile string `name:"database-url-file" holds:"database-url" placeholder:"FILE" help:"A file that holds --database-url."`
	MasterKey       string `placeholder:"BASE64" help:"32 bytes that encrypt secrets at rest. Required with PostgreSQL; otherwise a key file is generated in the data directory."`
	MasterKeyFile   string `name:"master-key-file" holds:"master-key" placeholder:"FILE" help:"A file that holds --master-key."`

	// isOwner is set for a server, and while the data directory is locked. Only then may an older format simply be upgraded.
	isOwner bool
	log     *slog.Logger
}

func (s *Storage) databasePath() string { return filepath.Join(s.DataDir, "arauto.db") }
func (s *Storage) keyPath() string      { return filepath.Join(s.DataDir, "master.key") }

func (s *Storage) nextKeyPath() string { return s.keyPath() + ".new" }

func (s *Storage) makeDataDir() error {
	if s.DatabaseURL != "" {
		return nil
	}
	if err := os.MkdirAll(s.DataDir, 0o700); err != nil {
		return fmt.Errorf("--data-dir: %w", err)
	}
	return nil
}

// Lock keeps a second server off the data directory until unlock is called. The
// system drops the lock with the process, so a crash leaves nothing to clean up.
func (s *Storage) Lock() (unlock func() error, err error) {
	if err := s.makeDataDir(); err != nil || s.DatabaseURL != "" {
		return func() error { return nil }, err
	}
	lock := flock.New(filepath.Join(s.DataDir, "lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("--data-dir: %w", err)
	case !locked:
		return nil, fmt.Errorf("--data-dir: another Arauto is running on %s; stop it first, or name another directory", s.DataDir)
	}
	s.isOwner = true
	return func() error {
		s.isOwner = false
		return lock.Unlock()
	}, nil
}

// Open opens the database with its master key, making both if they are new.
func (s *Storage) Open(ctx context.Context) (*store.Store, error) {
	if err := s.makeDataDir(); err != nil {
		return nil, err
	}
	key, source, err := s.masterKey(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	opened, err := s.open(ctx, key)
	if !errors.Is(err, store.ErrWrongMasterKey) {
		return opened, err
	}
	if _, err := os.Stat(s.nextKeyPath()); err == nil && s.MasterKey == "" {
		return nil, fmt.Errorf("%s: a rotation was cut short; finish it by renaming %s to that", source, s.nextKeyPath())
	}
	return nil, fmt.Errorf("%s: %w", source, store.ErrWrongMasterKey)
}

func (s *Storage) open(ctx context.Context, key *seal.Key) (*store.Store, error) {
	options := store.Options{MasterKey: key, Log: cmp.Or(s.log, slog.Default())}
	if !s.isOwner {
		options.LockOutServer = s.Lock
	}
	if s.DatabaseURL == "" {
		options.Path = s.databasePath()
		return store.Open(ctx, options)
	}
	options.PostgresURL = s.DatabaseURL
	opened, err := store.Open(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("--database-url: %w", err)
	}
	return opened, nil
}

// IsNew reports whether the installation is a SQLite one that is yet to be made.
func (s *Storage) IsNew() bool {
	_, err := os.Stat(s.databasePath())
	return s.DatabaseURL == "" && errors.Is(err, fs.ErrNotExist)
}

func (s *Storage) checkExists() error {
	if s.IsNew() {
		return fmt.Errorf("--data-dir: no installation is in %s; arauto serve makes one", s.DataDir)
	}
	return nil
}

// OpenExisting opens the database for work that touches no secret. It makes one only
// in an empty directory, so that a mistyped one is an error and not a new installation.
func (s *Storage) OpenExisting(ctx context.Context) (*store.Store, error) {
	if entries, err := os.ReadDir(s.DataDir); err != nil || len(entries) > 0 {
		if err := s.checkExists(); err != nil {
			return nil, err
		}
	}
	return s.open(ctx, nil)
}

func (s *Storage) masterKey(ctx context.Context) (key *seal.Key, source string, err error) {
	if key, source, err = s.givenMasterKey(); errors.Is(err, fs.ErrNotExist) {
		if err = s.generateMasterKey(ctx); err == nil {
			return s.givenMasterKey()
		}
	}
	return key, source, err
}

func (s *Storage) givenMasterKey() (key *seal.Key, source string, err error) {
	if s.MasterKey != "" {
		key, err = seal.ParseKey(s.MasterKey)
		if s.MasterKeyFile != "" {
			return key, "--master-key-file", err
		}
		return key, "--master-key", err
	}
	if s.DatabaseURL != "" {
		return nil, "--master-key", errors.New("is required with --database-url, and the same on every node; make one with: openssl rand -base64 32")
	}
	text, err := textfile.Read(s.keyPath())
	if err == nil {
		key, err = seal.ParseKey(string(text))
	}
	return key, "the master key " + s.keyPath(), err
}

func (s *Storage) hasMasterKey(ctx context.Context) (bool, error) {
	opened, err := s.open(ctx, nil)
	if err != nil {
		return false, err
	}
	var isTied bool
	err = opened.Read(ctx, func(tx *store.Tx) error {
		var err error
		isTied, err = tx.Installation().HasMasterKey()
		return err
	})
	return isTied, errors.Join(err, opened.Close())
}

func (s *Storage) generateMasterKey(ctx context.Context) error {
	tied, err := s.hasMasterKey(ctx)
	if err != nil {
		return err
	}
	if tied {
		return errors.New("is missing, and the database was made with one; restore the file, or pass --master-key")
	}
	return writeDurably(s.keyPath(), []byte(seal.NewKeyText()+"\n"))
}

// writeDurably puts a whole file on disk or none: a key that a power cut left empty would lose every secret.
func writeDurably(path string, content []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".key-")
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	directory, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	_ = directory.Sync() // Windows cannot sync a directory
	return directory.Close()
}
