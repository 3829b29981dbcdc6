package db

// Rows is the result of a query, from either driver.
type Rows interface {
	Next() bool
	Scan(targets ...any) error
	Err() error
}

// Scanner reads the current row.
type Scanner func(Rows) error

// Into scans a row into targets. They stay as they were if the query returns no row.
func Into(targets ...any) Scanner {
	return func(rows Rows) error { return rows.Scan(targets...) }
}

// Onto appends each row's only column to values.
func Onto[Value any](values *[]Value) Scanner {
	return func(rows Rows) error {
		var value Value
		if err := rows.Scan(&value); err != nil {
			return err
		}
		*values = append(*values, value)
		return nil
	}
}

// QueryList returns the only column of a query's rows.
func QueryList[Value any](tx *Tx, statement string, input ...any) ([]Value, error) {
	var values []Value
	if err := tx.Query(statement, input, Onto(&values)); err != nil {
		return nil, err
	}
	return values, nil
}

// QueryValue returns the only column of a query's only row, or the zero value if there is no row.
func QueryValue[Value any](tx *Tx, statement string, input ...any) (Value, error) {
	var value Value
	err := tx.Query(statement, input, Into(&value))
	return value, err
}

// Each makes one input for each value. In every input, the value is followed by the shared values.
func Each[Value any](values []Value, shared ...any) []Args {
	inputs := make([]Args, len(values))
	for i, value := range values {
		inputs[i] = append(Args{value}, shared...)
	}
	return inputs
}

// ScanAll passes each row to scan. It is for the drivers.
func ScanAll(rows Rows, scan Scanner) error {
	for rows.Next() {
		if err := scan(rows); err != nil {
			return Permanent(err)
		}
	}
	return rows.Err()
}
