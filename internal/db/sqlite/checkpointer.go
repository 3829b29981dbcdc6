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
	// overgrownPages is twice the WAL length at which the writer checkpoints automatically. SQLite resets the WAL
	// only when no reader uses it, so the WAL would grow without limit if readers always overlapped.
	overgrownPages = 16384
)

// checkpointer copies the WAL into the database in the background. Only the writer's own checkpoint can reset the
// WAL. The background work leaves little for that checkpoint to copy, so it blocks writes only briefly.
type checkpointer struct {
	// file stays open as long as any connection is, because closing it would drop this process's locks on it.
	file    *os.File
	due     chan struct{}
	stopped chan struct{}
	// rowsWritten is guarded by ownership of the write connection.
	rowsWritten int
}

// startCheckpointer starts the background goroutine. The goroutine calls emptyWAL only when the WAL exceeds
// overgrownPages, because emptyWAL blocks the writer.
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

// CountDeleted counts deleted bytes towards the next checkpoint. Use it when a deletion overwrites much more data
// than its parameters contain. It does nothing on PostgreSQL.
func CountDeleted(tx *db.Tx, bytes int) {
	if writer, ok := tx.Session().(*session); ok {
		writer.checkpointer.count(bytes / pageBytes)
	}
}
