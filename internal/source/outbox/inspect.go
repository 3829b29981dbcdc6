package outbox

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

var errRowSecurity = errors.New("row-level security may hide rows of the table from Arauto's user; " +
	"give that user BYPASSRLS, or a policy FOR ALL with USING (true) and no restrictive one")

// tableState describes the table, as read from PostgreSQL's system catalogs. It is read in each transaction, so
// altering the table needs no restart.
type tableState struct {
	columns []string
	// mayHideRows is set if row-level security could keep a row from being read, set aside or deleted.
	mayHideRows bool
}

// inspect locks the table against ALTER TABLE until the transaction ends, and then reads its state.
// Without the lock, a row could be read without a column that was added a moment ago.
func (s *Source) inspect(ctx context.Context, tx pgx.Tx) (*tableState, error) {
	state := new(tableState)
	var hasRowSecurity bool

	var statements pgx.Batch
	statements.Queue("SELECT FROM " + s.Table.quoted() + " LIMIT 0")
	statements.Queue(`
		SELECT array_agg(attname::text), row_security_active($1::text)
		FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped`,
		s.Table.quoted(),
	).QueryRow(func(row pgx.Row) error { return row.Scan(&state.columns, &hasRowSecurity) })
	if err := tx.SendBatch(ctx, &statements).Close(); err != nil {
		return nil, fmt.Errorf("read the table's columns: %w", err)
	}
	if !hasRowSecurity {
		return state, nil
	}

	// SELECT, UPDATE and DELETE each need a permissive policy whose condition is true, and no restrictive policy with
	// any other condition. The effect of other conditions cannot be checked, because the rows that fail them are
	// invisible.
	err := tx.QueryRow(ctx, `
		WITH policies AS (
			SELECT polcmd::text AS command, polpermissive AS is_permissive,
				COALESCE(pg_get_expr(polqual, polrelid) = 'true', NOT polpermissive) AS passes_all
			FROM pg_policy
			WHERE polrelid = $1::text::regclass AND EXISTS (
				SELECT FROM unnest(polroles) AS role
				WHERE CASE WHEN role = 0 THEN true ELSE pg_has_role(role, 'USAGE') END))
		SELECT bool_or(
			NOT EXISTS (SELECT FROM policies WHERE command IN ('*', needed) AND is_permissive AND passes_all)
			OR EXISTS (SELECT FROM policies WHERE command IN ('*', needed) AND NOT is_permissive AND NOT passes_all))
		FROM unnest(ARRAY['r', 'w', 'd']) AS needed`, s.Table.quoted()).Scan(&state.mayHideRows)
	if err != nil {
		return nil, fmt.Errorf("read the table's policies: %w", err)
	}
	return state, nil
}
