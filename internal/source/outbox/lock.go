package outbox

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// lockClass is the first half of the advisory lock's key, and spells "arau". The second half is the table's oid.
	lockClass = 0x61726175
	// frozenAfter is the age of a transaction at which its node counts as frozen.
	frozenAfter = 20 * time.Second
	// evictInterval is how often a node without the lock looks for a frozen node.
	evictInterval = 5 * time.Second
)

// tryLock takes the outbox's lock until the transaction ends, and reports whether it got the lock.
func (s *Source) tryLock(ctx context.Context, tx pgx.Tx) (bool, error) {
	const query = "SELECT pg_try_advisory_xact_lock($1, $2::text::regclass::oid::int)"
	var hasLock bool
	if err := tx.QueryRow(ctx, query, lockClass, s.Table.quoted()).Scan(&hasLock); err != nil {
		return false, fmt.Errorf("lock the outbox: %w", err)
	}
	if hasLock {
		return true, nil
	}
	return false, s.evictFrozenNode(ctx, tx)
}

// evictFrozenNode ends the session of a node that has had the lock for too long.
// If a node freezes while PostgreSQL is sending it rows, its session is not idle, so the idle timeout does not end it.
func (s *Source) evictFrozenNode(ctx context.Context, tx pgx.Tx) error {
	if time.Now().Before(s.evictAt) {
		return nil
	}
	s.evictAt = time.Now().Add(evictInterval)

	const query = `
		SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE locktype = 'advisory' AND granted
			AND classid = $1::int::oid AND objid = $2::text::regclass::oid AND objsubid = 2
			AND datname = current_database() AND usename = current_user AND xact_start < now() - $3::interval`
	if _, err := tx.Exec(ctx, query, lockClass, s.Table.quoted(), frozenAfter); err != nil {
		return fmt.Errorf("take the lock from a frozen node: %w", err)
	}
	return nil
}
