package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/db/postgres"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store/seal"
)

// ErrWrongMasterKey means that the database's secrets were sealed under another key.
var ErrWrongMasterKey = errors.New("the master key is not the one that this database was made with")

// The installation's row holds a known text, sealed with the master key. A wrong key cannot open it.
const (
	keyCheckText    = "arauto"
	keyCheckContext = "installation"
)

// HasMasterKey reports whether the database is already tied to a master key.
func (i Installation) HasMasterKey() (bool, error) {
	sealed, err := i.keyCheck()
	return sealed != nil, err
}

// checkMasterKey ties a new database to the store's key, and later rejects any other key.
func (i Installation) checkMasterKey() error {
	sealed, err := i.keyCheck()
	if err != nil {
		return err
	}
	if sealed == nil {
		return i.tieTo(i.tx.store.masterKey)
	}
	return checkKeyOpens(i.tx.store.masterKey, sealed)
}

func checkKeyOpens(key *seal.Key, keyCheck []byte) error {
	if _, err := key.Open(keyCheck, keyCheckContext); err != nil {
		return ErrWrongMasterKey
	}
	return nil
}

func (i Installation) keyCheck() ([]byte, error) {
	return db.QueryValue[[]byte](i.sql, "SELECT master_key_check FROM installation")
}

func (i Installation) tieTo(key *seal.Key) error {
	return i.sql.Exec("UPDATE installation SET master_key_check = $1", key.Seal([]byte(keyCheckText), keyCheckContext))
}

// sealedRow is a row with a column that is encrypted with the master key.
type sealedRow interface {
	// sealedBytes returns nil if this row has nothing sealed.
	sealedBytes() *[]byte
	// sealContext ties the sealed bytes to their row, so that they cannot be opened in another.
	sealContext() string
}

func (tx *Tx) seal(row sealedRow, plain []byte) []byte {
	return tx.store.masterKey.Seal(plain, row.sealContext())
}

func (tx *Tx) unseal(row sealedRow) ([]byte, error) {
	plain, err := tx.store.masterKey.Open(*row.sealedBytes(), row.sealContext())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", row.sealContext(), err)
	}
	return plain, nil
}

// RotateMasterKey seals everything again under the next key, in one transaction, and returns
// how many webhooks there were. No server may be running, and the store must be closed afterwards.
func (s *Store) RotateMasterKey(ctx context.Context, next *seal.Key, entry hook.AuditEntry) (int, error) {
	var webhookCount int
	err := s.Write(ctx, func(tx *Tx) error {
		if err := tx.Locks().Installation(); err != nil {
			return err
		}
		if s.IsShared() {
			if err := postgres.CheckNoNodes(tx.sql); err != nil {
				return err
			}
		}
		var err error
		webhookCount, err = resealAll(tx, next)
		if err != nil {
			return err
		}
		if err := tx.Audit().Add(entry); err != nil {
			return err
		}
		return tx.Installation().tieTo(next)
	})
	return webhookCount, err
}

// resealAll encrypts every sealed row with the next key. It returns the number of webhooks.
func resealAll(tx *Tx, next *seal.Key) (int, error) {
	webhookCount, err := reseal(tx, next, webhooksTable, "ref", func(row *webhookRow) int64 { return row.Ref }, 0)
	if err != nil {
		return 0, fmt.Errorf("seal the webhooks: %w", err)
	}
	digestOf := func(row *responseRow) []byte { return row.Digest[:] }
	_, err = reseal(tx, next, responsesTable, "digest", digestOf, []byte{0})
	if err != nil {
		return 0, fmt.Errorf("seal the idempotent responses: %w", err)
	}
	_, err = reseal(tx, next, auditTable, "id", func(row *auditRow) int64 { return row.ID }, 0)
	if err != nil {
		return 0, fmt.Errorf("seal the audit log: %w", err)
	}
	_, err = reseal(tx, next, snapshotsTable, "id", func(row *snapshotRow) int64 { return row.id }, 0)
	if err != nil {
		return 0, fmt.Errorf("seal the snapshots: %w", err)
	}
	return webhookCount, nil
}

// reseal goes through a table in order of a key column, starting after the given key, and returns how many rows it has.
func reseal[Row, Key any, Sealed interface {
	*Row
	sealedRow
}](tx *Tx, next *seal.Key, table *db.Table[Row], keyColumn string, keyOf func(Sealed) Key, after Key) (int, error) {
	count := 0
	for {
		rows, err := table.Find(tx.sql, "WHERE "+keyColumn+" > $1 ORDER BY "+keyColumn+" LIMIT $2", after, BatchRows)
		if err != nil {
			return 0, err
		}
		for _, row := range rows {
			after = keyOf(row)
			if err := resealRow(tx, next, Sealed(row)); err != nil {
				return 0, err
			}
		}
		if err := table.Update(tx.sql, rows...); err != nil {
			return 0, err
		}
		count += len(rows)
		if len(rows) < BatchRows {
			return count, nil
		}
	}
}

func resealRow(tx *Tx, next *seal.Key, row sealedRow) error {
	if row.sealedBytes() == nil {
		return nil
	}
	plain, err := tx.unseal(row)
	if err != nil {
		return err
	}
	*row.sealedBytes() = next.Seal(plain, row.sealContext())
	return nil
}

// keyedID returns a positive id that is derived from the given text. The hash is keyed, so nobody can construct two
// texts with the same id.
func (s *Store) keyedID(text []byte) int64 {
	digest := s.masterKey.Digest(text)
	return int64(binary.BigEndian.Uint64(digest)>>1 | 1)
}
