package db

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"time"
)

// Tx is a transaction. It is valid only inside the function that it was passed to.
type Tx struct {
	ctx     context.Context
	session Session
	now     time.Time
	meter   *Meter
	// failure is the error of the first statement that failed. After it, nothing may run or commit:
	// SQLite may have rolled back by itself, and would then commit each later statement alone.
	// PostgreSQL responds to COMMIT by rolling back, and reports no error.
	failure error
}

// Transact runs work in a transaction, and commits it if work returns nil.
func Transact(ctx context.Context, driver Driver, mode Mode, work func(*Tx) error) error {
	session, err := driver.Begin(ctx, mode)
	if err != nil {
		return Classify(err)
	}
	isCommitting := false
	defer func() {
		// This also runs after a panic, which must not keep the connection.
		if !isCommitting {
			_ = session.End(false)
		}
	}()

	tx := &Tx{ctx: ctx, session: session, now: time.Now().UTC().Truncate(time.Microsecond)}
	if err := work(tx); err != nil {
		return err
	}
	if tx.failure != nil {
		return tx.failure
	}
	isCommitting = true
	return Classify(session.End(true))
}

// Now is when the transaction began, as precisely as times are stored.
func (tx *Tx) Now() time.Time { return tx.now }

// Context is the context that the transaction began with.
func (tx *Tx) Context() context.Context { return tx.ctx }

// Session returns the driver's session. Only the driver packages should use it.
func (tx *Tx) Session() Session { return tx.session }

// IsPostgres reports whether the database is PostgreSQL, and not SQLite.
func (tx *Tx) IsPostgres() bool { return tx.session.IsPostgres() }

// Fail makes every later statement, and the commit, return err. It does nothing if err is nil.
func (tx *Tx) Fail(err error) {
	if tx.failure == nil {
		tx.failure = Classify(err)
	}
}

// Err returns the error that has ended the transaction, or nil if another statement may run.
func (tx *Tx) Err() error {
	tx.Fail(tx.ctx.Err())
	return tx.failure
}

// Exec runs a statement that returns no rows. On PostgreSQL its error may only show in a later call.
func (tx *Tx) Exec(statement string, input ...any) error {
	return tx.QueryEach(statement, []Args{input}, nil)
}

// ExecEach runs a statement that returns no rows, once for each input.
func (tx *Tx) ExecEach(statement string, inputs []Args) error {
	return tx.QueryEach(statement, inputs, nil)
}

// Query runs a statement, and passes each row to scan.
func (tx *Tx) Query(statement string, input Args, scan Scanner) error {
	return tx.QueryEach(statement, []Args{input}, scan)
}

// QueryEach runs a statement once for each input, and passes each row to scan.
func (tx *Tx) QueryEach(statement string, inputs []Args, scan Scanner) error {
	if len(inputs) > 0 && tx.Err() == nil {
		tx.Fail(tx.session.Run(statement, inputs, tx.meter.counting(scan)))
	}
	return tx.failure
}

// Bulk is [Tx.QueryEach] in one round trip. Scan is nil for a statement that returns no rows.
func (tx *Tx) Bulk(statement Bulk, inputs []Args, scan Scanner) error {
	if len(inputs) > 0 && tx.Err() == nil {
		tx.Fail(tx.session.RunBulk(statement, inputs, tx.meter.counting(scan)))
	}
	return tx.failure
}

// Script runs statements that take no input, with no time limit.
func (tx *Tx) Script(text string) error {
	if tx.Err() == nil {
		tx.Fail(tx.session.RunScript(tx.ctx, text))
	}
	return tx.failure
}

// Pipeline sends statements together. They must not need each other's results,
// because their rows may not be scanned until Pipeline returns.
func (tx *Tx) Pipeline(statements func() error) error {
	tx.Fail(tx.session.Pipeline(statements))
	return tx.failure
}

// NextIDs allocates count new ids. The ids increase and are never reused. NextIDs cannot be part of a pipeline.
func (tx *Tx) NextIDs(count int) ([]int64, error) {
	var ids []int64
	if err := tx.DrawIDs(count, &ids); err != nil {
		return nil, err
	}
	return ids, nil
}

// NextID is [Tx.NextIDs] for one number.
func (tx *Tx) NextID() (int64, error) {
	ids, err := tx.NextIDs(1)
	if err != nil {
		return 0, err
	}
	return ids[0], nil
}

// LastID returns the last number that has been drawn, and draws none.
func (tx *Tx) LastID() (int64, error) {
	if tx.IsPostgres() {
		return QueryValue[int64](tx, "SELECT CASE WHEN is_called THEN last_value ELSE last_value - 1 END FROM ids")
	}
	return QueryValue[int64](tx, "SELECT last_id FROM ids")
}

// DrawIDs is [Tx.NextIDs] for a pipeline. It appends the numbers to ids.
func (tx *Tx) DrawIDs(count int, ids *[]int64) error {
	if count > 0 && tx.Err() == nil {
		tx.Fail(tx.session.DrawIDs(count, ids))
	}
	return tx.failure
}

// WriteCount returns the transaction's position in the order of all writes.
func (tx *Tx) WriteCount() (WriteCount, error) {
	count, err := tx.session.WriteCount()
	return count, Classify(err)
}

// Among returns an SQL condition that tests whether the column equals one of the given numbers. It also returns the
// value to pass for the condition's parameter.
func (tx *Tx) Among(column, parameter string, numbers []int64) (string, driver.Value) {
	if tx.IsPostgres() {
		return column + " = ANY(" + parameter + ")", numbers
	}
	list, _ := json.Marshal(numbers) // A list of numbers always encodes.
	return column + " IN (SELECT value FROM json_each(" + parameter + "))", string(list)
}
