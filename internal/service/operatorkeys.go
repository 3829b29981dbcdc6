package service

import (
	"context"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// OperatorKeys manages the operator's API keys, from the command line.
// Its methods take no caller, because whoever can open the database is the operator.
type OperatorKeys struct{ options *Options }

// Adopt makes a given text an operator key, and returns the key's record.
// If the text is already a key, even a revoked key or an org's key, Adopt returns that record and changes nothing.
func (s *OperatorKeys) Adopt(ctx context.Context, text string) (*hook.Key, error) {
	return commit(ctx, s.options, commandLine(), inInstallation(auth.Operate), func(tx *change) (*hook.Key, error) {
		known, err := tx.KeyWithDigest(hook.DigestKey(text))
		if err == nil {
			tx.skipAudit("the key exists already")
			return known, nil
		}
		if !isNotFound(err) {
			return nil, fmt.Errorf("look for the key: %w", err)
		}

		issued, err := tx.issueKey(hook.Key{Name: "from settings", Role: hook.Operator}, text)
		if err != nil {
			return nil, err
		}
		return &issued.Key, nil
	})
}

// CreateFirst makes an operator key if there has never been one, and otherwise returns nil.
func (s *OperatorKeys) CreateFirst(ctx context.Context) (*IssuedKey, error) {
	return commit(ctx, s.options, commandLine(), inInstallation(auth.Operate), func(tx *change) (*IssuedKey, error) {
		hadKey, err := tx.OperatorKeys().EverHadOne()
		if err != nil {
			return nil, fmt.Errorf("look for an operator key: %w", err)
		}
		if hadKey {
			tx.skipAudit("no key is made")
			return nil, nil
		}
		return tx.issueKey(hook.Key{Name: "first", Role: hook.Operator}, hook.NewKeyText(hook.Operator))
	})
}

// Create makes a key with the role [hook.Operator] or [hook.Publisher].
func (s *OperatorKeys) Create(ctx context.Context, name string, role hook.Role) (*IssuedKey, error) {
	if err := hook.CheckName("name", name); err != nil {
		return nil, err
	}
	return commit(ctx, s.options, commandLine(), inInstallation(auth.Operate), func(tx *change) (*IssuedKey, error) {
		return tx.issueKey(hook.Key{Name: name, Role: role}, hook.NewKeyText(role))
	})
}

// List returns the operator's keys that are not revoked, oldest first.
func (s *OperatorKeys) List(ctx context.Context) ([]*hook.Key, error) {
	page, err := engine.Read(ctx, s.options.DB, func(tx *store.Tx) (hook.Page[hook.Key], error) {
		return tx.OperatorKeys().List("", hook.MaxKeysPerOrg)
	})
	if err != nil {
		return nil, fmt.Errorf("list operator keys: %w", err)
	}
	return page.Items, nil
}

// Revoke ends a key, and returns once no running server accepts it.
func (s *OperatorKeys) Revoke(ctx context.Context, id string) error {
	_, err := commit(ctx, s.options, commandLine(), inInstallation(auth.Operate), func(tx *change) (*noResult, error) {
		return &noResult{}, tx.revokeKey(tx.OperatorKeys(), id)
	})
	if err != nil {
		return err
	}
	// The server is another process, which may have the key in its cache.
	time.Sleep(cacheLifetime)
	return nil
}
