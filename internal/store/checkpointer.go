package store

import (
	"context"
	"database/sql"
	"os"
)

// checkpointer moves SQLite's WAL into the database beside the writer. The writer's own
// checkpoint, which alone can start the WAL afresh, then finds little left, and holds up no one for long.
type checkpointer struct {
	// file stays open while any connection is, because closing it would drop this process's locks on it.
	file         *os.File
	due, stopped chan struct{}
	rowsWritten  int
}

func startCheckpointer(db *sql.DB, file *os.File) *checkpointer {
	c := &checkpointer{file: file, due: make(chan struct{}, 1), stopped: make(chan struct{})}
	go func() {
		defer close(c.stopped)
		for range c.due { // what fails here is left to the writer
			_, _ = db.ExecContext(context.Background(), "PRAGMA wal_checkpoint(PASSIVE)")
			_ = file.Sync() // SQLite syncs only a checkpoint that has caught up
		}
	}()
	return c
}

// wrote is called only by the holder of the write connection.
func (c *checkpointer) wrote(rows int) {
	const rowsPerCheckpoint = 2000
	if c.rowsWritten += rows; c.rowsWritten < rowsPerCheckpoint {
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
