package store

import (
	"context"
	"errors"
	"math"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/db/postgres"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store/seal"
)

// The master key encrypts only the data keys. So rotating it rewrites one small row for each org, and no other data.

// ErrWrongMasterKey means that the database's keys are wrapped with another master key.
var ErrWrongMasterKey = errors.New("the master key is not the one that this database was made with")

// ErrRotationUnfinished means that some data keys are still wrapped with a master key that was not given.
var ErrRotationUnfinished = errors.New("a rotation of the master key has not finished; give the previous master key too")

// The installation's row holds a known text, sealed with the current master key. A wrong key cannot open it.
const (
	keyCheckText    = "arauto"
	keyCheckContext = "installation"
)

// HasMasterKey reports whether the database is already tied to a master key.
func (i Installation) HasMasterKey() (bool, error) {
	sealed, err := i.keyCheck()
	return sealed != nil, err
}

// currentMasterKey returns the one of the store's master keys with which new data keys must be wrapped.
// That is the previous key until a rotation begins. It ties a new database to the store's master key.
func (i Installation) currentMasterKey() (*seal.Key, error) {
	masters := i.tx.store.keys.masters
	if len(masters) == 0 {
		return nil, ErrWrongMasterKey
	}
	sealed, err := i.keyCheck()
	if err != nil {
		return nil, err
	}
	if sealed == nil {
		return masters[0], i.tieTo(masters[0])
	}
	return keyThatOpens(masters, sealed)
}

func keyThatOpens(masters []*seal.Key, keyCheck []byte) (*seal.Key, error) {
	for _, master := range masters {
		if _, err := master.Open(keyCheck, keyCheckContext); err == nil {
			return master, nil
		}
	}
	return nil, ErrWrongMasterKey
}

func (i Installation) keyCheck() ([]byte, error) {
	return db.QueryValue[[]byte](i.sql, "SELECT master_key_check FROM installation")
}

func (i Installation) tieTo(key *seal.Key) error {
	return i.sql.Exec("UPDATE installation SET master_key_check = $1", key.Seal([]byte(keyCheckText), keyCheckContext))
}

// checkMasterKeys returns an error unless the store can unwrap every data key.
func (i Installation) checkMasterKeys() error {
	if _, err := i.currentMasterKey(); err != nil {
		return err
	}
	masters := i.tx.store.keys.masters
	const clauses = "WHERE master_key_id NOT IN ($1, $2) LIMIT 1"
	others, err := i.tx.findKeys(clauses, masters[0].ID(), masters[len(masters)-1].ID())
	if err != nil {
		return err
	}
	if len(others) > 0 {
		return ErrRotationUnfinished
	}
	return nil
}

// RotationState says how far the move from the previous master key to the present one has come.
type RotationState string

// The states, in order.
const (
	RotationAwaitsNodes      RotationState = "waiting until every node has the new master key"
	RotationAwaitsEncryption RotationState = "waiting until the secrets of an earlier release have been encrypted again"
	RotationUnderWay         RotationState = "wrapping the data keys with the new master key"
	RotationFinished         RotationState = "finished"
)

// AdvanceRotation does one batch of the move from the previous master key to the present one, if it can begin.
// Any node may call it at any time. The entry is added to the audit log when the move begins.
func (s *Store) AdvanceRotation(ctx context.Context, entry hook.AuditEntry) (RotationState, error) {
	var state RotationState
	err := s.Write(ctx, func(tx *Tx) error {
		if err := tx.Locks().Installation(); err != nil {
			return err
		}
		var err error
		state, err = tx.advanceRotation(entry)
		return err
	})
	return state, err
}

func (tx *Tx) advanceRotation(entry hook.AuditEntry) (RotationState, error) {
	next := tx.store.keys.masters[0]
	current, err := tx.Installation().currentMasterKey()
	if err != nil {
		return "", err
	}
	if current.ID() != next.ID() {
		obstacle, err := tx.rotationObstacle(next)
		if err != nil || obstacle != "" {
			return obstacle, err
		}
		if err := tx.beginRotation(next, entry); err != nil {
			return "", err
		}
	}

	count, err := tx.rewrapKeys(next, BatchRows)
	if err != nil {
		return "", err
	}
	if count == BatchRows {
		return RotationUnderWay, nil
	}
	return RotationFinished, nil
}

// rotationObstacle returns "" if a rotation to the given key may begin.
func (tx *Tx) rotationObstacle(next *seal.Key) (RotationState, error) {
	progress, err := tx.Installation().encryptionProgress()
	if err != nil {
		return "", err
	}
	if progress.needsMasterKey() {
		return RotationAwaitsEncryption, nil
	}
	if !tx.store.IsShared() {
		return "", nil
	}

	// The lock keeps a node that has only the previous key from joining meanwhile.
	if err := postgres.LockCluster(tx.sql); err != nil {
		return "", err
	}
	const query = "SELECT COUNT(*) FROM nodes WHERE master_key_id <> $1 AND expires_at > " + postgres.Now
	others, err := db.QueryValue[int](tx.sql, query, next.ID())
	if err != nil || others == 0 {
		return "", err
	}
	return RotationAwaitsNodes, nil
}

func (tx *Tx) beginRotation(next *seal.Key, entry hook.AuditEntry) error {
	if err := tx.Audit().Add(entry); err != nil {
		return err
	}
	return tx.Installation().tieTo(next)
}

// rewrapKeys wraps up to limit data keys with the next master key, and returns how many it wrapped.
func (tx *Tx) rewrapKeys(next *seal.Key, limit int) (int, error) {
	found, err := tx.findKeys("WHERE master_key_id <> $1 LIMIT $2", next.ID(), limit)
	if err != nil {
		return 0, err
	}

	var inputs []db.Args
	for _, stored := range found {
		key, err := tx.store.keys.unwrap(stored)
		switch {
		case errors.Is(err, seal.ErrDamaged): // No master key can open it, and it must not block the other orgs.
		case err != nil:
			return 0, err
		default:
			stored.wrapped = next.Wrap(key, stored.place())
		}
		inputs = append(inputs, db.Args{stored.id, next.ID(), stored.wrapped})
	}
	tx.hasErased = tx.hasErased || len(found) > 0
	return len(found), tx.sql.ExecEach("UPDATE data_keys SET master_key_id = $2, wrapped = $3 WHERE id = $1", inputs)
}

// RotateMasterKey moves a stopped installation to the next key in one transaction, and returns how many orgs it has.
// The store must be closed afterwards.
func (s *Store) RotateMasterKey(ctx context.Context, next *seal.Key, entry hook.AuditEntry) (int, error) {
	if err := s.resealOldSecrets(ctx); err != nil {
		return 0, err
	}

	var orgCount int64
	err := s.Write(ctx, func(tx *Tx) error {
		if err := tx.Locks().Installation(); err != nil {
			return err
		}
		if s.IsShared() {
			if err := postgres.CheckNoNodes(tx.sql); err != nil {
				return err
			}
		}
		if err := tx.beginRotation(next, entry); err != nil {
			return err
		}
		if _, err := tx.rewrapKeys(next, math.MaxInt32); err != nil {
			return err
		}

		var err error
		orgCount, err = tx.Orgs().Count()
		return err
	})
	return int(orgCount), err
}
