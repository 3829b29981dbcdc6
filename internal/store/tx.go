package store

import (
	"cmp"
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/seal"
)

type txMode int

const (
	reading txMode = iota
	writing
	// beating writes on a connection of its own, so that a heartbeat never queues behind writers that wait for a lock.
	beating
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
	//
	// A statement that may get several inputs is either INSERT … VALUES, or marks
	// with a comment where they join it, so that a dialect can send them as one:
	// /*, each*/ in a SELECT, /*FROM each*/ in an UPDATE, /*USING each*/ in a DELETE.
	run(statement string, inputs []args, scan scanner) error
	// drawIDs appends rising numbers that were never drawn before.
	drawIDs(count int, ids *[]int64) error
	// pipeline runs statements that do not need each other's results, in order and
	// if it can in one round trip. Their scans may not run until it returns.
	pipeline(statements func() error) error
	// turn is zero where several transactions may write at once.
	turn() (turn, error)
	// end commits or rolls back, and gives the connection up.
	end(commit bool) error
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
			err = unavailable(endErr)
		}
	}()
	if err = work(tx); err == nil {
		err = tx.failure
	}
	succeeded = err == nil
	return err
}

func (tx *Tx) queryEach(statement string, inputs []args, scan scanner) error {
	if len(inputs) == 0 {
		return nil
	}
	if tx.failure = cmp.Or(tx.failure, unavailable(tx.ctx.Err())); tx.failure == nil {
		tx.failure = unavailable(tx.session.run(statement, inputs, scan))
	}
	return tx.failure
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
	if count > 0 && tx.failure == nil {
		tx.failure = unavailable(tx.session.drawIDs(count, ids))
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
			return err
		}
	}
	return rows.Err()
}

// Page is one stretch of a list.
type Page[Item any] struct {
	Items   []*Item
	HasMore bool
}

// pageOf takes the result of a query for one more than limit.
func pageOf[Item any](items []*Item, limit int) Page[Item] {
	return Page[Item]{Items: items[:min(limit, len(items))], HasMore: len(items) > limit}
}
