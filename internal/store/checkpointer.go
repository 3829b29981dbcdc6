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

// starvedAt is twice the pages at which the writer checkpoints. A WAL starts afresh only when no one
// reads from it, so readers that always overlap would have it grow without end.
const starvedAt = 16384

const pageBytes = 4096

// startCheckpointer calls emptyWAL, which holds the writer up, only for a WAL that is starved.
func startCheckpointer(db *sql.DB, file *os.File, emptyWAL func(context.Context) (bool, error)) *checkpointer {
	c := &checkpointer{file: file, due: make(chan struct{}, 1), stopped: make(chan struct{})}
	go func() {
		defer close(c.stopped)
		ctx, emptyAt := context.Background(), starvedAt
		for range c.due { // what fails here is left to the writer
			var pages int // -1 while another checkpoint runs
			_ = db.QueryRowContext(ctx, "PRAGMA wal_checkpoint(PASSIVE)").Scan(new(bool), &pages, new(int))
			_ = file.Sync() // SQLite syncs only a checkpoint that has caught up
			switch {
			case pages >= emptyAt:
				_, _ = emptyWAL(ctx)
				emptyAt = pages + starvedAt // a long reader, such as a backup, must not cost a wait every time
			case pages >= 0 && pages < starvedAt:
				emptyAt = starvedAt
			}
		}
	}()
	return c
}

// wrote counts rows, and a large one once more for each page. Only the holder of the write connection calls it.
func (c *checkpointer) wrote(rows []args) {
	pages := 0
	for _, row := range rows {
		for _, value := range row {
			blob, _ := value.([]byte)
			pages += len(blob) / pageBytes
		}
	}
	c.count(len(rows) + pages)
}

func (c *checkpointer) count(rows int) {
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
