package db

import (
	"errors"
)

// Meter counts the bytes of the text and binary columns that a transaction reads. The transaction fails when Bytes
// exceeds Limit.
type Meter struct {
	Bytes int
	Limit int
}

var errReadLimit = errors.New("the transaction has read more than its limit")

// IsExceeded reports whether the transaction was failed for reading too much.
func (m *Meter) IsExceeded() bool { return m.Bytes > m.Limit }

// Measure makes the given meter count all later reads of the transaction.
func (tx *Tx) Measure(meter *Meter) { tx.meter = meter }

// CountRead adds bytes to the transaction's meter. Use it for data that the caller derives from a row, such as a
// decompressed body.
func (tx *Tx) CountRead(bytes int) error { return tx.meter.add(bytes) }

func (m *Meter) add(bytes int) error {
	if m == nil {
		return nil
	}
	m.Bytes += bytes
	if m.IsExceeded() {
		return errReadLimit
	}
	return nil
}

func (m *Meter) counting(scan Scanner) Scanner {
	if m == nil || scan == nil {
		return scan
	}
	return func(rows Rows) error { return scan(meteredRows{rows, m}) }
}

type meteredRows struct {
	Rows
	meter *Meter
}

func (r meteredRows) Scan(targets ...any) error {
	if err := r.Rows.Scan(targets...); err != nil {
		return err
	}
	size := 0
	for _, target := range targets {
		switch target := target.(type) {
		case *string:
			size += len(*target)
		case *[]byte:
			size += len(*target)
		}
	}
	return r.meter.add(size)
}
