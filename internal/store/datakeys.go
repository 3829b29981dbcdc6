package store

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store/seal"
)

// maxCachedKeys bounds the unwrapped keys in memory. Each takes up to 2 KiB.
const maxCachedKeys = 1 << 14

// keyring has the keys that a store has unwrapped.
type keyring struct {
	// masters has the master key, and then the previous one if that is given. It is empty for work that needs no key.
	masters []*seal.Key
	// installation is the data key for what belongs to no org. It never changes.
	installation *seal.DataKey

	// byID cannot go stale, because a key's id is random and is never used for another key.
	byID *lru.Cache[int64, *seal.DataKey]
	// byOrg goes stale when an org is deleted and its id is used again. So it serves only for reading.
	byOrg *lru.Cache[int64, *seal.DataKey]

	// hasOldRows is set while some rows may be as an earlier release stored them: see oldrows.go.
	hasOldRows atomic.Bool
}

func newKeyring(options Options) *keyring {
	ring := new(keyring)
	for _, master := range []*seal.Key{options.MasterKey, options.PreviousMasterKey} {
		if master != nil {
			ring.masters = append(ring.masters, master)
		}
	}
	// These fail only for a size below 1.
	ring.byID, _ = lru.New[int64, *seal.DataKey](maxCachedKeys)
	ring.byOrg, _ = lru.New[int64, *seal.DataKey](maxCachedKeys)
	return ring
}

// wrappedKey is a row of data_keys, with the org that the key belongs to.
type wrappedKey struct {
	orgID       int64
	id          int64
	masterKeyID int64
	wrapped     []byte
}

func (k *wrappedKey) place() string { return fmt.Sprintf("data key %d of org %d", k.id, k.orgID) }

// findKeys returns the orgs' keys that the given clauses select. A deleted org has no key.
func (tx *Tx) findKeys(clauses string, input ...any) ([]*wrappedKey, error) {
	var found []*wrappedKey
	query := "SELECT org_id, id, master_key_id, wrapped FROM org_counters JOIN data_keys ON id = data_key_id " + clauses
	err := tx.sql.Query(query, input, func(rows db.Rows) error {
		key := new(wrappedKey)
		found = append(found, key)
		return rows.Scan(&key.orgID, &key.id, &key.masterKeyID, &key.wrapped)
	})
	return found, err
}

func (r *keyring) unwrap(stored *wrappedKey) (*seal.DataKey, error) {
	if key, isCached := r.byID.Get(stored.id); isCached {
		return key, nil
	}
	index := slices.IndexFunc(r.masters, func(master *seal.Key) bool { return master.ID() == stored.masterKeyID })
	if index < 0 {
		// This is transient: the data is whole, and a node with the right key can read it.
		return nil, db.Classify(ErrWrongMasterKey)
	}
	key, err := r.masters[index].Unwrap(stored.wrapped, stored.place())
	if err != nil {
		message := fmt.Sprintf("the data key of org %d is damaged, so its events can be neither stored nor read", stored.orgID)
		return nil, &hook.Error{Code: hook.CodeDataKeyDamaged, Message: message, Cause: err}
	}
	r.byID.Add(stored.id, key)
	return key, nil
}

// readKey returns the key that an org has now. It returns a NotFound error if the org has been deleted.
func (tx *Tx) readKey(orgID int64) (*seal.DataKey, error) {
	found, err := tx.findKeys("WHERE org_id = $1", orgID)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, hook.NotFound("org")
	}
	key, err := tx.store.keys.unwrap(found[0])
	if err != nil {
		return nil, err
	}
	tx.store.keys.byOrg.Add(orgID, key)
	return key, nil
}

// UseCounters tells the transaction which keys some locked orgs have, which saves it a query for each of them.
func (tx *Tx) UseCounters(counters map[int64]*OrgCounter) error {
	tx.counters = counters

	var uncached []int64
	for orgID, counter := range counters {
		if counter.live && !tx.store.keys.byID.Contains(counter.dataKeyID) {
			uncached = append(uncached, orgID)
		}
	}
	if len(uncached) == 0 {
		return nil
	}
	isAmong, list := tx.sql.Among("org_id", "$1", uncached)
	found, err := tx.findKeys("WHERE "+isAmong, list)
	for _, stored := range found {
		// A damaged key must fail only its own org, which it does when it is used.
		_, _ = tx.store.keys.unwrap(stored)
	}
	return err
}

// keyForWriting returns the key that an org has in this transaction.
func (tx *Tx) keyForWriting(orgID int64) (*seal.DataKey, error) {
	if orgID == noOrg {
		return tx.installationKey()
	}
	if counter := tx.counters[orgID]; counter != nil {
		if key, isCached := tx.store.keys.byID.Get(counter.dataKeyID); isCached {
			return key, nil
		}
	}
	if key := tx.writingKeys[orgID]; key != nil {
		return key, nil
	}

	key, err := tx.readKey(orgID)
	if hook.CodeOf(err) == hook.CodeNotFound {
		key, err = tx.keyForDeletedOrg(orgID)
	}
	if err != nil {
		return nil, err
	}
	if tx.writingKeys == nil {
		tx.writingKeys = map[int64]*seal.DataKey{}
	}
	tx.writingKeys[orgID] = key
	return key, nil
}

// keyForDeletedOrg returns a key that is never stored. The rows of a deleted org only wait
// to be purged, so nobody must be able to read them.
func (tx *Tx) keyForDeletedOrg(orgID int64) (*seal.DataKey, error) {
	isLive, err := db.QueryValue[bool](tx.sql, "SELECT live FROM org_counters WHERE org_id = $1", orgID)
	if err != nil {
		return nil, err
	}
	if isLive {
		return nil, db.Permanent(fmt.Errorf("org %d has no data key", orgID))
	}
	return seal.NewDataKey(), nil
}

func (tx *Tx) installationKey() (*seal.DataKey, error) {
	if tx.store.keys.installation == nil {
		return nil, db.Permanent(errors.New("the store was opened without the master key"))
	}
	return tx.store.keys.installation, nil
}

// createKeys gives each of some orgs a new data key. It needs the installation's lock, and the lock of any org that
// other transactions can see.
func (tx *Tx) createKeys(orgIDs ...int64) error {
	master, err := tx.Installation().currentMasterKey()
	if err != nil {
		return err
	}
	positions, err := tx.sql.NextIDs(len(orgIDs))
	if err != nil {
		return err
	}

	var keys, owners []db.Args
	for i, orgID := range orgIDs {
		stored := wrappedKey{orgID: orgID, id: randomID()}
		keys = append(keys, db.Args{positions[i], stored.id, master.ID(), master.Wrap(seal.NewDataKey(), stored.place())})
		owners = append(owners, db.Args{orgID, stored.id})
		delete(tx.writingKeys, orgID)
	}
	const insert = "INSERT INTO data_keys (position, id, master_key_id, wrapped) VALUES ($1, $2, $3, $4)"
	if err := tx.sql.ExecEach(insert, keys); err != nil {
		return err
	}
	return tx.sql.ExecEach("UPDATE org_counters SET data_key_id = $2 WHERE org_id = $1", owners)
}

func randomID() int64 {
	var random [8]byte
	rand.Read(random[:])
	return int64(binary.BigEndian.Uint64(random[:])>>1 | 1)
}

// destroyKey overwrites an org's data key, after which nobody can decrypt any copy of the org's rows that is left.
func (tx *Tx) destroyKey(orgID int64) error {
	found, err := tx.findKeys("WHERE org_id = $1", orgID)
	if err != nil {
		return err
	}
	tx.hasErased = true
	tx.store.keys.byOrg.Remove(orgID)
	delete(tx.writingKeys, orgID)

	for _, stored := range found {
		tx.store.keys.byID.Remove(stored.id)
		zeros := make([]byte, len(stored.wrapped))
		if err := tx.sql.Exec("UPDATE data_keys SET wrapped = $2 WHERE id = $1", stored.id, zeros); err != nil {
			return err
		}
	}
	return tx.sql.Exec("UPDATE org_counters SET data_key_id = 0 WHERE org_id = $1", orgID)
}

// openKeyring gives a key to each org that has none, which only an upgrade leaves, and unwraps the installation's key.
func (tx *Tx) openKeyring() error {
	keyless, err := db.QueryList[int64](tx.sql, "SELECT org_id FROM org_counters WHERE data_key_id = 0 AND (live OR org_id = 0)")
	if err != nil {
		return err
	}
	// A node of the older release still takes orgs' locks before it learns that it has been shut out. So these locks
	// must be taken in the same order as its own.
	if err := tx.Locks().Orgs(keyless); err != nil {
		return fmt.Errorf("lock the orgs that have no data key: %w", err)
	}
	if err := tx.createKeys(keyless...); err != nil {
		return fmt.Errorf("create the data keys: %w", err)
	}
	tx.store.keys.installation, err = tx.readKey(noOrg)
	if err != nil {
		return fmt.Errorf("read the installation's data key: %w", err)
	}

	progress, err := tx.Installation().encryptionProgress()
	if err != nil {
		return err
	}
	tx.store.keys.hasOldRows.Store(progress.stage != 0)
	return nil
}
