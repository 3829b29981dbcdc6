package store

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	placeholder = regexp.MustCompile(`\$(\d+)`)
	valuesList  = regexp.MustCompile(`VALUES \((.*)\)$`)
	eachMark    = regexp.MustCompile(`/\*(,|FROM|USING) each\*/`)
)

// together turns a statement and its inputs into one statement over arrays, which
// costs one round trip: each $n becomes a column of unnest($1, $2, …).
func (d *postgresDatabase) together(statement string, inputs []args) (string, args, error) {
	arrays, types := make(args, len(inputs[0])), make([]string, len(inputs[0]))
	for i, value := range inputs[0] {
		switch value.(type) {
		case int64:
			arrays[i], types[i] = arrayOf[int64](inputs, i), "bigint"
		case string:
			arrays[i], types[i] = arrayOf[string](inputs, i), "text"
		case float64:
			arrays[i], types[i] = arrayOf[float64](inputs, i), "float8"
		case bool:
			arrays[i], types[i] = arrayOf[bool](inputs, i), "boolean"
		case []byte:
			arrays[i], types[i] = arrayOf[[]byte](inputs, i), "bytea"
		default:
			return "", nil, fmt.Errorf("no array is made of %T, in: %s", value, statement)
		}
	}
	rewritten, known := d.spread.Load(statement)
	if !known {
		rewritten = overArrays(statement, types)
		d.spread.Store(statement, rewritten)
	}
	return rewritten.(string), arrays, nil
}

func arrayOf[Value any](inputs []args, position int) []Value {
	array := make([]Value, len(inputs))
	for i, input := range inputs {
		array[i] = input[position].(Value)
	}
	return array
}

func overArrays(statement string, types []string) string {
	arrays, names := make([]string, len(types)), make([]string, len(types))
	for i, name := range types {
		arrays[i], names[i] = fmt.Sprintf("$$%d::%s[]", i+1, name), fmt.Sprintf("c%d", i+1)
	}
	source := fmt.Sprintf("unnest(%s) AS given (%s)", strings.Join(arrays, ", "), strings.Join(names, ", "))
	statement = valuesList.ReplaceAllString(placeholder.ReplaceAllString(statement, "given.c$1"), "SELECT $1 /*FROM each*/")
	return eachMark.ReplaceAllString(statement, "$1 "+source)
}
