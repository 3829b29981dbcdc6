package store

import (
	"cmp"
	"context"
	"database/sql/driver"
	"encoding/json"
	"time"

	"github.com/arauto-webhooks/arauto/internal/store/seal"
)

type txMode int

const (
	reading txMode = iota
	writing
	// beating writes on a connection of its own, so that a heartbeat never queues behind writers that wait for a lock.
	beating
	// migrating writes whatever format the database is in.
	migrating
)

// database is the seam between the dialects.
type database interface {
	begin(ctx context.Context, mode txMode) (session, error)
	close() error
}

// session is one connection, in a transaction.
type session interface {
	// run runs a statement once for each of the inputs, and passes each row of the
	// results to scan, which is nil for a statement that returns none.
	run(statement string, inputs []args, scan scanner) error
	// runBulk has the effect of run, in as few statements as the database needs.
	runBulk(statement bulk, inputs []args, scan scanner) error
	// runScript runs statements that take no input, however long they take.
	runScript(ctx context.Context, script string) error
	// drawIDs appends rising numbers that were never drawn before.
	drawIDs(count int, ids *[]int64) error
	// pipeline runs statements that do not need each other's results, in order and
	// if it can in one round trip. Their scans may not run until it returns.
	pipeline(statements func() error) error
	// writeCount is zero where several transactions may write at once.
	writeCount() (writeCount, error)
	// end commits or rolls back, and gives the connection up.
	end(commit bool) error
}

// bulk is a statement for many inputs, written once for each database.
type bulk struct {
	// sqlite runs once for each input, since a call is cheap there.
	sqlite string
	// postgres runs once, and gets each parameter as an array with an element for each input.
	postgres string
}

// args are the values of a statement's $1, $2, ….
type args []any

// cursor is the result of a query, from either driver.
type cursor interface {
	Next() bool
	Scan(targets ...any) error
	Err() error
}

// scanner reads the row that a cursor is on.
type scanner func(cursor) error

// Tx is a transaction. It is valid only inside the function that it was passed to.
type Tx struct {
	ctx       context.Context
	session   session
	masterKey *seal.Key
	now       time.Time
	commit    Commit
	meter     *byteMeter
	// erased is set by a write whose old bytes must leave the disk soon.
	erased bool
	// sequels are the rest of a change that is too large for one transaction. Only [Store.Update] runs them.
	sequels []func(*Tx) error
	// failure is the first statement's that failed, after which none may run or commit. SQLite may have rolled
	// back by itself, and would commit each later statement alone; PostgreSQL answers COMMIT by rolling back, with no error.
	failure error
}

// Now is when the transaction began, as precisely as times are stored.
func (tx *Tx) Now() time.Time { return tx.now }

func (tx *Tx) run(work func(*Tx) error) (err error) {
	succeeded := false // stays false through a panic, which must not keep the connection
	defer func() {
		if endErr := tx.session.end(succeeded); succeeded {
			err = classify(endErr)
		}
	}()
	if err = work(tx); err == nil {
		err = tx.failure
	}
	succeeded = err == nil
	return err
}

// proceeds reports whether another statement may run.
func (tx *Tx) proceeds() bool {
	tx.failure = cmp.Or(tx.failure, classify(tx.ctx.Err()))
	return tx.failure == nil
}

func (tx *Tx) queryEach(statement string, inputs []args, scan scanner) error {
	if len(inputs) > 0 && tx.proceeds() {
		tx.failure = classify(tx.session.run(statement, inputs, tx.meter.counting(scan)))
	}
	return tx.failure
}

func (tx *Tx) bulk(statement bulk, inputs []args, scan scanner) error {
	if len(inputs) > 0 && tx.proceeds() {
		tx.failure = classify(tx.session.runBulk(statement, inputs, tx.meter.counting(scan)))
	}
	return tx.failure
}

func (tx *Tx) pipeline(statements func() error) error {
	err := classify(tx.session.pipeline(statements))
	tx.failure = cmp.Or(tx.failure, err)
	return err
}

func (tx *Tx) execEach(statement string, inputs []args) error {
	return tx.queryEach(statement, inputs, nil)
}

func (tx *Tx) query(statement string, input args, scan scanner) error {
	return tx.queryEach(statement, []args{input}, scan)
}

func (tx *Tx) exec(statement string, input ...any) error {
	return tx.query(statement, input, nil)
}

func (tx *Tx) nextIDs(count int) (ids []int64, err error) {
	err = tx.drawIDs(count, &ids)
	return ids, err
}

func (tx *Tx) drawIDs(count int, ids *[]int64) error {
	if count > 0 && tx.proceeds() {
		tx.failure = classify(tx.session.drawIDs(count, ids))
	}
	return tx.failure
}

// into scans a row into targets, which stay as they were if there is none.
func into(targets ...any) scanner {
	return func(rows cursor) error { return rows.Scan(targets...) }
}

// onto appends each row's only column to values.
func onto[Value any](values *[]Value) scanner {
	return func(rows cursor) error {
		var value Value
		err := rows.Scan(&value)
		*values = append(*values, value)
		return err
	}
}

// each makes one input of each value, followed by the values that all share.
func each[Value any](values []Value, shared ...any) []args {
	inputs := make([]args, len(values))
	for i, value := range values {
		inputs[i] = append(args{value}, shared...)
	}
	return inputs
}

func scanAll(rows cursor, scan scanner) error {
	for rows.Next() {
		if err := scan(rows); err != nil {
			return broken(err)
		}
	}
	return rows.Err()
}

// among returns a condition that a column is one of some numbers, and the value to give as its parameter.
func (tx *Tx) among(column, parameter string, numbers []int64) (string, driver.Value) {
	if tx.isPostgres() {
		return column + " = ANY(" + parameter + ")", numbers
	}
	list, _ := json.Marshal(numbers) // which cannot fail
	return column + " IN (SELECT value FROM json_each(" + parameter + "))", string(list)
}
