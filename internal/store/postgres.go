package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

const (
	postgresConnections = 16
	// statementTimeout is kept here and not by the server, which may be the thing that hangs.
	statementTimeout = 20 * time.Second

	// The keys of the advisory locks, which spell "arauto" and a number.
	migrationLock, clusterLock = 0x61726175746f01, 0x61726175746f02
)

var postgresTypes = strings.NewReplacer(
	"{BYTES}", "BYTEA",
	"{NAME}", `TEXT COLLATE "C"`,
	"{ROW KEY}", "BIGINT PRIMARY KEY",
	"{ROW NUMBER}", "BIGINT NOT NULL",
	"{OTHER KEY}", "PRIMARY KEY",
	"{CLUSTERED}", "",
	"{OFTEN UPDATED}", "WITH (fillfactor = 50)",
	"{CREATE IDS}", "CREATE SEQUENCE ids",
)

// Every setting is local to its transaction, because behind PgBouncer a session is not ours to keep.
// The idle timeout frees the locks of a node that has frozen, and a server's
// synchronous_commit = off would acknowledge events that a crash could lose.
var postgresBegin = [...]string{
	reading: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = '5s'; SET LOCAL jit = off",
	writing: `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5s'; SET LOCAL jit = off;
		SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`,
}

// ParsePostgresURL reads a URL into settings that work through PgBouncer's
// transaction mode too. Its error does not quote the URL, which may hold a password.
func ParsePostgresURL(url string) (*pgx.ConnConfig, error) {
	if !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		return nil, errors.New("must start with postgres://")
	}
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, errors.New("is not a valid PostgreSQL URL; check its parameters, and percent-encode any @ : / ? # in the password")
	}
	if !strings.Contains(url, "default_query_exec_mode") {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe // no named statements
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 5*time.Second)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "arauto")
	config.RuntimeParams["client_encoding"] = "UTF8"
	// A pooler may hand over a connection that listens, whose notifications would otherwise pile up.
	config.OnNotification = func(*pgconn.PgConn, *pgconn.Notification) {}
	return config, nil
}

type postgresDatabase struct {
	config *pgx.ConnConfig
	db     *sql.DB
	// spread holds each statement as it is written for several inputs.
	spread sync.Map
}

func openPostgres(ctx context.Context, url string) (*postgresDatabase, error) {
	config, err := ParsePostgresURL(url)
	if err != nil {
		return nil, err
	}
	database := &postgresDatabase{config: config, db: stdlib.OpenDB(*config)}
	database.db.SetMaxOpenConns(postgresConnections)
	database.db.SetMaxIdleConns(postgresConnections)
	database.db.SetConnMaxIdleTime(5 * time.Minute)
	if err := database.migrate(ctx); err != nil {
		return nil, errors.Join(err, database.close())
	}
	return database, nil
}

// migrate has nodes that start together take turns. The lock is a transaction's, on
// a connection of its own, because a session's lock would be lost in a pooler.
func (d *postgresDatabase) migrate(ctx context.Context) error {
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		turn, err := d.db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		// Those who waited inside a transaction could use up a pooler's connections.
		var ours bool
		if err = turn.QueryRowContext(ctx, "SELECT pg_try_advisory_xact_lock($1)", migrationLock).Scan(&ours); ours {
			err = migrate(ctx, d.db, goose.DialectPostgres, postgresTypes)
		}
		if _ = turn.Rollback(); ours || err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (d *postgresDatabase) close() error { return d.db.Close() }

func (d *postgresDatabase) begin(ctx context.Context, mode txMode) (session, error) {
	waiting, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	for {
		conn, err := d.db.Conn(waiting)
		if err != nil {
			return nil, err
		}
		if _, err = conn.ExecContext(waiting, postgresBegin[mode]); err == nil {
			return &postgresSession{ctx: ctx, conn: conn, database: d}, nil
		}
		broken := conn.Raw(func(raw any) error {
			if raw.(*stdlib.Conn).Conn().IsClosed() {
				return driver.ErrBadConn
			}
			return nil
		})
		_ = conn.Close()
		// After a restart of the server the pool is full of dead connections; take the next.
		if broken == nil || waiting.Err() != nil || d.db.Stats().Idle == 0 {
			return nil, err
		}
	}
}

type postgresSession struct {
	ctx      context.Context
	conn     *sql.Conn
	database *postgresDatabase
}

func (s *postgresSession) run(statement string, inputs []args, scan scanner) (err error) {
	input := inputs[0]
	if len(inputs) > 1 {
		if statement, input, err = s.database.together(statement, inputs); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(s.ctx, statementTimeout)
	defer cancel()
	if scan == nil {
		_, err = s.conn.ExecContext(ctx, statement, input...)
		return err
	}
	rows, err := s.conn.QueryContext(ctx, statement, input...)
	if err != nil {
		return err
	}
	return scanAll(rows, scan)
}

func (s *postgresSession) nextIDs(count int) (ids []int64, err error) {
	err = s.run("SELECT nextval('ids') FROM generate_series(1, $1::int)", []args{{count}}, onto(&ids))
	return ids, err
}

func (s *postgresSession) end(commit bool) error {
	s.ctx = context.WithoutCancel(s.ctx)
	statement := "ROLLBACK"
	if commit {
		statement = "COMMIT"
	}
	err := s.run(statement, []args{nil}, nil)
	_ = s.conn.Close()
	return err
}
