package store

import (
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// table ties a struct to its columns once, for reading, inserting and updating alike.
type table[Row any] struct {
	name    string
	columns func(*Row) []column
	// list names the columns, qualified, for a SELECT.
	list, selectSQL     string
	inserting, updating rowWrite
}

// rowWrite is a statement that writes rows, with the place among the table's columns of each of its parameters.
type rowWrite struct {
	bulk
	places []int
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
	t, all := &table[Row]{name: name, columns: columns}, columns(new(Row))
	having := func(roles ...columnRole) (places []int) {
		for place, column := range all {
			if slices.Contains(roles, column.role) {
				places = append(places, place)
			}
		}
		return places
	}
	// join formats each of some columns, where %[1]s is its name, %[2]d its number among them and %[3]s its type.
	join := func(places []int, format, separator string) string {
		terms := make([]string, len(places))
		for i, place := range places {
			terms[i] = fmt.Sprintf(format+"%.0[1]s", all[place].name, i+1, postgresType(all[place].field))
		}
		return strings.Join(terms, separator)
	}
	arrays := func(places []int) string {
		return "unnest(" + join(places, "$%[2]d::%[3]s[]", ", ") + ") AS given (" + join(places, "%s", ", ") + ")"
	}

	every, keys, changing := having(key, fixed, mutable), having(key), having(mutable)
	t.list = join(every, name+".%s", ", ")
	t.selectSQL = "SELECT " + t.list + " FROM " + name + " "
	insert := "INSERT INTO " + name + " (" + join(every, "%s", ", ") + ") "
	t.inserting = rowWrite{places: every, bulk: bulk{
		sqlite:   insert + "VALUES (" + join(every, "?", ", ") + ")",
		postgres: insert + "SELECT * FROM " + arrays(every),
	}}
	updated := slices.Concat(changing, keys)
	t.updating = rowWrite{places: updated, bulk: bulk{
		sqlite: "UPDATE " + name + " SET " + join(changing, "%s = ?", ", ") + " WHERE " + join(keys, "%s = ?", " AND "),
		postgres: "UPDATE " + name + " SET " + join(changing, "%[1]s = given.%[1]s", ", ") + " FROM " + arrays(updated) +
			" WHERE " + join(keys, name+".%[1]s = given.%[1]s", " AND "),
	}}
	return t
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

func (t *table[Row]) insert(tx *Tx, rows ...*Row) error { return t.write(tx, &t.inserting, rows) }

func (t *table[Row]) update(tx *Tx, rows ...*Row) error { return t.write(tx, &t.updating, rows) }

func (t *table[Row]) write(tx *Tx, statement *rowWrite, rows []*Row) (err error) {
	inputs := make([]args, len(rows))
	for i, row := range rows {
		columns := t.columns(row)
		inputs[i] = make(args, len(statement.places))
		for j, place := range statement.places {
			if inputs[i][j], err = valueOf(columns[place].field); err != nil {
				return fmt.Errorf("%s.%s: %w", t.name, columns[place].name, err)
			}
		}
	}
	return tx.bulk(statement.bulk, inputs, nil)
}

// valueOf spares the commonest fields the reflection.
func valueOf(field any) (driver.Value, error) {
	switch field := field.(type) {
	case *int64:
		return *field, nil
	case **int64:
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
