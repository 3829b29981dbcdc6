package store

import (
	"cmp"
	"context"
	"database/sql"
	"regexp"
	"strconv"
)

// sqliteSession passes the driver no context that can end, because it would start
// a goroutine for each statement. Tx checks its context between statements.
type sqliteSession struct {
	conn         *sql.Conn
	home         chan<- *sqliteSession
	statements   map[string]*sqliteStatement
	transactions int64
	checkpointer *checkpointer
}

// sqliteStatement has a bare ? for each $n, because the driver looks a numbered one up by name every time.
type sqliteStatement struct {
	*sql.Stmt
	// sources has, for each ?, its place in the input.
	sources []int
}

// rowLocks are needless where one writer holds the whole database.
var rowLocks = regexp.MustCompile(` FOR (UPDATE|SHARE) OF \w+`)

func (s *sqliteSession) prepare(text string) (_ *sqliteStatement, err error) {
	if statement, ok := s.statements[text]; ok {
		return statement, nil
	}
	statement := new(sqliteStatement)
	bare := placeholder.ReplaceAllStringFunc(rowLocks.ReplaceAllString(text, ""), func(numbered string) string {
		number, _ := strconv.Atoi(numbered[1:])
		statement.sources = append(statement.sources, number-1)
		return "?"
	})
	if statement.Stmt, err = s.conn.PrepareContext(context.Background(), bare); err == nil {
		s.statements[text] = statement
	}
	return statement, err
}

func (s *sqliteSession) run(text string, inputs []args, scan scanner) error {
	statement, err := s.prepare(text)
	if scan == nil && len(statement.sources) > 0 {
		s.checkpointer.wrote(inputs)
	}
	values := make(args, len(statement.sources))
	for i := 0; err == nil && i < len(inputs); i++ {
		for place, source := range statement.sources {
			values[place] = inputs[i][source]
		}
		if scan == nil {
			_, err = statement.ExecContext(context.Background(), values...)
			continue
		}
		var rows *sql.Rows
		if rows, err = statement.QueryContext(context.Background(), values...); err == nil {
			err = cmp.Or(scanAll(rows, scan), rows.Close(), rows.Err())
		}
	}
	return err
}

func (s *sqliteSession) exec(text string) error { return s.run(text, []args{nil}, nil) }

func (s *sqliteSession) drawIDs(count int, ids *[]int64) error {
	var last int64
	err := s.run("UPDATE ids SET last_id = last_id + $1 RETURNING last_id", []args{{count}}, into(&last))
	for id := last - int64(count) + 1; id <= last; id++ {
		*ids = append(*ids, id)
	}
	return err
}

func (s *sqliteSession) pipeline(statements func() error) error { return statements() }

func (s *sqliteSession) turn() (turn, error) {
	now := turn{own: s.transactions}
	err := s.run("PRAGMA data_version", []args{nil}, into(&now.others))
	return now, err
}

func (s *sqliteSession) end(commit bool) (err error) {
	if commit {
		err = s.exec("COMMIT")
	}
	if !commit || err != nil {
		_ = s.exec("ROLLBACK") // fails where SQLite has rolled back already, as on a full disk
	}
	s.home <- s
	return err
}
