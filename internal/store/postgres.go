package store

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/arauto-webhooks/arauto/internal/db/pgurl"
)

const (
	// postgresConnections are four for the writers, four for reads of each kind, two for other writes, one for parking, and one for upkeep.
	postgresConnections = 16
	// A writer spends most of a commit waiting on round trips, which another can use. More than two only shrink
	// the groups, but there are two more for the orgs that flood.
	postgresWriters = 4
	// statementTimeout is kept here and not by the server, which may be the thing that hangs.
	statementTimeout = 3 * time.Second

	// The keys of the advisory locks, which spell "arauto" and a number.
	migrationLock, clusterLock = 0x61726175746f01, 0x61726175746f02
)

// ParsePostgresURL reads a URL into settings that work through PgBouncer's
// transaction mode too. Its error does not quote the URL, which may hold a password.
func ParsePostgresURL(url string) (*pgx.ConnConfig, error) {
	if !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		return nil, errors.New("must start with postgres://")
	}
	config, err := pgurl.Parse(url)
	if err != nil {
		return nil, err
	}
	// An @ in the database's name or the host is the tail of a password, which errors would then print.
	if strings.Contains(config.Database+config.Host, "@") {
		return nil, pgurl.ErrMalformed
	}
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
	node     string
	encoding string
	// reconnectedAt is when the connections were last dropped, in seconds since 1970.
	reconnectedAt atomic.Int64
	// refusedAt is when the server last had no connection to spare, likewise.
	refusedAt atomic.Int64
}

func openPostgres(ctx context.Context, url, node string) (*postgresDatabase, error) {
	config, err := ParsePostgresURL(url)
	if err != nil {
		return nil, err
	}
	database := &postgresDatabase{node: node}
	if err := database.inspect(ctx, config); err != nil {
		return nil, err
	}
	pooling, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	pooling.ConnConfig, pooling.MaxConns, pooling.MaxConnIdleTime = config, postgresConnections, 5*time.Minute
	// A ping of a dead connection would hold its place in the pool for many seconds. The first that fails drops them all instead.
	pooling.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	if database.direct {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheStatement // which saves planning each statement every time
		pooling.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, settings, node, false)
			return err
		}
	}
	if database.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), pooling.Copy()); err != nil {
		return nil, err
	}
	pooling.MinConns, pooling.MaxConns = 0, 1
	database.heart, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), pooling)
	return database, err
}

// inspect finds out whether a connection is one backend's for good. A pooler greets its clients with a process id of its own making.
func (d *postgresDatabase) inspect(ctx context.Context, config *pgx.ConnConfig) error {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	err = conn.QueryRow(ctx, "SELECT pg_backend_pid() = $1::bigint, current_setting('server_encoding')", int64(conn.PgConn().PID())).Scan(&d.direct, &d.encoding)
	return errors.Join(err, conn.Close(ctx))
}

// reconnect drops every connection, since when one is dead or read-only so are the others,
// and only new ones look for the primary. It acts once a second at most.
func (d *postgresDatabase) reconnect() {
	if now := time.Now().Unix(); d.reconnectedAt.Swap(now) != now {
		d.pool.Reset()
		d.heart.Reset()
	}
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
	conn, err := d.acquire(ctx, mode)
	if err != nil {
		return nil, err
	}
	s := &postgresSession{ctx: ctx, conn: conn, database: d}
	if mode == reading {
		s.unsent.Queue("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
		// The server ends a slow read first. Given up from this side, it would cost the connection and look like an outage.
		s.unsent.Queue("SET LOCAL statement_timeout = 2500")
	} else {
		s.unsent.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
	}
	if !d.direct {
		s.unsent.Queue(settings, d.node, true)
	}
	if mode != migrating {
		// Another node may upgrade the format at any time. A step that breaks this release locks the table first.
		s.unsent.Queue("SELECT oldest_step FROM arauto_format").QueryRow(func(row pgx.Row) error {
			var stored format
			return cmp.Or(row.Scan(&stored.oldestStep), stored.check())
		})
	}
	return s, nil
}

// acquire makes do with the connections that the node has, if the server will give it no more.
func (d *postgresDatabase) acquire(ctx context.Context, mode txMode) (*pgxpool.Conn, error) {
	const tooManyConnections = "53300"
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	pool := d.pool
	if mode == beating {
		pool = d.heart
	}
	for {
		conn, err := pool.Acquire(ctx)
		if sqlState(err) != tooManyConnections {
			return conn, err
		}
		d.refusedAt.Store(time.Now().Unix())
		for pool = d.pool; pool.Stat().IdleConns() == 0; pause(ctx, time.Millisecond) {
			if ctx.Err() != nil {
				return nil, err
			}
		}
	}
}

func (d *postgresDatabase) isShortOfConnections() bool {
	return time.Since(time.Unix(d.refusedAt.Load(), 0)) < time.Minute
}
