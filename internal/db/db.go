// Package db runs SQL transactions on SQLite or PostgreSQL, and maps rows to structs. It does not depend on Arauto's
// schema.
//
// The subpackages sqlite and postgres are its two drivers. Every error that it returns says
// whether the same call may work later: see [hook.IsTransient].
package db

import (
	"context"
	"fmt"
	"time"
)

// Mode says what a transaction is for.
type Mode int

const (
	// Read sees one snapshot of the database, and changes nothing.
	Read Mode = iota
	// Write is on disk once it has committed.
	Write
	// Heartbeat writes on a connection of its own, so that it never queues behind writers that wait for a lock.
	Heartbeat
	// Migrate writes without checking the database's format.
	Migrate
)

// Driver is an open database.
type Driver interface {
	// Begin takes a connection and starts a transaction on it.
	Begin(ctx context.Context, mode Mode) (Session, error)
	Close() error
}

// Session is one connection in a transaction. Only [Tx] calls it.
type Session interface {
	IsPostgres() bool
	// Run runs a statement once for each input, and passes each row of the results to scan.
	// Scan is nil for a statement that returns no rows.
	Run(statement string, inputs []Args, scan Scanner) error
	// RunBulk has the effect of Run, in as few statements as the database needs.
	RunBulk(statement Bulk, inputs []Args, scan Scanner) error
	// RunScript runs statements that take no input, however long they take.
	RunScript(ctx context.Context, script string) error
	// DrawIDs allocates count new ids and appends them to ids. The ids increase and are never reused.
	DrawIDs(count int, ids *[]int64) error
	// Pipeline runs statements that do not need each other's results, in one round trip if it can.
	Pipeline(statements func() error) error
	// WriteCount returns the transaction's position in the order of all writes. It returns the zero value if the
	// database allows concurrent writers.
	WriteCount() (WriteCount, error)
	// End commits or rolls back, and releases the connection.
	End(commit bool) error
}

// Args are the values of a statement's $1, $2 and so on.
type Args []any

// Bulk is a statement for many inputs, written once for each database.
type Bulk struct {
	// SQLite runs once for each input, since a call is cheap there.
	SQLite string
	// Postgres runs once. It gets each parameter as an array with one element for each input.
	Postgres string
}

// WriteCount is the position of a write transaction in the order of all writes. The zero value means that the
// position is unknown.
type WriteCount struct {
	// Own counts this process's write transactions.
	Own int64
	// Others changes whenever another process has written.
	Others int64
}

// Follows reports whether nothing was written between an earlier transaction and this one.
func (c WriteCount) Follows(earlier WriteCount) bool {
	return earlier != WriteCount{} && c == WriteCount{Own: earlier.Own + 1, Others: earlier.Others}
}

// CheckFormat rejects a database whose format needs a migration step that this release does not have.
func CheckFormat(neededStep, knownSteps int) error {
	if neededStep <= knownSteps {
		return nil
	}
	return fmt.Errorf("the database's format needs a release that knows migration step %d, "+
		"and this one knows only %d; run a newer Arauto", neededStep, knownSteps)
}

// Sleep waits for the given duration. It returns early if ctx ends.
func Sleep(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}
