// Package testdb gives tests an empty database of each kind.
package testdb

import "testing"

// Database is an empty database.
type Database struct {
	// Dir is a data directory, for SQLite.
	Dir string
}

// SQLite returns an empty data directory.
func SQLite(t *testing.T) Database { return Database{Dir: t.TempDir()} }

// Each runs test once on each kind of database, in parallel with other tests.
func Each(t *testing.T, test func(*testing.T, Database)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
}
