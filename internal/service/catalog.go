package service

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Catalog describes the event types. The operator writes it and orgs read it.
type Catalog struct{ options *Options }

// Put adds or replaces an entry.
func (s *Catalog) Put(ctx context.Context, caller *Caller, entry *hook.EventType) error {
	if err := caller.Key.Authorize(hook.Operate); err != nil {
		return err
	}
	if err := entry.Normalize(); err != nil {
		return err
	}
	return s.options.Store.Update(ctx, store.NoOrg, func(tx *store.Tx) error { return tx.PutEventType(entry) })
}

// Get returns an entry.
func (s *Catalog) Get(ctx context.Context, caller *Caller, name string) (*hook.EventType, error) {
	if err := caller.Key.Authorize(hook.ReadCatalog); err != nil {
		return nil, err
	}
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (*hook.EventType, error) { return tx.EventType(name) })
}

// List returns entries by name.
func (s *Catalog) List(ctx context.Context, caller *Caller, afterName string, limit int) (page store.Page[hook.EventType], err error) {
	if err := caller.Key.Authorize(hook.ReadCatalog); err != nil {
		return page, err
	}
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (store.Page[hook.EventType], error) {
		return tx.EventTypes(afterName, limit)
	})
}

// Delete removes an entry. Events of its type can still be published.
func (s *Catalog) Delete(ctx context.Context, caller *Caller, name string) error {
	if err := caller.Key.Authorize(hook.Operate); err != nil {
		return err
	}
	return s.options.Store.Update(ctx, store.NoOrg, func(tx *store.Tx) error {
		if _, err := tx.EventType(name); err != nil {
			return err
		}
		return tx.DeleteEventType(name)
	})
}
