package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

const oldEvents = 4500

var errCutShort = errors.New("cut short")

// withBareStore runs a transaction on a database without migrating it.
func withBareStore(t *testing.T, database testdb.Database, work func(*Tx) error) {
	t.Helper()
	options, bare := optionsFor(database, nil), &Store{}
	var err error
	if options.Path != "" {
		bare.database, err = openSQLite(t.Context(), options.Path)
	} else {
		bare.database, err = openPostgres(t.Context(), options.PostgresURL, "bare")
	}
	expect.NoError(t, err)
	if err := bare.transact(t.Context(), migrating, work); !errors.Is(err, errCutShort) {
		expect.NoError(t, err)
	}
	expect.NoError(t, bare.database.close())
}

// writeFormat1 fills a database as the release of format 1 would: org 1 with events that are each owed to webhook 1.
func writeFormat1(t *testing.T, database testdb.Database) {
	t.Helper()
	withBareStore(t, database, func(tx *Tx) error {
		_, err := steps[0].run(tx)
		return errors.Join(err, tx.script(fmt.Sprintf(`
			INSERT INTO org_counters VALUES (1, TRUE, %d, 0, 0);
			WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < %[1]d)
			INSERT INTO events SELECT n, 1, n, 'type' || (n %% 3), '', '', '', n, n, '', FALSE, '7' FROM numbers;
			INSERT INTO deliveries SELECT 1, ref, 1, ref, ref, 'succeeded', 0, 0, 0, 0, 0, 0, '', FALSE FROM events;
			INSERT INTO alerts VALUES (1, 1, 1, 'whk_deleted', 'webhook.paused', '', 'an echo', 0, 0, 0, 0, TRUE)`, oldEvents)))
	})
}

// interrupter ends a context at the start of a step.
type interrupter struct {
	at     []byte
	cancel func()
}

func (i interrupter) Write(line []byte) (int, error) {
	if bytes.Contains(line, i.at) {
		i.cancel()
	}
	return len(line), nil
}

func TestAMigrationThatIsCutShortAtAnyStepResumes(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		writeFormat1(t, database)
		for number := 2; number <= len(steps); number++ {
			ctx, cancel := context.WithCancel(t.Context())
			options := optionsFor(database, nil)
			options.Log = slog.New(slog.NewTextHandler(interrupter{fmt.Appendf(nil, "step=%d of=%d doing", number, len(steps)), cancel}, nil))
			if opened, err := Open(ctx, options); err == nil {
				fixture{opened, t}.expectOldEvents()
				opened.FinishMigration(ctx)
				expect.NoError(t, opened.Close())
			}
			expect.Error(t, ctx.Err())
			cancel()
			// And again, with the step's work done but not recorded. On PostgreSQL step 3 leaves its index behind.
			withBareStore(t, database, func(tx *Tx) error {
				_, err := steps[number-1].run(tx)
				return cmp.Or(err, errCutShort)
			})
		}

		f := open(t, database)
		f.FinishMigration(t.Context())
		f.expectOldEvents()
		expect.Equal(t, f.counts(fmt.Sprint("arauto_format WHERE step = ", len(steps)), "alerts"), []int{1, 1})
		if database.Dir != "" {
			expect.Equal(t, f.counts("pragma_integrity_check WHERE integrity_check = 'ok'", "deferred_feed", "sqlite_schema WHERE name LIKE '%autoindex_deliveries%'"), []int{1, oldEvents, 0})
		}
	})
}

func (f fixture) expectOldEvents() {
	f.t.Helper()
	expect.Equal(f.t, f.counts("events_in_feed WHERE org_id = 1", "deliveries_in_log WHERE webhook_ref = 1"), []int{oldEvents, oldEvents})
	page, err := Read(f.t.Context(), f.Store, func(tx *Tx) (*FeedPage, error) {
		return tx.Feed(FeedQuery{OrgID: 1, Patterns: hook.Patterns{"type0"}, NewestFirst: true, Limit: 1})
	})
	expect.NoError(f.t, err)
	expect.Equal(f.t, page.Items[0].ID+" "+string(page.Items[0].Data), fmt.Sprint(oldEvents, " 7"))
}

func TestOnlyABreakingStepShutsThisReleaseOut(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		running := open(t, database)
		upgrade := func(columns string) {
			expect.NoError(t, running.Update(t.Context(), NoOrg, func(tx *Tx) error { return tx.exec("UPDATE arauto_format SET " + columns) }))
		}
		upgrade("step = 999")
		open(t, database).webhook()
		expect.NoError(t, running.Ping(t.Context()))

		upgrade("oldest_step = 999")
		_, err := Open(t.Context(), optionsFor(database, nil))
		expect.Error(t, err, "step 999", "run a newer Arauto")
		if running.IsShared() {
			_, err := running.Publish(t.Context(), publication(1, "wanted", 1))
			expect.Equal(t, []bool{hook.IsTransient(err), hook.IsTransient(running.Ping(t.Context()))}, []bool{true, true})
		}
	})
}

func TestACommandUpgradesOnlyWhereNoServerRuns(t *testing.T) {
	database := testdb.SQLite(t)
	writeFormat1(t, database)
	options := optionsFor(database, nil)
	options.LockOutServer = func() (func() error, error) { return nil, io.ErrClosedPipe }
	_, err := Open(t.Context(), options)
	expect.Error(t, err, "upgrade the server first")

	unlocked := false
	options.LockOutServer = func() (func() error, error) { return func() error { unlocked = true; return nil }, nil }
	opened, err := Open(t.Context(), options)
	expect.NoError(t, err)
	expect.NoError(t, opened.Close())
	expect.Equal(t, unlocked, true)
}

func TestTheSchemaMayBeSharedAndPublished(t *testing.T) {
	t.Parallel()
	for _, wasFormat1 := range []bool{false, true} {
		database := testdb.Postgres(t)
		if wasFormat1 {
			writeFormat1(t, database)
			testdb.Exec(t, database.URL, "ALTER TABLE installation ADD PRIMARY KEY (last_org_id)") // as an operator may have
		}
		testdb.Exec(t, database.URL, `CREATE PUBLICATION capture FOR ALL TABLES;
			CREATE TABLE goose_db_version (id serial PRIMARY KEY, version_id bigint, is_applied boolean);
			INSERT INTO goose_db_version (version_id, is_applied) VALUES (20260101, TRUE)`)
		f := open(t, database)
		expect.NoError(t, f.Update(t.Context(), NoOrg, (*Tx).touchAccess))
		expect.Equal(t, f.counts("goose_db_version", `pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace
			AND NOT EXISTS (SELECT 1 FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary)`), []int{1, 0})
	}
}
