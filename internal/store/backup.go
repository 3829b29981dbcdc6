package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Backup writes a SQLite database, as it stands at one moment, to a new file. Writers carry on meanwhile.
func Backup(ctx context.Context, path, target string) (err error) {
	if _, err := os.Lstat(target); err == nil {
		return fmt.Errorf("%s exists already", target)
	}
	// The copy gets its name only once it is whole and on disk.
	partial, err := os.CreateTemp(filepath.Dir(target), filepath.Base(target)+".partial-")
	if err != nil {
		return err
	}
	source := new(sqliteDatabase)
	db, err := source.open(path)
	if err == nil {
		_, err = db.ExecContext(ctx, "VACUUM INTO $1", partial.Name())
	}
	if err = errors.Join(err, source.close(), partial.Sync(), partial.Close()); err != nil {
		return errors.Join(err, os.Remove(partial.Name()))
	}
	return os.Rename(partial.Name(), target)
}
