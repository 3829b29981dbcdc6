package migrations_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/db/migrations"
	"github.com/arauto-webhooks/arauto/internal/db/postgres"
	"github.com/arauto-webhooks/arauto/internal/db/sqlite"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/internal/testbed/testengine"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(testdb.Around(m)) }

const oldEvents = 4500

var errCutShort = errors.New("cut short")

// withDriver opens a database without migrating it.
func withDriver(t *testing.T, database testdb.Database, work func(db.Driver) error) {
	t.Helper()
	var opened db.Driver
	var err error
	if database.URL == "" {
		opened, err = sqlite.Open(t.Context(), testengine.StoreOptions(t, database).Path)
	} else {
		opened, err = postgres.Open(t.Context(), database.URL, migrations.Count())
	}
	expect.NoError(t, err)

	if err := work(opened); !errors.Is(err, errCutShort) {
		expect.NoError(t, err)
	}
	expect.NoError(t, opened.Close())
}

func transact(t *testing.T, database testdb.Database, work func(*db.Tx) error) {
	t.Helper()
	withDriver(t, database, func(opened db.Driver) error { return db.Transact(t.Context(), opened, db.Migrate, work) })
}

// writeFormat1 fills a database as the release of format 1 would. Org 1 has events that are each owed to webhook 1.
func writeFormat1(t *testing.T, database testdb.Database) {
	t.Helper()
	transact(t, database, func(tx *db.Tx) error {
		_, err := migrations.RunStep(tx, 1)
		expect.NoError(t, err)
		return tx.Script(fmt.Sprintf(`
			INSERT INTO org_counters VALUES (1, TRUE, %d, 0, 0);
			WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < %[1]d)
			INSERT INTO events SELECT n, 1, n, 'type' || (n %% 3), '', '', '', n, n, '', FALSE, '7' FROM numbers;
			INSERT INTO deliveries SELECT 1, ref, 1, ref, ref, 'succeeded', 0, 0, 0, 0, 0, 0, '', FALSE FROM events;
			INSERT INTO alerts VALUES (1, 1, 1, 'whk_deleted', 'webhook.paused', '', 'an echo', 0, 0, 0, 0, TRUE)`, oldEvents))
	})
}

// interrupter is a log that ends a context when a line has a text.
type interrupter struct {
	text   string
	cancel func()
}

func (i interrupter) Write(line []byte) (int, error) {
	if strings.Contains(string(line), i.text) {
		i.cancel()
	}
	return len(line), nil
}

func TestAMigrationThatIsCutShortAtAnyStepResumes(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		writeFormat1(t, database)
		for number := 2; number <= migrations.Count(); number++ {
			interruptAtStep(t, database, number)

			// The step is cut short again, with its work done but not recorded. On PostgreSQL step 3 leaves its index behind.
			transact(t, database, func(tx *db.Tx) error {
				_, err := migrations.RunStep(tx, number)
				expect.NoError(t, err)
				return errCutShort
			})
		}

		e := testengine.Open(t, database)
		e.DB.FinishMigration(t.Context())
		e.ExpectRows(fmt.Sprint("arauto_format WHERE step = ", migrations.Count()), 1)
		e.ExpectRows("alerts", 1)
		e.ExpectRows("events_in_feed WHERE org_id = 1", oldEvents)
		e.ExpectRows("deliveries_in_log WHERE webhook_ref = 1", oldEvents)
		newest := testengine.Read(e, func(tx *store.Tx) (*store.FeedPage, error) {
			return tx.For(1).Events().Feed(store.FeedQuery{Patterns: hook.Patterns{"type0"}, NewestFirst: true, Limit: 1})
		}).Items[0]
		expect.Equal(t, newest.ID, strconv.Itoa(oldEvents))
		expect.Equal(t, string(newest.Data), "7")

		if database.URL == "" {
			e.ExpectRows("pragma_integrity_check WHERE integrity_check = 'ok'", 1)
			e.ExpectRows("deferred_feed", oldEvents)
			e.ExpectRows("sqlite_schema WHERE name LIKE '%autoindex_deliveries%'", 0)
		}
	})
}

// interruptAtStep starts a server, and stops it when it begins a step.
func interruptAtStep(t *testing.T, database testdb.Database, number int) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	options := testengine.StoreOptions(t, database)
	startOfStep := fmt.Sprintf("step=%d of=%d doing", number, migrations.Count())
	options.Log = slog.New(slog.NewTextHandler(interrupter{startOfStep, cancel}, nil))

	if opened, err := store.Open(ctx, options); err == nil {
		opened.FinishMigration(ctx)
		expect.NoError(t, opened.Close())
	}
	if ctx.Err() == nil {
		t.Fatalf("step %d never began", number)
	}
}

func TestOnlyABreakingStepShutsThisReleaseOut(t *testing.T) {
	testengine.Each(t, func(t *testing.T, running *testengine.Engine) {
		database := running.Database
		database.Exec(t, "UPDATE arauto_format SET step = 999")
		testengine.Open(t, database).NewWebhook()
		expect.NoError(t, running.DB.Ping(t.Context()))

		database.Exec(t, "UPDATE arauto_format SET oldest_step = 999")
		_, err := store.Open(t.Context(), testengine.StoreOptions(t, database))
		expect.Error(t, err, "step 999", "run a newer Arauto")
		if !running.DB.IsShared() {
			return
		}
		_, err = running.Committer.Publish(t.Context(), testengine.Publication(1, testengine.Wanted, 1))
		expect.Equal(t, hook.IsTransient(err), true)
		expect.Equal(t, hook.IsTransient(running.DB.Ping(t.Context())), true)
	})
}

func TestACommandUpgradesOnlyWhereNoServerRuns(t *testing.T) {
	database := testdb.SQLite(t)
	writeFormat1(t, database)
	options := testengine.StoreOptions(t, database)
	options.LockOutServer = func() (func() error, error) { return nil, io.ErrClosedPipe }
	_, err := store.Open(t.Context(), options)
	expect.Error(t, err, "upgrade the server first")

	isUnlocked := false
	options.LockOutServer = func() (func() error, error) {
		return func() error {
			isUnlocked = true
			return nil
		}, nil
	}
	opened, err := store.Open(t.Context(), options)
	expect.NoError(t, err)
	expect.NoError(t, opened.Close())
	expect.Equal(t, isUnlocked, true)
}

func TestTheSchemaMayBeSharedAndPublished(t *testing.T) {
	t.Parallel()
	for name, wasFormat1 := range map[string]bool{"a new database": false, "a database of format 1": true} {
		t.Run(name, func(t *testing.T) {
			database := testdb.Postgres(t)
			if wasFormat1 {
				writeFormat1(t, database)
				database.Exec(t, "ALTER TABLE installation ADD PRIMARY KEY (last_org_id)") // An operator may have done this.
			}
			testdb.Exec(t, database.URL, `CREATE PUBLICATION capture FOR ALL TABLES;
				CREATE TABLE goose_db_version (id serial PRIMARY KEY, version_id bigint, is_applied boolean);
				INSERT INTO goose_db_version (version_id, is_applied) VALUES (20260101, TRUE)`)

			e := testengine.Open(t, database)
			e.UpdateInstallation(func(tx *store.Tx) error { return tx.Installation().RaiseAccessRevision() })
			e.ExpectRows("goose_db_version", 1)
			e.ExpectRows(`pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace
				AND NOT EXISTS (SELECT 1 FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary)`, 0)
		})
	}
}

func TestAnOrgOfFormat2IsFoundByItsPlainSpelling(t *testing.T) {
	const firstStepOfFormat3 = 7
	database := testdb.SQLite(t)
	writeFormat1(t, database)
	interruptAtStep(t, database, firstStepOfFormat3)
	transact(t, database, func(tx *db.Tx) error {
		return tx.Script(`
			INSERT INTO orgs (id, name, external_id, admin_emails, search_text, locale, allow_networks, created_at)
			VALUES (1, 'Łódź', '', '', 'łodz ', 'en', '', 1)`)
	})
	testengine.Open(t, database).ExpectRows("orgs WHERE search_text = 'lodz '", 1)
}
