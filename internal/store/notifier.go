package store

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// notifier tells the other nodes that this one has committed something, so that they
// look sooner than their next poll. It is only a hint, and behind a pooler, which would lose it, none is sent.
type notifier struct {
	node      string
	committed chan struct{}
	// alone spares a cluster of one the cost.
	alone atomic.Bool
}

func (n *notifier) notify() {
	if n == nil || n.alone.Load() {
		return
	}
	select {
	case n.committed <- struct{}{}:
	default:
	}
}

// IsShared reports whether other nodes may be using the database.
func (s *Store) IsShared() bool { return s.notifier != nil }

// ExchangeHints runs until ctx ends. When another node has committed, listeners get a [Commit] that is Elsewhere.
func (s *Store) ExchangeHints(ctx context.Context) {
	database := s.database.(*postgresDatabase)
	if !database.direct {
		return
	}
	var listening sync.WaitGroup
	defer listening.Wait()
	listening.Go(func() {
		for ctx.Err() == nil {
			if !database.isShortOfConnections() {
				s.listenForHints(ctx, database)
			}
			pause(ctx, time.Second)
		}
	})
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.notifier.committed:
		}
		// NOTIFY holds a lock on the whole server until its commit, so it has a transaction to itself, and is rationed.
		sending, cancel := context.WithTimeout(ctx, statementTimeout)
		_, _ = database.pool.Exec(sending, "SELECT pg_notify('arauto', $1)", s.notifier.node)
		cancel()
		pause(ctx, 10*time.Millisecond)
	}
}

func (s *Store) listenForHints(ctx context.Context, database *postgresDatabase) {
	config := database.pool.Config().ConnConfig
	config.OnNotification = func(_ *pgconn.PgConn, hint *pgconn.Notification) {
		if hint.Payload != s.notifier.node {
			s.tell(&Commit{Elsewhere: true})
		}
	}
	conn, err := pgconn.ConnectConfig(ctx, &config.Config)
	if err != nil {
		return
	}
	// It listens anew every second, which shows that the connection is alive.
	for err == nil && ctx.Err() == nil && !database.isShortOfConnections() {
		asking, cancel := context.WithTimeout(ctx, statementTimeout)
		err = conn.Exec(asking, "LISTEN arauto").Close()
		cancel()
		waiting, cancel := context.WithTimeout(ctx, time.Second)
		for heard := err == nil; heard; {
			heard = conn.WaitForNotification(waiting) == nil
		}
		cancel()
	}
	_ = conn.Close(ctx)
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}
