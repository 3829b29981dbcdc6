package service

import (
	"context"

	"cmp"
	"math"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/schema"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Catalog describes the event types. The operator writes it and orgs read it.
type Catalog struct {
	options *Options
	auth    *Auth
}

// Put adds or replaces an entry.
func (s *Catalog) Put(ctx context.Context, caller *Caller, entry *hook.EventType) error {
	if err := caller.Key.Authorize(hook.Operate); err != nil {
		return err
	}
	if err := entry.Normalize(); err != nil {
		return err
	}
	if entry.Schema != nil {
		compiled, err := schema.Compile(entry.Schema)
		if err == nil && entry.Enforce && entry.Example != nil {
			err = compiled.Check("example", entry.Example)
		}
		if err != nil {
			return err
		}
	}
	return s.change(ctx, caller, func(tx *change) (bool, error) {
		var before facts
		if stored, err := tx.EventType(entry.Name); err == nil {
			before = eventTypeFacts(stored)
		}
		enforced, err := tx.PutEventType(entry)
		return enforced, cmp.Or(err, tx.audit(store.NoOrg, "event_type.put", entry.Name, eventTypeFacts(entry).since(before)))
	})
}

// change returns once every node enforces what the catalog then says.
func (s *Catalog) change(ctx context.Context, caller *Caller, work func(*change) (enforced bool, err error)) error {
	var enforced bool
	err := enact(ctx, s.options, caller, operating, func(tx *change) (err error) {
		enforced, err = work(tx)
		return err
	})
	if err == nil && enforced {
		s.auth.forget()
	}
	return err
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
	return s.change(ctx, caller, func(tx *change) (bool, error) {
		if _, err := tx.EventType(name); err != nil {
			return false, err
		}
		enforced, err := tx.DeleteEventType(name)
		return enforced, cmp.Or(err, tx.audit(store.NoOrg, "event_type.delete", name, nil))
	})
}

// Export returns the catalog as an OpenAPI document, in the profile named or else the default one.
func (s *Catalog) Export(ctx context.Context, caller *Caller, profileName string) ([]byte, error) {
	all, err := s.List(ctx, caller, "", math.MaxInt32-1)
	if err != nil {
		return nil, err
	}
	chosen, err := s.options.Profiles.Find("profile", cmp.Or(profileName, s.options.DefaultProfile))
	if err != nil {
		return nil, err
	}
	return chosen.OpenAPI(all.Items, s.options.APIVersion)
}
