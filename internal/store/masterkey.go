package store

import (
	"cmp"
	"context"
	"errors"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store/seal"
)

// ErrWrongMasterKey means that the database's secrets were sealed under another key.
var ErrWrongMasterKey = errors.New("the master key is not the one that this database was made with")

const keyCheckPlace = "installation"

// checkMasterKey ties a new database to the key, and refuses any other later.
func (tx *Tx) checkMasterKey() error {
	sealed, err := tx.keyCheck()
	if err != nil {
		return err
	}
	if sealed == nil {
		return tx.tieTo(tx.masterKey)
	}
	return checkFits(tx.masterKey, sealed)
}

func checkFits(key *seal.Key, keyCheck []byte) error {
	if _, err := key.Open(keyCheck, keyCheckPlace); err != nil {
		return ErrWrongMasterKey
	}
	return nil
}

func (tx *Tx) keyCheck() (sealed []byte, err error) {
	err = tx.query("SELECT master_key_check FROM installation", nil, into(&sealed))
	return sealed, err
}

// HasMasterKey reports whether the database is already tied to a master key.
func (tx *Tx) HasMasterKey() (bool, error) {
	sealed, err := tx.keyCheck()
	return sealed != nil, err
}

// RotateMasterKey seals everything again under next, in one transaction, and returns
// how many webhooks it sealed. No server may be running, and the store must then be closed.
func (s *Store) RotateMasterKey(ctx context.Context, next *seal.Key, entry hook.AuditEntry) (count int, err error) {
	err = s.Update(ctx, NoOrg, func(tx *Tx) error {
		if s.IsShared() {
			if err := tx.checkNoNodes(); err != nil {
				return err
			}
		}
		reseal := func(sealed *[]byte, place string) error {
			plain, err := tx.masterKey.Open(*sealed, place)
			*sealed = next.Seal(plain, place)
			return err
		}
		count, err = rewrite(tx, webhooks, "ref", int64(0), func(w *webhookRow) (int64, error) { return w.Ref, reseal(&w.sealed, w.place()) })
		if err != nil {
			return err
		}
		_, err = rewrite(tx, answers, "digest", []byte{0}, func(a *answerRow) ([]byte, error) { return a.Digest[:], reseal(&a.sealed, a.place()) })
		if err != nil {
			return err
		}
		_, err = rewrite(tx, auditEntries, "id", int64(0), func(a *auditRow) (int64, error) {
			if !a.isSealed() {
				return a.ID, nil
			}
			return a.ID, reseal(&a.changes, a.place())
		})
		if err != nil {
			return err
		}
		_, err = rewrite(tx, snapshots, "id", int64(0), func(s *snapshotRow) (int64, error) { return s.id, reseal(&s.sealed, s.place()) })
		if err != nil {
			return err
		}
		return cmp.Or(tx.Audit(entry), tx.tieTo(next))
	})
	return count, err
}

// rewrite passes every row of a table through change, which returns the row's key, and stores it.
func rewrite[Row, Key any](tx *Tx, t *table[Row], keyColumn string, after Key, change func(*Row) (Key, error)) (count int, _ error) {
	for {
		rows, err := t.find(tx, "WHERE "+keyColumn+" > $1 ORDER BY "+keyColumn+" LIMIT $2", after, sweepSize)
		for i := 0; err == nil && i < len(rows); i++ {
			after, err = change(rows[i])
		}
		if err == nil {
			err = t.update(tx, rows...)
		}
		if count += len(rows); err != nil || len(rows) < sweepSize {
			return count, err
		}
	}
}

func (tx *Tx) tieTo(key *seal.Key) error {
	return tx.exec("UPDATE installation SET master_key_check = $1", key.Seal([]byte("arauto"), keyCheckPlace))
}
