package store

import (
	"cmp"
	"context"
	"database/sql"
)

// sqliteSession passes the driver no context that can end, because it would start
// a goroutine for each statement. Tx checks its context between statements.
type sqliteSession struct {
	conn         *sql.Conn
	home         chan<- *sqliteSession
	statements   map[string]*sql.Stmt
	transactions int64
	checkpointer *checkpointer
}

func (s *sqliteSession) run(text string, inputs []args, scan scanner) (err error) {
	statement := s.statements[text]
	if statement == nil {
		if statement, err = s.conn.PrepareContext(context.Background(), text); err != nil {
			return err
		}
		s.statements[text] = statement
	}
	if scan == nil && len(inputs[0]) > 0 {
		s.checkpointer.wrote(inputs)
	}
	for i := 0; err == nil && i < len(inputs); i++ {
		if scan == nil {
			_, err = statement.ExecContext(context.Background(), inputs[i]...)
			continue
		}
		var rows *sql.Rows
		if rows, err = statement.QueryContext(context.Background(), inputs[i]...); err == nil {
			err = cmp.Or(scanAll(rows, scan), rows.Close(), rows.Err())
		}
	}
	return err
}

func (s *sqliteSession) runBulk(statement bulk, inputs []args, scan scanner) error {
	return s.run(statement.sqlite, inputs, scan)
}

func (s *sqliteSession) runScript(ctx context.Context, script string) error {
	_, err := s.conn.ExecContext(ctx, script)
	// A script may change these, and a rollback would not change them back.
	_, restoreErr := s.conn.ExecContext(context.WithoutCancel(ctx), "PRAGMA secure_delete = ON; PRAGMA writable_schema = OFF")
	return cmp.Or(err, restoreErr)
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

func (s *sqliteSession) writeCount() (writeCount, error) {
	count := writeCount{own: s.transactions}
	err := s.run("PRAGMA data_version", []args{nil}, into(&count.others))
	return count, err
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
