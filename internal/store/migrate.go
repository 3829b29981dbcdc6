package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// step is one move from a format towards the next. It commits together with the record that it was made.
type step struct {
	about string
	// run returns how much of the step is done, from 0 to 1. It is called again, in a new transaction, until that is 1.
	run func(*Tx) (done float64, err error)
	// breaking shuts out the releases that do not know the step. Past any other step they go on running.
	breaking bool
	// background is for a step that the code does not need, and that may therefore run while the server serves.
	background bool
}

// format is how far a database has come through [steps].
type format struct {
	step int
	// oldestStep is the last breaking one. A release must know it to use the database.
	oldestStep int
}

func (f format) check() error {
	if f.oldestStep > len(steps) {
		return fmt.Errorf("the database's format needs a release that knows migration step %d, and this one knows only %d; run a newer Arauto", f.oldestStep, len(steps))
	}
	return nil
}

// isUsable reports whether only background steps are left.
func (f format) isUsable() bool {
	return !slices.ContainsFunc(steps[min(f.step, len(steps)):], func(left step) bool { return !left.background })
}

var errMigrationLocked = errors.New("another process is migrating the database")

// lockFormat reads the format, and keeps others from changing it until the transaction ends.
// Format 1 did not record itself, and is known by its tables.
func (tx *Tx) lockFormat() (stored format, err error) {
	locked, hasTables, isRecorded := true, false, false
	if tx.isPostgres() {
		// Nodes that waited for the lock inside a transaction could use up a pooler's connections.
		if err := tx.query("SELECT pg_try_advisory_xact_lock($1)", args{migrationLock}, into(&locked)); err != nil || !locked {
			return stored, cmp.Or(err, errMigrationLocked)
		}
		err = tx.query("SELECT COUNT(*) > 0, COUNT(*) FILTER (WHERE relname = 'arauto_format') > 0 FROM pg_class WHERE relname IN ('org_counters', 'arauto_format') AND pg_table_is_visible(oid)",
			nil, into(&hasTables, &isRecorded))
	} else {
		err = tx.query("SELECT COUNT(*) > 0, COUNT(*) FILTER (WHERE name = 'arauto_format') > 0 FROM sqlite_schema WHERE name IN ('org_counters', 'arauto_format')",
			nil, into(&hasTables, &isRecorded))
	}
	if isRecorded {
		err = tx.query("SELECT step, oldest_step FROM arauto_format", nil, into(&stored.step, &stored.oldestStep))
	} else if hasTables {
		stored = format{step: 1, oldestStep: 1}
	}
	return stored, cmp.Or(err, stored.check())
}

// withFormat waits for another node's step to end, and for the locks that a step needs.
func (s *Store) withFormat(ctx context.Context, work func(*Tx, *format) error) (stored format, err error) {
	const lockNotAvailable, deadlock = "55P03", "40P01"
	for {
		err = s.transact(ctx, migrating, func(tx *Tx) (err error) {
			if stored, err = tx.lockFormat(); err != nil {
				return err
			}
			return work(tx, &stored)
		})
		switch state := sqlState(err); {
		case errors.Is(err, errMigrationLocked):
			pause(ctx, 50*time.Millisecond)
		case state == lockNotAvailable, state == deadlock:
			s.log.Warn("the migration waits for a long transaction, such as a backup, to end")
			pause(ctx, 3*time.Second)
		default:
			return stored, err
		}
	}
}

// migrate takes the steps that this release needs. In a new database it takes them all, since none is long there.
func (s *Store) migrate(ctx context.Context, lockOutServer func() (unlock func() error, err error)) (err error) {
	stored, err := s.withFormat(ctx, func(*Tx, *format) error { return nil })
	if err != nil {
		return err
	}
	if postgres, ok := s.database.(*postgresDatabase); ok && postgres.encoding != "UTF8" {
		if stored.step == 0 {
			return fmt.Errorf("the database's encoding is %s; make one with: CREATE DATABASE arauto ENCODING 'UTF8' TEMPLATE template0", postgres.encoding)
		}
		s.log.Warn("the database's encoding is not UTF8, so text that it cannot store is refused; dump it and restore it into one that is", "encoding", postgres.encoding)
	}
	switch {
	case stored.step == 0:
		return s.takeSteps(ctx, false, func(f format) bool { return f.step >= len(steps) })
	case stored.isUsable():
		return nil
	case lockOutServer != nil:
		unlock, err := lockOutServer()
		if err == nil {
			defer func() { _ = unlock() }() // the process's end unlocks too
		}
		if err == nil && s.IsShared() {
			err = s.transact(ctx, migrating, (*Tx).checkNoNodes)
		}
		if err != nil {
			return fmt.Errorf("the database is in an older format, which this command will not change under a running server; upgrade the server first: %w", err)
		}
	}
	return s.takeSteps(ctx, true, format.isUsable)
}

// FinishMigration takes the background steps that are left, until ctx ends. Other writes go between its transactions.
func (s *Store) FinishMigration(ctx context.Context) {
	for ; ctx.Err() == nil; pause(ctx, time.Minute) {
		err := s.takeSteps(ctx, true, func(f format) bool { return f.step >= len(steps) })
		if err == nil || ctx.Err() != nil {
			return
		}
		s.log.Error("cannot finish the migration; will try again", "error", err)
	}
}

func (s *Store) takeSteps(ctx context.Context, logged bool, enough func(format) bool) error {
	var loggedStep int
	var loggedAt time.Time
	for done := 0.0; ; {
		stored, err := s.withFormat(ctx, func(tx *Tx, stored *format) (err error) {
			if enough(*stored) {
				return nil
			}
			next, number := steps[stored.step], stored.step+1
			if number != loggedStep {
				done = 0
			}
			if logged && (number != loggedStep || time.Since(loggedAt) > 5*time.Second) {
				s.log.Info("migrating the database", "step", number, "of", len(steps), "doing", next.about, "percent", int(100*done))
				loggedStep, loggedAt = number, time.Now()
			}
			if done, err = next.run(tx); err != nil {
				return fmt.Errorf("migration step %d (%s): %w", number, next.about, err)
			} else if done < 1 {
				return nil
			}
			if stored.step = number; next.breaking {
				stored.oldestStep = number
			}
			return tx.script(fmt.Sprintf(`
				CREATE TABLE IF NOT EXISTS arauto_format (one BIGINT PRIMARY KEY, step BIGINT NOT NULL, oldest_step BIGINT NOT NULL, probes BIGINT NOT NULL);
				INSERT INTO arauto_format VALUES (1, %d, %d, 0) ON CONFLICT (one) DO UPDATE SET step = excluded.step, oldest_step = excluded.oldest_step`,
				stored.step, stored.oldestStep))
		})
		if err == nil && enough(stored) && loggedStep > 0 {
			s.log.Info("migrated the database", "step", stored.step, "of", len(steps))
		}
		if err != nil || enough(stored) {
			return err
		}
	}
}

func (tx *Tx) script(text string) error {
	if tx.proceeds() {
		tx.failure = classify(tx.session.runScript(tx.ctx, text))
	}
	return tx.failure
}

func (tx *Tx) isPostgres() bool {
	_, is := tx.session.(*postgresSession)
	return is
}
