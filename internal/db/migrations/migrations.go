// Package migrations brings a database to the present format. Knowledge of older formats lives here and nowhere else.
//
// Each step commits together with the record of its completion, so an interrupted migration resumes where it stopped.
package migrations

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/db/postgres"
)

// step is one move from a format towards the next.
type step struct {
	about string
	// run executes the step and returns the fraction that is done, from 0 to 1. The migrator calls run again, in a
	// new transaction, until the fraction is 1.
	run func(*db.Tx) (float64, error)
	// breaking means that releases without this step can no longer use the database. After any other step, older
	// releases keep running.
	breaking bool
	// background marks a step that the code does not need, and that may therefore run while the server serves.
	background bool
}

// Count is how many steps this release knows.
func Count() int { return len(steps) }

// format says how far a database has come through the steps.
type format struct {
	// step is the number of steps that have been made.
	step int
	// oldestStep is the number of the last breaking step. A release must know that step to use the database.
	oldestStep int
}

// isUsable reports whether only background steps are left.
func (f format) isUsable() bool {
	left := steps[min(f.step, len(steps)):]
	return !slices.ContainsFunc(left, func(s step) bool { return !s.background })
}

func (f format) isComplete() bool { return f.step >= len(steps) }

// Migrator migrates one database.
type Migrator struct {
	Driver db.Driver
	Log    *slog.Logger
	// LockOutServer takes a lock that fails if a server is running. The field is nil in the server itself. Any other
	// program upgrades an older format only if this call succeeds and no node is running, because a running server
	// may be of the older release.
	LockOutServer func() (unlock func() error, err error)
}

// Run applies the steps that this release needs. In a new database it also applies the background steps, because they
// are fast there.
func (m *Migrator) Run(ctx context.Context) error {
	stored, err := m.withFormat(ctx, func(*db.Tx, *format) error { return nil })
	if err != nil {
		return err
	}
	if err := m.checkEncoding(stored); err != nil {
		return err
	}
	if stored.step == 0 {
		return m.stepUntil(ctx, format.isComplete, &progress{log: slog.New(slog.DiscardHandler)})
	}
	if stored.isUsable() {
		return nil
	}

	if m.LockOutServer != nil {
		unlock, err := m.lockOutServers(ctx)
		if err != nil {
			return fmt.Errorf("the database is in an older format, which this command will not change "+
				"under a running server; upgrade the server first: %w", err)
		}
		defer func() { _ = unlock() }() // The end of the process unlocks too.
	}
	return m.stepUntil(ctx, format.isUsable, &progress{log: m.Log})
}

// Finish applies the remaining background steps, and retries until they succeed or ctx ends. Other writes can run
// between its transactions.
func (m *Migrator) Finish(ctx context.Context) {
	for ctx.Err() == nil {
		err := m.stepUntil(ctx, format.isComplete, &progress{log: m.Log})
		if err == nil || ctx.Err() != nil {
			return
		}
		m.Log.Error("cannot finish the migration; will try again", "error", err)
		db.Sleep(ctx, time.Minute)
	}
}

func (m *Migrator) checkEncoding(stored format) error {
	database, isPostgres := m.Driver.(*postgres.Database)
	if !isPostgres || database.Encoding == "UTF8" {
		return nil
	}
	if stored.step == 0 {
		return fmt.Errorf("the database's encoding is %s; make one with: "+
			"CREATE DATABASE arauto ENCODING 'UTF8' TEMPLATE template0", database.Encoding)
	}
	m.Log.Warn("the database's encoding is not UTF8, so text that it cannot store is rejected; "+
		"dump it and restore it into one that is", "encoding", database.Encoding)
	return nil
}

func (m *Migrator) lockOutServers(ctx context.Context) (func() error, error) {
	unlock, err := m.LockOutServer()
	if err != nil {
		return nil, err
	}
	if _, isPostgres := m.Driver.(*postgres.Database); !isPostgres {
		return unlock, nil
	}
	if err := db.Transact(ctx, m.Driver, db.Migrate, postgres.CheckNoNodes); err != nil {
		return nil, errors.Join(err, unlock())
	}
	return unlock, nil
}

// stepUntil runs one migration transaction after another until isEnough returns true for the stored format.
func (m *Migrator) stepUntil(ctx context.Context, isEnough func(format) bool, progress *progress) error {
	for {
		stored, err := m.withFormat(ctx, func(tx *db.Tx, stored *format) error {
			if isEnough(*stored) {
				return nil
			}
			return runNextStep(tx, stored, progress)
		})
		if err != nil {
			return err
		}
		if isEnough(stored) {
			progress.logEnd(stored)
			return nil
		}
	}
}

// runNextStep does one transaction's part of the next step, and records the step if that was its last part.
func runNextStep(tx *db.Tx, stored *format, progress *progress) error {
	next := steps[stored.step]
	number := stored.step + 1
	progress.logStep(number)
	done, err := next.run(tx)
	if err != nil {
		return fmt.Errorf("migration step %d (%s): %w", number, next.about, err)
	}
	progress.done = done
	if done < 1 {
		return nil
	}

	stored.step = number
	if next.breaking {
		stored.oldestStep = number
	}
	return tx.Script(fmt.Sprintf(`
		CREATE TABLE IF NOT EXISTS arauto_format (
			one BIGINT PRIMARY KEY, step BIGINT NOT NULL, oldest_step BIGINT NOT NULL, probes BIGINT NOT NULL);
		INSERT INTO arauto_format VALUES (1, %d, %d, 0)
		ON CONFLICT (one) DO UPDATE SET step = excluded.step, oldest_step = excluded.oldest_step`,
		stored.step, stored.oldestStep))
}

var errLocked = errors.New("another process is migrating the database")

// withFormat runs work with the format locked. It waits for another node's step to end, and for the locks that work needs.
func (m *Migrator) withFormat(ctx context.Context, work func(*db.Tx, *format) error) (format, error) {
	const lockNotAvailable, deadlock = "55P03", "40P01"
	for {
		var stored format
		err := db.Transact(ctx, m.Driver, db.Migrate, func(tx *db.Tx) error {
			if err := lockFormat(tx, &stored); err != nil {
				return err
			}
			return work(tx, &stored)
		})
		state := db.SQLState(err)
		switch {
		case errors.Is(err, errLocked):
			db.Sleep(ctx, 50*time.Millisecond)
		case state == lockNotAvailable, state == deadlock:
			m.Log.Warn("the migration waits for a long transaction, such as a backup, to end")
			db.Sleep(ctx, 3*time.Second)
		default:
			return stored, err
		}
	}
}

// lockFormat reads the format, and keeps others from changing it until the transaction ends.
func lockFormat(tx *db.Tx, stored *format) error {
	listTables := "SELECT name FROM sqlite_schema WHERE name IN ('org_counters', 'arauto_format')"
	if tx.IsPostgres() {
		isLocked, err := postgres.TryLockMigration(tx)
		if err != nil {
			return err
		}
		if !isLocked {
			return errLocked
		}
		listTables = `SELECT relname::text FROM pg_class
			WHERE relname IN ('org_counters', 'arauto_format') AND pg_table_is_visible(oid)`
	}
	tables, err := db.QueryList[string](tx, listTables)
	if err != nil {
		return err
	}

	if !slices.Contains(tables, "arauto_format") {
		// Format 1 did not record itself, and is known by its tables.
		if len(tables) > 0 {
			*stored = format{step: 1, oldestStep: 1}
		}
		return nil
	}
	err = tx.Query("SELECT step, oldest_step FROM arauto_format", nil, db.Into(&stored.step, &stored.oldestStep))
	if err != nil {
		return err
	}
	return db.CheckFormat(stored.oldestStep, len(steps))
}

// progress logs each step when it begins, and every few seconds while it lasts.
type progress struct {
	log      *slog.Logger
	step     int
	done     float64
	loggedAt time.Time
}

func (p *progress) logStep(number int) {
	if number == p.step && time.Since(p.loggedAt) <= 5*time.Second {
		return
	}
	if number != p.step {
		p.done = 0
	}
	p.step = number
	p.loggedAt = time.Now()
	p.log.Info("migrating the database",
		"step", number, "of", len(steps), "doing", steps[number-1].about, "percent", int(100*p.done))
}

func (p *progress) logEnd(stored format) {
	if p.step > 0 {
		p.log.Info("migrated the database", "step", stored.step, "of", len(steps))
	}
}
