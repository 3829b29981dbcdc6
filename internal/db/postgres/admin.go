package postgres

import (
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/arauto-webhooks/arauto/internal/db"
)

// The keys of the advisory locks spell "arauto" and a number.
const (
	migrationLock = 0x61726175746f01
	clusterLock   = 0x61726175746f02
)

// Now is SQL for the server's clock, in the form in which times are stored.
const Now = "(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000)::bigint"

// TryLockMigration takes the lock on the format until the transaction ends. It reports false if another node has it.
// It does not wait, because nodes that waited inside a transaction could use up a pooler's connections.
func TryLockMigration(tx *db.Tx) (bool, error) {
	return db.QueryValue[bool](tx, "SELECT pg_try_advisory_xact_lock($1)", migrationLock)
}

// LockCluster keeps nodes from joining or renewing their leases until the transaction ends.
func LockCluster(tx *db.Tx) error { return tx.Exec("SELECT pg_advisory_xact_lock($1)", clusterLock) }

// CheckNoNodes returns an error if a node is running, and keeps nodes from joining until the transaction ends.
func CheckNoNodes(tx *db.Tx) error {
	if err := LockCluster(tx); err != nil {
		return err
	}
	running, err := db.QueryValue[int](tx, "SELECT COUNT(*) FROM nodes WHERE expires_at > "+Now)
	if err != nil {
		return err
	}
	if running > 0 {
		return fmt.Errorf("%d nodes are running on this database, or were killed and their leases "+
			"have yet to run out; stop them first", running)
	}
	return nil
}

// RunOutside runs statements on another connection, outside any transaction and with no time limit.
func RunOutside(tx *db.Tx, statements ...string) error {
	ctx := tx.Context()
	database := tx.Session().(*session).database
	pooled, err := database.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	conn := pooled.Hijack() // Its settings must not go back to the pool.
	defer func() { _ = conn.Close(ctx) }()

	if database.isDirect {
		statements = append([]string{"SET statement_timeout = 0; SET lock_timeout = 0"}, statements...)
	}
	for _, statement := range statements {
		if err := conn.PgConn().Exec(ctx, statement).Close(); err != nil {
			return err
		}
	}
	return nil
}

// LoadTable fills a table with the rows that next returns, until next returns nil. It returns the table's final row
// count.
func LoadTable(tx *db.Tx, table string, columns []string, next func() ([]any, error)) (int64, error) {
	ctx := tx.Context()
	s := tx.Session().(*session)
	if err := s.flush(); err != nil {
		return 0, err
	}
	// These run on the bare connection, since they may take longer than statementTimeout.
	if _, err := s.conn.CopyFrom(ctx, pgx.Identifier{table}, columns, pgx.CopyFromFunc(next)); err != nil {
		return 0, err
	}
	if _, err := s.conn.Exec(ctx, "ANALYZE "+table); err != nil {
		return 0, err
	}
	var count int64
	err := s.conn.QueryRow(ctx, "SELECT COUNT(*) FROM "+table).Scan(&count)
	return count, err
}
