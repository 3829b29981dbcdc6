package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// postgresSession holds back each statement that returns nothing, and sends it
// with the next that does, or with the commit. Its error surfaces then.
type postgresSession struct {
	ctx        context.Context
	conn       *pgxpool.Conn
	database   *postgresDatabase
	unsent     pgx.Batch
	pipelining bool
}

func (s *postgresSession) run(statement string, inputs []args, scan scanner) error {
	for _, input := range inputs {
		if queued := s.unsent.Queue(statement, input...); scan != nil {
			queued.Query(func(rows pgx.Rows) error { return scanAll(rows, scan) })
		}
	}
	if scan == nil || s.pipelining {
		return nil
	}
	return s.flush()
}

func (s *postgresSession) runBulk(statement bulk, inputs []args, scan scanner) error {
	arrays := make(args, len(inputs[0]))
	for i, value := range inputs[0] {
		switch value.(type) {
		case int64:
			arrays[i] = arrayOf[int64](inputs, i)
		case *int64:
			arrays[i] = arrayOf[*int64](inputs, i)
		case string:
			arrays[i] = arrayOf[string](inputs, i)
		case float64:
			arrays[i] = arrayOf[float64](inputs, i)
		case bool:
			arrays[i] = arrayOf[bool](inputs, i)
		case []byte:
			arrays[i] = arrayOf[[]byte](inputs, i)
		default:
			return broken(fmt.Errorf("no array is made of %T, in: %s", value, statement.postgres))
		}
	}
	return s.run(statement.postgres, []args{arrays}, scan)
}

func arrayOf[Value any](inputs []args, position int) []Value {
	array := make([]Value, len(inputs))
	for i, input := range inputs {
		array[i] = input[position].(Value)
	}
	return array
}

// postgresType names the type that a column's field is stored as.
func postgresType(field any) string {
	switch value, _ := valueOf(field); value.(type) {
	case string:
		return "text"
	case float64:
		return "float8"
	case bool:
		return "boolean"
	case []byte:
		return "bytea"
	default:
		return "bigint"
	}
}

func (s *postgresSession) runScript(ctx context.Context, script string) error {
	if err := s.flush(); err != nil {
		return err
	}
	return s.conn.Conn().PgConn().Exec(ctx, script).Close()
}

func (s *postgresSession) flush() error {
	const readOnlyTransaction = "25006"
	if s.unsent.Len() == 0 {
		return nil
	}
	// A caller who leaves is noticed between statements. Cutting one short would cost the connection.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), statementTimeout)
	defer cancel()
	batch := s.unsent
	s.unsent = pgx.Batch{}
	err := s.conn.SendBatch(ctx, &batch).Close()
	if sqlState(err) == readOnlyTransaction || err != nil && s.conn.Conn().IsClosed() {
		s.database.reconnect()
	}
	return err
}

func (s *postgresSession) drawIDs(count int, ids *[]int64) error {
	return s.run("SELECT nextval('ids') FROM generate_series(1, $1::int)", []args{{count}}, onto(ids))
}

func (s *postgresSession) pipeline(statements func() error) error {
	s.pipelining = true
	err := statements()
	if s.pipelining = false; err != nil {
		return err
	}
	return s.flush()
}

func (*postgresSession) writeCount() (writeCount, error) { return writeCount{}, nil }

func (s *postgresSession) end(commit bool) (err error) {
	const idle = 'I'
	if commit {
		s.unsent.Queue("COMMIT")
		err = s.flush()
	}
	if conn := s.conn.Conn().PgConn(); !conn.IsClosed() && conn.TxStatus() != idle {
		ctx, cancel := context.WithTimeout(context.Background(), statementTimeout)
		defer cancel()
		_ = conn.Exec(ctx, "ROLLBACK").Close() // if it fails, the connection is dropped
	}
	if s.conn.Conn().IsClosed() {
		s.conn.Hijack() // the pool would keep its place for as long as a silent server takes to say goodbye
	} else {
		s.conn.Release()
	}
	return err
}
