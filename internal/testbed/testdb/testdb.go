// Package testdb gives tests an empty SQLite or PostgreSQL database. If ARAUTO_TEST_DATABASE_URL is set, it uses that
// PostgreSQL server, whose user must be able to create databases. Otherwise it starts a server for the package's tests.
package testdb

import (
	"context"
	"crypto/rand"
	"errors"
	"log"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/pgserver"
)

// Database is an empty database: a data directory for SQLite, or a URL for PostgreSQL.
type Database struct {
	Dir, URL string
}

// SQLite returns an empty data directory.
func SQLite(t *testing.T) Database { return Database{Dir: t.TempDir()} }

var (
	started   *pgserver.Server
	serverURL = sync.OnceValues(func() (string, error) {
		if given := os.Getenv("ARAUTO_TEST_DATABASE_URL"); given != "" {
			return given, nil
		}
		server, err := pgserver.New("fsync=off", "max_connections=400")
		started = server // Suite.Run removes even a server that failed to start.
		if err != nil {
			return "", err
		}
		return started.URL, nil
	})
)

// Postgres returns an empty database. The package's TestMain must use [Around].
// With -short, it skips the test.
func Postgres(t *testing.T) Database {
	t.Helper()
	if testing.Short() {
		t.Skip("it needs PostgreSQL")
	}
	server, err := serverURL()
	Require(t, err)
	name := "arauto_test_" + strings.ToLower(rand.Text())
	Exec(t, server, "CREATE DATABASE "+name)
	if started == nil {
		t.Cleanup(func() { Exec(t, server, "DROP DATABASE "+name+" WITH (FORCE)") })
	}
	address, err := url.Parse(server)
	expect.NoError(t, err)
	address.Path = name
	return Database{URL: address.String()}
}

// Require ends the test if pgserver returned an error. If a program is not installed, it calls [expect.Installed],
// which skips the test outside CI.
func Require(t *testing.T, err error) {
	t.Helper()
	if errors.Is(err, pgserver.ErrNotInstalled) {
		program, _, _ := strings.Cut(err.Error(), ":")
		expect.Installed(t, false, program)
	}
	expect.NoError(t, err)
}

// Exec runs statements in a PostgreSQL database.
func Exec(t *testing.T, url, statements string) {
	t.Helper()
	ctx := context.WithoutCancel(t.Context())
	conn, err := pgx.Connect(ctx, url)
	expect.NoError(t, err)
	_, err = conn.Exec(ctx, statements)
	expect.NoError(t, errors.Join(err, conn.Close(ctx)))
}

// Each runs test once on each kind of database, in parallel with other tests.
func Each(t *testing.T, test func(*testing.T, Database)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// Suite runs a package's tests, and then stops the PostgreSQL server that they started.
type Suite struct{ tests *testing.M }

// Around wraps a package's tests in a [Suite]. Call it from TestMain.
func Around(tests *testing.M) Suite { return Suite{tests} }

// Run runs the tests, stops PostgreSQL, and returns the exit status.
func (s Suite) Run() int {
	status := s.tests.Run()
	if started != nil {
		if err := started.Close(); err != nil {
			log.Print(err)
			return 1
		}
	}
	return status
}
