package store

import (
	"github.com/arauto-webhooks/arauto/internal/db"
)

// These limits bound a transaction that changes many rows, so that it never blocks other writes for long.
const (
	BatchRows = 250
	// BatchBytes bounds a deletion by size too, because SQLite overwrites all that it deletes.
	BatchBytes = 1 << 20
	// RowBytes is the overhead that each row counts toward BatchBytes, in addition to its data.
	RowBytes = 1 << 10
)

// Expired is one batch of rows to delete. The rows are found in a read transaction, so that an idle server writes
// nothing.
type Expired struct {
	// IsFull says that more rows may be left.
	IsFull bool
	// Each statement runs once for each input.
	statements []string
	inputs     []db.Args
}

// IsEmpty reports whether nothing was found.
func (e Expired) IsEmpty() bool { return len(e.inputs) == 0 }

// DeleteExpired deletes a batch.
func (tx *Tx) DeleteExpired(batch Expired) error {
	for _, statement := range batch.statements {
		if err := tx.sql.ExecEach(statement, batch.inputs); err != nil {
			return err
		}
	}
	return nil
}

// findByID finds a batch of the rows that a condition on $1 selects, in a table with an id.
func findByID(sql *db.Tx, table, condition string, value int64) (Expired, error) {
	size := "0"
	if table == rejectedTable.Name || table == postponedTable.Name {
		size = messageBytes
	}
	batch := Expired{statements: []string{"DELETE FROM " + table + " WHERE " + condition + " AND id = $2"}}
	room := BatchBytes
	query := "SELECT id, " + size + " FROM " + table + " WHERE " + condition + " LIMIT $2"
	err := sql.Query(query, db.Args{value, BatchRows}, func(rows db.Rows) error {
		var id int64
		var bytes int
		if err := rows.Scan(&id, &bytes); err != nil {
			return err
		}
		if room > 0 {
			batch.inputs = append(batch.inputs, db.Args{value, id})
			room -= bytes
		}
		return nil
	})
	batch.IsFull = room <= 0 || len(batch.inputs) == BatchRows
	return batch, err
}
