package sqlite

import (
	"context"
	"database/sql"
	"os"

	"github.com/arauto-webhooks/arauto/internal/db"
)

const (
	pageBytes = 4096
	// rowsPerCheckpoint is how much is written between two checkpoints.
	rowsPerCheckpoint = 2000
	// overgrownPages is twice the length at which the writer checkpoints by itself. The WAL starts afresh
	// only when nobody reads from it, so it would grow without end under readers that always overlap.
	overgrownPages = 16384
)

// checkpointer moves the WAL into the database while the writer goes on. Only the writer's own checkpoint
// can start the WAL afresh. That checkpoint then finds little left to do, and holds nobody up for long.
type checkpointer struct {
	// file stays open as long as any connection is, because closing it would drop this process's locks on it.
	file    *os.File
	due     chan struct{}
	stopped chan struct{}
	// rowsWritten belongs to whoever holds the write connection.
	rowsWritten int
}

// startCheckpointer starts one. It calls emptyWAL, which holds the writer up, only for a WAL that is overgrown.
func startCheckpointer(pool *sql.DB, file *os.File, emptyWAL func(context.Context) (bool, error)) *checkpointer {
	c := &checkpointer{file: file, due: make(chan struct{}, 1), stopped: make(chan struct{})}
	go c.run(pool, emptyWAL)
	return c
}

// run ignores errors, since the writer's own checkpoint does whatever is left undone here.
func (c *checkpointer) run(pool *sql.DB, emptyWAL func(context.Context) (bool, error)) {
	defer close(c.stopped)
	ctx := context.Background()
	emptyAt := overgrownPages
	for range c.due {
		var pages int // It is -1 while another checkpoint runs.
		_ = pool.QueryRowContext(ctx, "PRAGMA wal_checkpoint(PASSIVE)").Scan(new(bool), &pages, new(int))
		_ = c.file.Sync() // SQLite syncs only after a checkpoint that has caught up.

		switch {
		case pages >= emptyAt:
			_, _ = emptyWAL(ctx)
			// A long reader, such as a backup, must not make the writer wait every time.
			emptyAt = pages + overgrownPages
		case pages >= 0 && pages < overgrownPages:
			emptyAt = overgrownPages
		}
	}
}

// countRows counts each row once, and a large row once more for each of its pages.
func (c *checkpointer) countRows(rows []db.Args) {
	count := len(rows)
	for _, row := range rows {
		for _, value := range row {
			blob, _ := value.([]byte)
			count += len(blob) / pageBytes
		}
	}
	c.count(count)
}

func (c *checkpointer) count(rows int) {
	c.rowsWritten += rows
	if c.rowsWritten < rowsPerCheckpoint {
		return
	}
	c.rowsWritten = 0
	select {
	case c.due <- struct{}{}:
	default:
	}
}

func (c *checkpointer) stop() {
	close(c.due)
	<-c.stopped
}

// CountDeleted brings the next checkpoint nearer, for a deletion that overwrites more than its statements show.
// It does nothing on PostgreSQL.
func CountDeleted(tx *db.Tx, bytes int) {
	if writer, ok := tx.Session().(*session); ok {
		writer.checkpointer.count(bytes / pageBytes)
	}
}
