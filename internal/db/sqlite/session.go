package sqlite

import (
	"context"
	"database/sql"
	"errors"

	"github.com/arauto-webhooks/arauto/internal/db"
)

// session is one connection. It gives the driver no context that can end, because the driver would
// then start a goroutine for each statement. [db.Tx] checks its context between statements instead.
type session struct {
	conn *sql.Conn
	// idle is where the session goes when its transaction ends.
	idle         chan<- *session
	statements   map[string]*sql.Stmt
	transactions int64
	checkpointer *checkpointer
}

func (*session) IsPostgres() bool { return false }

func (s *session) Run(text string, inputs []db.Args, scan db.Scanner) error {
	statement, err := s.prepare(text)
	if err != nil {
		return err
	}
	if scan == nil && len(inputs[0]) > 0 {
		s.checkpointer.countRows(inputs)
	}
	for _, input := range inputs {
		if err := runOnce(statement, input, scan); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) prepare(text string) (*sql.Stmt, error) {
	if statement := s.statements[text]; statement != nil {
		return statement, nil
	}
	statement, err := s.conn.PrepareContext(context.Background(), text)
	if err != nil {
		return nil, err
	}
	s.statements[text] = statement
	return statement, nil
}

func runOnce(statement *sql.Stmt, input db.Args, scan db.Scanner) error {
	if scan == nil {
		_, err := statement.ExecContext(context.Background(), input...)
		return err
	}
	rows, err := statement.QueryContext(context.Background(), input...)
	if err != nil {
		return err
	}
	defer rows.Close()
	if err := db.ScanAll(rows, scan); err != nil {
		return err
	}
	return rows.Err()
}

func (s *session) RunBulk(statement db.Bulk, inputs []db.Args, scan db.Scanner) error {
	return s.Run(statement.SQLite, inputs, scan)
}

func (s *session) RunScript(ctx context.Context, script string) error {
	_, err := s.conn.ExecContext(ctx, script)
	// A script may change these settings, and a rollback would not change them back.
	const restore = "PRAGMA secure_delete = ON; PRAGMA writable_schema = OFF"
	_, restoreErr := s.conn.ExecContext(context.WithoutCancel(ctx), restore)
	return errors.Join(err, restoreErr)
}

func (s *session) exec(text string) error { return s.Run(text, []db.Args{nil}, nil) }

func (s *session) DrawIDs(count int, ids *[]int64) error {
	var last int64
	err := s.Run("UPDATE ids SET last_id = last_id + $1 RETURNING last_id", []db.Args{{count}}, db.Into(&last))
	if err != nil {
		return err
	}
	for id := last - int64(count) + 1; id <= last; id++ {
		*ids = append(*ids, id)
	}
	return nil
}

func (*session) Pipeline(statements func() error) error { return statements() }

func (s *session) WriteCount() (db.WriteCount, error) {
	count := db.WriteCount{Own: s.transactions}
	err := s.Run("PRAGMA data_version", []db.Args{nil}, db.Into(&count.Others))
	return count, err
}

func (s *session) End(commit bool) error {
	var err error
	if commit {
		err = s.exec("COMMIT")
	}
	if !commit || err != nil {
		_ = s.exec("ROLLBACK") // This fails if SQLite has rolled back already, as it does on a full disk.
	}
	s.idle <- s
	return err
}

func (s *session) close() error {
	var errs []error
	for _, statement := range s.statements {
		errs = append(errs, statement.Close())
	}
	return errors.Join(append(errs, s.conn.Close())...)
}
