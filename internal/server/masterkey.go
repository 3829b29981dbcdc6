package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/arauto-webhooks/arauto/internal/format/textfile"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/store/seal"
)

const howToMakeAKey = "make one with: openssl rand -base64 32"

// usesKeyFile reports whether the master key is the file in the data directory, because no setting gives one.
func (s *Storage) usesKeyFile() bool { return s.MasterKey == "" }

func (s *Storage) keyPath() string { return filepath.Join(s.DataDir, "master.key") }

// nextKeyPath returns the path of the file that stores the new key during a rotation.
func (s *Storage) nextKeyPath() string { return s.keyPath() + ".new" }

// masterKeySource names the setting or the file that provides the master key. Error messages use it as their prefix.
func (s *Storage) masterKeySource() string {
	switch {
	case s.MasterKey != "" && s.MasterKeyFile != "":
		return "--master-key-file"
	case s.MasterKey != "" || s.DatabaseURL != "":
		return "--master-key"
	default:
		return "the master key " + s.keyPath()
	}
}

// readOrGenerateMasterKey returns the master key. It generates the key file for a new SQLite installation.
func (s *Storage) readOrGenerateMasterKey(ctx context.Context) (*seal.Key, error) {
	key, err := s.readMasterKey()
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if err := s.generateMasterKey(ctx); err != nil {
		return nil, err
	}
	return s.readMasterKey()
}

// readMasterKey returns the key in the settings, or else the key in the data directory.
func (s *Storage) readMasterKey() (*seal.Key, error) {
	if s.MasterKey != "" {
		return seal.ParseKey(s.MasterKey)
	}
	if s.DatabaseURL != "" {
		return nil, errors.New("is required with --database-url, and must be the same on every node; " + howToMakeAKey)
	}
	text, err := textfile.Read(s.keyPath())
	if err != nil {
		return nil, err
	}
	return seal.ParseKey(string(text))
}

// readPreviousMasterKey returns nil unless the settings ask for a rotation.
func (s *Storage) readPreviousMasterKey() (*seal.Key, error) {
	if s.PreviousMasterKey == "" {
		return nil, nil
	}
	key, err := seal.ParseKey(s.PreviousMasterKey)
	if err != nil {
		return nil, fmt.Errorf("--previous-master-key: %w", err)
	}
	return key, nil
}

// wrongMasterKeyError explains why the master key does not fit the database.
func (s *Storage) wrongMasterKeyError() error {
	source := s.masterKeySource()
	if _, err := os.Stat(s.nextKeyPath()); err == nil && s.usesKeyFile() {
		return fmt.Errorf("%s: a rotation was interrupted; finish it by renaming %s to %s",
			source, s.nextKeyPath(), s.keyPath())
	}
	return fmt.Errorf("%s: %w", source, store.ErrWrongMasterKey)
}

// hasMasterKey reports whether the database is already tied to a master key.
func (s *Storage) hasMasterKey(ctx context.Context) (bool, error) {
	opened, err := s.open(ctx, store.Options{})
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

// writeDurably writes a file atomically and syncs it. If a power cut left the key file empty, every secret would be
// lost.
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
