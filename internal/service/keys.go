package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Keys are an org's API keys.
type Keys struct {
	options *Options
	auth    *Auth
}

// IssuedKey is a new key with its text, which is never shown again.
type IssuedKey struct {
	hook.Key
	Text string
}

func issue(tx *change, key hook.Key, text string) (*IssuedKey, error) {
	key.ID = hook.NewKeyID()
	key.Bind(text)
	err := tx.createKey(&key)
	return &IssuedKey{Key: key, Text: text}, err
}

func (c *change) createKey(key *hook.Key) error {
	key.CreatedAt, key.CreatedBy = c.Now(), c.caller.Actor()
	if err := c.CreateKey(key); err != nil {
		return err
	}
	return c.auditOld(key.OrgID, "key.create", key.ID, keyFields(key).added())
}

// Create makes a key. Whoever may manage keys has every right but publishing, so
// only that one could make the new key stronger than its maker.
func (s *Keys) Create(ctx context.Context, caller *Caller, name string, role hook.Role, scopes []hook.Scope) (*IssuedKey, error) {
	if err := caller.requireInOrg(auth.ManageKeys); err != nil {
		return nil, err
	}
	key := hook.Key{OrgID: caller.Org.ID, Name: name, Role: role, Scopes: scopes}
	if err := key.Check(); err != nil {
		return nil, err
	}
	if slices.Contains(scopes, hook.ScopePublish) && !caller.IsOperator() {
		return nil, hook.Errorf(hook.CodeForbidden, "only an operator key can grant %s", hook.ScopePublish).WithField("scopes")
	}
	return commit(ctx, s.options, caller, inOrg(auth.ManageKeys), func(tx *change) (*IssuedKey, error) {
		return issue(tx, key, hook.NewKeyText(role))
	})
}

// Get returns a key.
func (s *Keys) Get(ctx context.Context, caller *Caller, id string) (*hook.Key, error) {
	if err := caller.requireInOrg(auth.ManageKeys); err != nil {
		return nil, err
	}
	key, err := store.Read(ctx, s.options.Store, func(tx *store.Tx) (*hook.Key, error) { return tx.Key(caller.Org.ID, id) })
	if err != nil {
		return nil, err
	}
	caller.redactActor(&key.CreatedBy)
	return key, nil
}

// List returns the org's keys, oldest first.
func (s *Keys) List(ctx context.Context, caller *Caller, afterID string, limit int) (page hook.Page[hook.Key], err error) {
	if err := caller.requireInOrg(auth.ManageKeys); err != nil {
		return page, err
	}
	page, err = store.Read(ctx, s.options.Store, func(tx *store.Tx) (hook.Page[hook.Key], error) {
		return tx.Keys(caller.Org.ID, afterID, limit)
	})
	for _, key := range page.Items {
		caller.redactActor(&key.CreatedBy)
	}
	return page, err
}

// Revoke ends a key.
func (s *Keys) Revoke(ctx context.Context, caller *Caller, id string) error {
	err := revoke(ctx, s.options, caller, inOrg(auth.ManageKeys), id)
	if err == nil {
		s.auth.forget()
	}
	return err
}

func revoke(ctx context.Context, o *Options, caller *Caller, needs access, id string) error {
	return enact(ctx, o, caller, needs, func(tx *change) error {
		key, err := tx.Key(caller.orgOrAll(), id)
		if err != nil {
			return err
		}
		// The operator's own systems publish with it, so an org must not be able to cut them off.
		if slices.Contains(key.Scopes, hook.ScopePublish) && !caller.IsOperator() {
			return hook.Errorf(hook.CodeForbidden, "only an operator key can revoke a key that has %s", hook.ScopePublish)
		}
		return cmp.Or(tx.RevokeKey(key), tx.auditOld(key.OrgID, "key.revoke", key.ID, auditFields{}.changedFrom(keyFields(key))))
	})
}
