package store

import (
	"database/sql/driver"
	"fmt"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// table ties a struct to its columns once, for reading, inserting and updating alike.
type table[Row any] struct {
	name    string
	columns func(*Row) []column
	// list names the columns, qualified, for a SELECT.
	list                            string
	selectSQL, insertSQL, updateSQL string
}

type column struct {
	role  columnRole
	name  string
	field any // a pointer into the row
}

type columnRole int

const (
	key columnRole = iota
	fixed
	mutable
)

func newTable[Row any](name string, columns func(*Row) []column) *table[Row] {
	var names, qualified, placeholders, assignments, conditions []string
	for i, column := range columns(new(Row)) {
		names, qualified = append(names, column.name), append(qualified, name+"."+column.name)
		placeholders = append(placeholders, fmt.Sprintf("$%d", i+1))
		term := fmt.Sprintf("%s = $%d", column.name, len(assignments)+len(conditions)+1)
		switch column.role {
		case key:
			conditions = append(conditions, term)
		case mutable:
			assignments = append(assignments, term)
		case fixed:
		}
	}
	list := strings.Join(qualified, ", ")
	return &table[Row]{
		name: name, columns: columns, list: list,
		selectSQL: fmt.Sprintf("SELECT %s FROM %s ", list, name),
		insertSQL: fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", name, strings.Join(names, ", "), strings.Join(placeholders, ", ")),
		updateSQL: fmt.Sprintf("UPDATE %s SET %s /*FROM each*/ WHERE %s", name, strings.Join(assignments, ", "), strings.Join(conditions, " AND ")),
	}
}

// fields returns what to scan the table's list into.
func (t *table[Row]) fields(row *Row) []any {
	columns := t.columns(row)
	fields := make([]any, len(columns))
	for i, column := range columns {
		fields[i] = column.field
	}
	return fields
}

func (t *table[Row]) onto(found *[]*Row) scanner {
	return func(rows cursor) error {
		row := new(Row)
		*found = append(*found, row)
		return rows.Scan(t.fields(row)...)
	}
}

// findEach returns the rows that clauses, the SQL after FROM table, select for any input.
func (t *table[Row]) findEach(tx *Tx, clauses string, inputs []args) (found []*Row, err error) {
	err = tx.queryEach(t.selectSQL+clauses, inputs, t.onto(&found))
	return found, err
}

func (t *table[Row]) find(tx *Tx, clauses string, input ...any) ([]*Row, error) {
	return t.findEach(tx, clauses, []args{input})
}

// get returns one row, or an error that says there is no such noun.
func (t *table[Row]) get(tx *Tx, noun, clauses string, input ...any) (*Row, error) {
	found, err := t.find(tx, clauses, input...)
	return first(noun, found, err)
}

func first[Row any](noun string, found []*Row, err error) (*Row, error) {
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, hook.NotFound(noun)
	}
	return found[0], nil
}

func (t *table[Row]) insert(tx *Tx, rows ...*Row) error { return t.write(tx, t.insertSQL, rows, true) }

func (t *table[Row]) update(tx *Tx, rows ...*Row) error { return t.write(tx, t.updateSQL, rows, false) }

func (t *table[Row]) write(tx *Tx, statement string, rows []*Row, withFixed bool) error {
	inputs := make([]args, len(rows))
	for i, row := range rows {
		columns := t.columns(row)
		inputs[i] = make(args, 0, len(columns))
		for _, column := range columns {
			if column.role == fixed && !withFixed {
				continue
			}
			value, err := valueOf(column.field)
			if err != nil {
				return fmt.Errorf("%s.%s: %w", t.name, column.name, err)
			}
			inputs[i] = append(inputs[i], value)
		}
	}
	return tx.execEach(statement, inputs)
}

// valueOf spares the commonest fields the reflection.
func valueOf(field any) (driver.Value, error) {
	switch field := field.(type) {
	case *int64:
		return *field, nil
	case *int:
		return int64(*field), nil
	case *string:
		return *field, nil
	case *bool:
		return *field, nil
	case *[]byte:
		return *field, nil
	case *time.Duration:
		return int64(*field), nil
	case *hook.DeliveryStatus:
		return string(*field), nil
	case driver.Valuer:
		return field.Value()
	default:
		return driver.DefaultParameterConverter.ConvertValue(field)
	}
}
