// Package testengine gives tests a real store and engine, and short ways to put data in them.
// No dispatcher, job runner or janitor runs by itself, so the test decides what happens when.
package testengine

import (
	"context"
	"encoding/base64"
	"log/slog"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/engine/commit"
	"github.com/arauto-webhooks/arauto/internal/engine/ingest"
	"github.com/arauto-webhooks/arauto/internal/engine/job"
	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/store/seal"
	"github.com/arauto-webhooks/arauto/internal/telemetry"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// Retention is how long the engine's events stay in the feed.
const Retention = 720 * time.Hour

// Options configure an [Engine]. The zero value is valid.
type Options struct {
	Machine limit.Machine
	Metrics *telemetry.Metrics
}

// Engine is one node. Its methods end the test on an error.
type Engine struct {
	T         testing.TB
	Database  testdb.Database
	DB        *engine.DB
	Committer *commit.Committer
	Ingester  *ingest.Ingester
	Jobs      *job.Runner
	Metrics   *telemetry.Metrics
	Log       *slog.Logger
	// Close stops the node. It is also called when the test ends.
	Close func()
}

// StoreOptions returns the options that open a test database, always with the same master key.
func StoreOptions(t testing.TB, database testdb.Database) store.Options {
	key, err := seal.ParseKey(base64.StdEncoding.EncodeToString(make([]byte, 32)))
	expect.NoError(t, err)
	if database.URL != "" {
		return store.Options{PostgresURL: database.URL, MasterKey: key}
	}
	return store.Options{Path: filepath.Join(database.Dir, "arauto.db"), MasterKey: key}
}

// Open starts a node on a database.
func Open(t testing.TB, database testdb.Database) *Engine {
	t.Helper()
	return OpenWith(t, database, Options{})
}

// OpenWith is [Open] with options.
func OpenWith(t testing.TB, database testdb.Database, options Options) *Engine {
	t.Helper()
	opened, err := store.Open(t.Context(), StoreOptions(t, database))
	expect.NoError(t, err)
	e := Start(t, opened, options)
	e.Database = database
	return e
}

// Start starts a node on a store that the test has opened. The node has no Database, so it cannot run SQL.
func Start(t testing.TB, opened *store.Store, options Options) *Engine {
	e := &Engine{
		T:       t,
		DB:      engine.NewDB(opened, options.Machine),
		Metrics: options.Metrics,
		Log:     slog.New(slog.DiscardHandler),
	}
	if e.Metrics == nil {
		e.Metrics = telemetry.NewMetrics()
	}
	e.Committer = commit.Start(e.DB)
	e.Ingester = ingest.New(ingest.Options{DB: e.DB, Committer: e.Committer, Log: e.Log, Metrics: e.Metrics})
	e.Jobs = job.NewRunner(job.Options{
		DB:        e.DB,
		Ingester:  e.Ingester,
		Log:       e.Log,
		Metrics:   e.Metrics,
		Retention: Retention,
	})

	e.Close = sync.OnceFunc(func() {
		e.Committer.Stop()
		expect.NoError(t, opened.Close())
	})
	t.Cleanup(e.Close)
	return e
}

// Each runs a test on a node with each kind of database.
func Each(t *testing.T, test func(*testing.T, *Engine)) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) { test(t, Open(t, database)) })
}

// Read returns the result of a read.
func Read[Result any](e *Engine, read func(*store.Tx) (Result, error)) Result {
	e.T.Helper()
	result, err := engine.Read(e.T.Context(), e.DB, read)
	expect.NoError(e.T, err)
	return result
}

// Update writes under an org's lock.
func (e *Engine) Update(orgID int64, write func(*store.Tx) error) {
	e.T.Helper()
	expect.NoError(e.T, e.DB.Update(e.T.Context(), orgID, write))
}

// UpdateInstallation writes under the installation's lock.
func (e *Engine) UpdateInstallation(write func(*store.Tx) error) {
	e.T.Helper()
	expect.NoError(e.T, e.DB.UpdateInstallation(e.T.Context(), write))
}

// LockOrg keeps an org's lock until the returned function is called.
func (e *Engine) LockOrg(orgID int64) (unlock func()) {
	locked := make(chan struct{})
	unlocked := make(chan struct{})
	var locker sync.WaitGroup
	locker.Go(func() {
		_ = e.DB.Update(context.Background(), orgID, func(*store.Tx) error {
			close(locked)
			<-unlocked
			return nil
		})
	})
	<-locked
	return sync.OnceFunc(func() {
		close(unlocked)
		locker.Wait()
	})
}

// Count returns how many rows a table has. A WHERE may follow the table's name.
func (e *Engine) Count(table string) int {
	e.T.Helper()
	count, err := strconv.Atoi(e.Database.Query(e.T, "SELECT COUNT(*) FROM "+table)[0])
	expect.NoError(e.T, err)
	return count
}

// ExpectRows fails the test unless [Engine.Count] returns want for the table.
func (e *Engine) ExpectRows(table string, want int) {
	e.T.Helper()
	if got := e.Count(table); got != want {
		e.T.Errorf("got %d rows in %s, want %d", got, table, want)
	}
}
