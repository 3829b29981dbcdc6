package postgres

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/arauto-webhooks/arauto/internal/db"
)

// hints notify the other nodes of this node's commits, so that they need not wait for their next poll. Correctness
// does not depend on hints. No hints are sent through a pooler, which would lose them.
type hints struct {
	committed chan struct{}
	isAlone   atomic.Bool
}

// SetAlone says whether this is the cluster's only node, which need not send hints.
func (d *Database) SetAlone(isAlone bool) { d.hints.isAlone.Store(isAlone) }

// Hint asks for a hint to be sent. It does not wait.
func (d *Database) Hint() {
	if d.hints.isAlone.Load() {
		return
	}
	select {
	case d.hints.committed <- struct{}{}:
	default:
	}
}

// ExchangeHints sends this node's hints, and calls heard for those of other nodes, until ctx ends.
func (d *Database) ExchangeHints(ctx context.Context, heard func()) {
	if !d.isDirect {
		return
	}
	var listening sync.WaitGroup
	defer listening.Wait()
	listening.Go(func() {
		for ctx.Err() == nil {
			if !d.isShortOfConnections() {
				d.listen(ctx, heard)
			}
			db.Sleep(ctx, time.Second)
		}
	})

	for {
		select {
		case <-ctx.Done():
			return
		case <-d.hints.committed:
		}
		// NOTIFY holds a lock on the whole server until its commit. So it has a transaction to itself, and is sent seldom.
		sending, cancel := context.WithTimeout(ctx, statementTimeout)
		_, _ = d.pool.Exec(sending, "SELECT pg_notify('arauto', $1)", d.Node)
		cancel()
		db.Sleep(ctx, 10*time.Millisecond)
	}
}

// listen calls heard for each hint from another node. It returns when its connection fails, or when the server is
// short of connections.
func (d *Database) listen(ctx context.Context, heard func()) {
	config := d.pool.Config().ConnConfig
	config.OnNotification = func(_ *pgconn.PgConn, hint *pgconn.Notification) {
		if hint.Payload != d.Node {
			heard()
		}
	}
	conn, err := pgconn.ConnectConfig(ctx, &config.Config)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close(ctx) }()

	for ctx.Err() == nil && !d.isShortOfConnections() {
		if err := listenForASecond(ctx, conn); err != nil {
			return
		}
	}
}

// listenForASecond repeats the LISTEN each time, which shows that the connection is alive.
func listenForASecond(ctx context.Context, conn *pgconn.PgConn) error {
	asking, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	if err := conn.Exec(asking, "LISTEN arauto").Close(); err != nil {
		return err
	}

	waiting, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for waiting.Err() == nil && !conn.IsClosed() {
		_ = conn.WaitForNotification(waiting) // A notification goes to OnNotification.
	}
	return nil
}
