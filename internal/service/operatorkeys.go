package service

import (
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// OperatorKeys are managed from the command line. They take no caller: whoever
// can open the database is the operator.
type OperatorKeys struct{ options *Options }

// Adopt makes text an operator key, unless it is a key already or was revoked, and returns its record.
func (s *OperatorKeys) Adopt(ctx context.Context, text string) (*hook.Key, error) {
	return commit(ctx, s.options, commandLine(), inInstallation(auth.Operate), func(tx *change) (*hook.Key, error) {
		tx.skipAudit("")
		if known, err := tx.KeyWithDigest(hook.DigestKey(text)); hook.CodeOf(err) != hook.CodeNotFound {
			return known, err
		}
		issued, err := issue(tx, hook.Key{Name: "from settings", Role: hook.Operator}, text)
		return &issued.Key, err
	})
}

// CreateFirst makes an operator key if there has never been one, and otherwise returns nil.
func (s *OperatorKeys) CreateFirst(ctx context.Context) (*IssuedKey, error) {
	return commit(ctx, s.options, commandLine(), inInstallation(auth.Operate), func(tx *change) (*IssuedKey, error) {
		tx.skipAudit("")
		if had, err := tx.EverHadKey(store.NoOrg); had || err != nil {
			return nil, err
		}
		return issue(tx, hook.Key{Name: "first", Role: hook.Operator}, hook.NewKeyText(hook.Operator))
	})
}

// Create makes a key with the role [hook.Operator] or [hook.Publisher].
func (s *OperatorKeys) Create(ctx context.Context, name string, role hook.Role) (*IssuedKey, error) {
	if err := hook.CheckName("name", name); err != nil {
		return nil, err
	}
	return commit(ctx, s.options, commandLine(), inInstallation(auth.Operate), func(tx *change) (*IssuedKey, error) {
		return issue(tx, hook.Key{Name: name, Role: role}, hook.NewKeyText(role))
	})
}

// List returns the keys that are not revoked, oldest first.
func (s *OperatorKeys) List(ctx context.Context) ([]*hook.Key, error) {
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) ([]*hook.Key, error) {
		page, err := tx.Keys(store.NoOrg, "", hook.MaxKeysPerOrg)
		return page.Items, err
	})
}

// Revoke ends a key, and returns once no running server accepts it.
func (s *OperatorKeys) Revoke(ctx context.Context, id string) error {
	err := revoke(ctx, s.options, commandLine(), inInstallation(auth.Operate), id)
	if err == nil {
		time.Sleep(cacheLifetime)
	}
	return err
}
