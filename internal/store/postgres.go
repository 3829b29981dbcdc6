package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

const (
	postgresConnections = 16
	// A writer spends most of a commit waiting on round trips, which another can use. More than two only shrink
	// the groups, but there are two more for the orgs that flood.
	postgresWriters = 4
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

// ParsePostgresURL reads a URL into settings that work through PgBouncer's
// transaction mode too. Its error does not quote the URL, which may hold a password.
func ParsePostgresURL(url string) (*pgx.ConnConfig, error) {
	if !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		return nil, errors.New("must start with postgres://")
	}
	config, err := pgx.ParseConfig(url)
	// An @ in the database's name or the host is the tail of a password, which errors would then print.
	if err != nil || strings.Contains(config.Database+config.Host, "@") {
		return nil, errors.New("is not a valid PostgreSQL URL; check its parameters, and percent-encode any @ : / ? # in the password")
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe // no named statements
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 5*time.Second)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "arauto")
	config.RuntimeParams["client_encoding"] = "UTF8"
	// A pooler may hand over a connection that listens, whose notifications would otherwise pile up.
	config.OnNotification = func(*pgconn.PgConn, *pgconn.Notification) {}
	return config, nil
}

type postgresDatabase struct {
	pool, heart *pgxpool.Pool
	// direct is false behind a pooler.
	direct bool
	// node names this process's transactions to the server.
	node string
	// spread holds each statement as it is written for several inputs.
	spread sync.Map
}

func openPostgres(ctx context.Context, url, node string) (*postgresDatabase, error) {
	config, err := ParsePostgresURL(url)
	if err != nil {
		return nil, err
	}
	db := stdlib.OpenDB(*config)
	direct, err := isDirect(ctx, db)
	if err == nil {
		err = migrateInTurn(ctx, db)
	}
	if err := errors.Join(err, db.Close()); err != nil {
		return nil, err
	}
	if direct {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheStatement // which saves planning each statement every time
	}
	pooling, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	pooling.ConnConfig, pooling.MaxConns, pooling.MaxConnIdleTime = config, postgresConnections, 5*time.Minute
	if direct {
		pooling.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, settings, node, false)
			return err
		}
	}
	database := &postgresDatabase{node: node, direct: direct}
	if database.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), pooling.Copy()); err != nil {
		return nil, err
	}
	pooling.MinConns, pooling.MaxConns = 0, 1
	database.heart, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), pooling)
	return database, err
}

// isDirect reports whether a connection is one backend's for good. A pooler greets its clients with a process id of its own making.
func isDirect(ctx context.Context, db *sql.DB) (direct bool, _ error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return false, err
	}
	err = conn.Raw(func(raw any) error {
		native := raw.(*stdlib.Conn).Conn()
		return native.QueryRow(ctx, "SELECT pg_backend_pid() = $1::bigint", int64(native.PgConn().PID())).Scan(&direct)
	})
	return direct, errors.Join(err, conn.Close())
}

// migrateInTurn has nodes that start together take turns. The lock is a transaction's, on
// a connection of its own, because a session's lock would be lost in a pooler.
func migrateInTurn(ctx context.Context, db *sql.DB) error {
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		turn, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		// Those who waited inside a transaction could use up a pooler's connections.
		var ours bool
		if err = turn.QueryRowContext(ctx, "SELECT pg_try_advisory_xact_lock($1)", migrationLock).Scan(&ours); ours {
			err = migrate(ctx, db, goose.DialectPostgres, postgresTypes)
		}
		if _ = turn.Rollback(); ours || err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (d *postgresDatabase) close() error {
	d.pool.Close()
	d.heart.Close()
	return nil
}

// settings hold for a transaction where $2 is true, and otherwise for the session, which behind a pooler is not ours to keep.
//
// The idle timeout frees the locks of a node that has frozen. Every statement has an index to use, and must keep to it
// though it was planned while its table was small. A server's synchronous_commit = off would acknowledge events that a crash could lose.
const settings = `SELECT set_config('idle_in_transaction_session_timeout', '5s', $2), set_config('jit', 'off', $2),
	set_config('enable_seqscan', 'off', $2), set_config('enable_hashjoin', 'off', $2), set_config('enable_mergejoin', 'off', $2),
	set_config('enable_bitmapscan', 'off', $2), set_config('plan_cache_mode', 'force_generic_plan', $2),
	set_config('application_name', 'arauto ' || $1, $2),
	set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), $2)`

func (d *postgresDatabase) begin(ctx context.Context, mode txMode) (session, error) {
	waiting, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	pool := d.pool
	if mode == beating {
		pool = d.heart
	}
	conn, err := pool.Acquire(waiting)
	if err != nil {
		return nil, err
	}
	s := &postgresSession{ctx: ctx, conn: conn, database: d}
	if mode == reading {
		s.unsent.Queue("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
	} else {
		s.unsent.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
	}
	if !d.direct {
		s.unsent.Queue(settings, d.node, true)
	}
	return s, nil
}

// postgresSession holds back each statement that returns nothing, and sends it
// with the next that does, or with the commit. Its error surfaces then.
type postgresSession struct {
	ctx        context.Context
	conn       *pgxpool.Conn
	database   *postgresDatabase
	unsent     pgx.Batch
	pipelining bool
}

func (s *postgresSession) run(statement string, inputs []args, scan scanner) (err error) {
	input := inputs[0]
	if len(inputs) > 1 {
		if statement, input, err = s.database.together(statement, inputs); err != nil {
			return err
		}
	}
	queued := s.unsent.Queue(statement, input...)
	if scan == nil {
		return nil
	}
	queued.Query(func(rows pgx.Rows) error { return scanAll(rows, scan) })
	if s.pipelining {
		return nil
	}
	return s.flush()
}

func (s *postgresSession) flush() error {
	ctx, cancel := context.WithTimeout(s.ctx, statementTimeout)
	defer cancel()
	batch := s.unsent
	s.unsent = pgx.Batch{}
	return s.conn.SendBatch(ctx, &batch).Close()
}

func (s *postgresSession) drawIDs(count int, ids *[]int64) error {
	return s.run("SELECT nextval('ids') FROM generate_series(1, $1::int)", []args{{count}}, onto(ids))
}

func (s *postgresSession) pipeline(statements func() error) error {
	s.pipelining = true
	err := statements()
	if s.pipelining = false; err != nil {
		return err
	}
	return unavailable(s.flush())
}

func (*postgresSession) turn() (turn, error) { return turn{}, nil }

func (s *postgresSession) end(commit bool) (err error) {
	const idle = 'I'
	defer s.conn.Release()
	s.ctx = context.WithoutCancel(s.ctx)
	if commit {
		s.unsent.Queue("COMMIT")
		err = s.flush()
	}
	if s.conn.Conn().PgConn().TxStatus() != idle {
		ctx, cancel := context.WithTimeout(s.ctx, statementTimeout)
		defer cancel()
		_ = s.conn.Conn().PgConn().Exec(ctx, "ROLLBACK").Close() // if it fails, the pool drops the connection
	}
	return err
}
