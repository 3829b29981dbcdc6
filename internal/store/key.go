package store

import (
	"cmp"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

var apiKeys = newTable("api_keys", func(k *hook.Key) []column {
	return append([]column{
		{key, "id", &k.ID},
		{fixed, "org_id", &k.OrgID},
		{mutable, "name", &k.Name},
		{mutable, "role", &k.Role},
		{mutable, "scopes", asLines(&k.Scopes)},
		{fixed, "hint", &k.Hint},
		{fixed, "digest", (*digestColumn)(&k.Digest)},
		{fixed, "created_at", asTime(&k.CreatedAt)},
		{mutable, "revoked_at", asTime(&k.RevokedAt)},
	}, actorColumns(&k.CreatedBy)...)
})

// KeyWithDigest returns a key even if it is revoked. Revoked keys are kept so
// that a setting or an import that still holds one cannot bring it back.
func (tx *Tx) KeyWithDigest(digest hook.KeyDigest) (*hook.Key, error) {
	return apiKeys.get(tx, "key", "WHERE digest = $1", digest[:])
}

// Key returns one of an org's keys that is not revoked.
func (tx *Tx) Key(orgID int64, id string) (*hook.Key, error) {
	return apiKeys.get(tx, "key", "WHERE org_id = $1 AND id = $2 AND revoked_at = 0", orgID, id)
}

// Keys lists an org's keys that are not revoked, oldest first.
func (tx *Tx) Keys(orgID int64, afterID string, limit int) (hook.Page[hook.Key], error) {
	found, err := apiKeys.find(tx, "WHERE org_id = $1 AND id > $2 AND revoked_at = 0 ORDER BY id LIMIT $3", orgID, afterID, limit+1)
	return pageOf(found, limit), err
}

// EverHadKey reports whether the org has a key, counting revoked ones.
func (tx *Tx) EverHadKey(orgID int64) (had bool, err error) {
	err = tx.query("SELECT EXISTS (SELECT 1 FROM api_keys WHERE org_id = $1)", args{orgID}, into(&had))
	return had, err
}

// CreateKey stores a key, within the limit for its org.
func (tx *Tx) CreateKey(created *hook.Key) error {
	var count int
	var taken bool
	if err := tx.query("SELECT COUNT(*), EXISTS (SELECT 1 FROM api_keys WHERE id = $2) FROM api_keys WHERE org_id = $1 AND revoked_at = 0",
		args{created.OrgID, created.ID}, into(&count, &taken)); err != nil {
		return err
	}
	if taken {
		return hook.Errorf(hook.CodeAlreadyExists, "another key has this id").WithField("id")
	}
	if count >= hook.MaxKeysPerOrg {
		return hook.Errorf(hook.CodeLimitExceeded, "there are %d keys already, which is the limit; revoke one first", count)
	}
	return apiKeys.insert(tx, created)
}

// SaveKey stores a change to a key's name or rights.
func (tx *Tx) SaveKey(changed *hook.Key) error {
	return cmp.Or(apiKeys.update(tx, changed), tx.touchAccess())
}

// RevokeKey ends a key for good.
func (tx *Tx) RevokeKey(revoked *hook.Key) error {
	revoked.RevokedAt = tx.now
	return tx.SaveKey(revoked)
}

// AccessRevision rises whenever an org, a key or an enforced schema is changed or removed.
// While it stands, a copy of one is good.
func (tx *Tx) AccessRevision() (revision int64, err error) {
	err = tx.query("SELECT directory_revision FROM installation", nil, into(&revision))
	return revision, err
}

func (tx *Tx) touchAccess() error {
	return tx.exec("UPDATE installation SET directory_revision = directory_revision + 1")
}
