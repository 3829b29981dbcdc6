// Package outbox is the source that turns the rows that an application commits to a table of its own
// into events, one for each row.
//
// The source keeps no cursor, because a transaction that commits late could add a row behind the cursor. It reads all
// the rows that are present, publishes them, and deletes them. A crash before the delete repeats the publish, which has
// no effect because the row has an event id.
package outbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/arauto-webhooks/arauto/internal/source"
)

const (
	// pollInterval is how often an idle outbox is read.
	pollInterval = 50 * time.Millisecond
	// stepTimeout limits each call of Fetch and of Settle.
	stepTimeout  = 20 * time.Second
	closeTimeout = time.Second
)

// beginQuery starts the transaction that lasts from Fetch to Settle. The timeout releases the lock of a node that has
// frozen. The other settings make PostgreSQL use the index even if the table was empty when it was last analysed.
const beginQuery = `
	BEGIN ISOLATION LEVEL READ COMMITTED;
	SET LOCAL idle_in_transaction_session_timeout = '15s';
	SET LOCAL enable_seqscan = off;
	SET LOCAL enable_bitmapscan = off;
	SET LOCAL jit = off`

// Source reads one outbox. Every node may run one. A lock lets one node work at a time, which keeps the order.
type Source struct {
	Config *pgx.ConnConfig
	Table  Table

	conn *pgx.Conn
	// tx is open between Fetch and Settle, and has the lock if this node got it.
	tx pgx.Tx
	// evictAt is the next time to look for a node that has frozen while it had the lock.
	evictAt time.Time
	// nextExtraPagesAt is the earliest time at which a fetch may read more than one page.
	nextExtraPagesAt time.Time
}

// Fetch implements [source.Source]. It returns no rows while another node has the lock.
func (s *Source) Fetch(ctx context.Context) (*source.Batch, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()

	if s.conn == nil {
		if err := s.connect(ctx); err != nil {
			return nil, err
		}
	}
	batch, err := s.beginAndRead(ctx)
	if err != nil {
		s.Close()
		return nil, withSchemaHint(err)
	}
	return batch, nil
}

func (s *Source) beginAndRead(ctx context.Context) (*source.Batch, error) {
	tx, err := s.conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: beginQuery})
	if err != nil {
		return nil, fmt.Errorf("begin a transaction: %w", err)
	}
	s.tx = tx

	hasLock, err := s.tryLock(ctx, tx)
	if err != nil {
		return nil, err
	}

	// A node without the lock inspects the table too, so that every node reports a fault.
	table, err := s.inspect(ctx, tx)
	if err != nil {
		return nil, err
	}
	batch := &source.Batch{IsFromTable: true, PollInterval: pollInterval}
	if table.mayHideRows {
		batch.Fault = errRowSecurity
	}
	if !hasLock {
		batch.IsStandby = true
		return batch, nil
	}

	batch.Messages, err = s.readPages(ctx, tx, table)
	if err != nil {
		return nil, err
	}
	return batch, nil
}

// Settle implements [source.Source]. It deletes the published rows, and writes the reason into the rejected ones.
func (s *Source) Settle(ctx context.Context, messages []*source.Message) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()

	if len(messages) > 0 {
		if err := s.writeOutcomes(ctx, s.tx, messages); err != nil {
			s.Close()
			return withSchemaHint(err)
		}
	}
	if err := s.tx.Commit(ctx); err != nil {
		s.Close()
		return fmt.Errorf("commit to the outbox: %w", err)
	}
	s.tx = nil
	return nil
}

func (s *Source) writeOutcomes(ctx context.Context, tx pgx.Tx, messages []*source.Message) error {
	var published, rejected []int64
	var reasons []string
	for _, message := range messages {
		switch message.Outcome {
		case source.Published:
			published = append(published, message.Position)
		case source.Rejected:
			rejected = append(rejected, message.Position)
			reasons = append(reasons, message.Reason())
		}
	}

	table := s.Table.quoted()
	var statements pgx.Batch
	statements.Queue(
		"UPDATE "+table+" SET error = ($2::text[])[array_position($1::bigint[], position)] WHERE position = ANY($1)",
		rejected, reasons)
	statements.Queue("DELETE FROM "+table+" WHERE position = ANY($1)", published)

	// A policy, a rule or a trigger can make either statement do nothing. The same rows would then be read for ever.
	var remaining int
	count := statements.Queue(
		"SELECT count(*) FROM "+table+" WHERE position = ANY($1) AND error IS NULL",
		slices.Concat(published, rejected))
	count.QueryRow(func(row pgx.Row) error { return row.Scan(&remaining) })

	if err := tx.SendBatch(ctx, &statements).Close(); err != nil {
		return fmt.Errorf("delete rows or set them aside: %w", err)
	}
	if remaining > 0 {
		return fmt.Errorf(
			"%d rows could not be deleted or set aside; check the table's row-level security and triggers", remaining)
	}
	return nil
}

// Release implements [source.Source]. It gives up the lock, because another node may be able to publish the rows.
func (s *Source) Release() {
	s.Close()
}

// Probe implements [source.Source].
func (s *Source) Probe(ctx context.Context) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, s.conn, func(tx pgx.Tx) error {
		table, err := s.inspect(ctx, tx)
		if err != nil {
			return err
		}
		if table.mayHideRows {
			return errRowSecurity
		}

		// These statements touch no row, but they need every column and privilege that the real ones need.
		if _, err := readPage(ctx, tx, s.pageQuery(table), 0, []string{}); err != nil {
			return err
		}
		return s.writeOutcomes(ctx, tx, nil)
	})
}

// Close implements [source.Source]. Closing the connection rolls its transaction back.
func (s *Source) Close() {
	if s.conn == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = s.conn.Close(ctx)
	s.conn = nil
	s.tx = nil
}

func (s *Source) connect(ctx context.Context) error {
	conn, err := pgx.ConnectConfig(ctx, s.Config)
	if err != nil {
		return err
	}
	s.conn = conn

	// A SQL_ASCII database stores any bytes. If it were asked for UTF-8, one bad row would fail a whole page.
	if conn.PgConn().ParameterStatus("server_encoding") == "SQL_ASCII" {
		if _, err := conn.Exec(ctx, "SET client_encoding = 'SQL_ASCII'"); err != nil {
			s.Close()
			return fmt.Errorf("set the client encoding: %w", err)
		}
	}
	return nil
}

func withSchemaHint(err error) error {
	return fmt.Errorf("%w (arauto outbox schema prints its table)", err)
}
