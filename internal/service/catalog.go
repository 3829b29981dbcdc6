package service

import (
	"cmp"
	"context"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/format/schema"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Catalog describes the event types. The operator writes it and orgs read it.
type Catalog struct {
	options *Options
	auth    *Auth
}

// Put adds or replaces an entry.
func (s *Catalog) Put(ctx context.Context, caller *Caller, entry *hook.EventType) error {
	stored, _, err := s.Edit(ctx, caller, entry.Name, func(*hook.EventType) (*hook.EventType, error) { return entry, nil })
	assign(entry, stored)
	return err
}

// Add creates an entry under a name that is free, or brings back one that is archived. fill sets what the caller has given.
// An archived entry keeps the rest: its schema may still be enforced, since events of its type can still be published.
func (s *Catalog) Add(ctx context.Context, caller *Caller, name string, fill func(*hook.EventType) (*hook.EventType, error)) (*hook.EventType, error) {
	added, _, err := s.Edit(ctx, caller, name, func(stored *hook.EventType) (*hook.EventType, error) {
		if stored == nil {
			return fill(&hook.EventType{Name: name})
		}
		if !stored.Archived {
			return nil, hook.Errorf(hook.CodeAlreadyExists, "is in the catalog already").WithField("name")
		}
		stored.Archived = false
		return fill(stored)
	})
	return added, err
}

// Edit stores what edit makes of a copy of an entry, which is nil if there is none, and reports whether there was none.
func (s *Catalog) Edit(ctx context.Context, caller *Caller, name string, edit func(*hook.EventType) (*hook.EventType, error)) (_ *hook.EventType, isNew bool, _ error) {
	draft := func(tx *store.Tx) (entry, stored *hook.EventType, err error) {
		if stored, err = tx.EventType(name); hook.CodeOf(err) == hook.CodeNotFound {
			entry, err = edit(nil)
		} else if err == nil {
			entry, err = edit(new(*stored))
		}
		if err == nil {
			err = entry.Normalize()
		}
		return entry, stored, err
	}
	// Schemas are compiled before the lock is taken. A refusal waits for the answer that an idempotency key may have.
	var entry *hook.EventType
	refusal := cmp.Or(caller.Require(auth.Operate), hook.CheckEventType("name", name))
	if refusal == nil {
		refusal = s.options.Store.View(ctx, func(tx *store.Tx) (err error) { entry, _, err = draft(tx); return err })
	}
	if refusal == nil {
		refusal = checkSchemas(entry)
	}
	var enforced bool
	entry, err := commit(ctx, s.options, caller, inInstallation(auth.Operate), func(tx *change) (*hook.EventType, error) {
		if refusal != nil {
			return nil, refusal
		}
		entry, stored, err := draft(tx.Tx)
		if isNew = stored == nil; err == nil {
			enforced, err = tx.putEventType(entry, stored)
		}
		return entry, err
	})
	if err == nil && enforced {
		s.auth.forget()
	}
	return entry, isNew, err
}

func (c *change) putEventType(entry, stored *hook.EventType) (enforced bool, _ error) {
	var before auditFields
	if stored != nil {
		before, entry.CreatedAt = eventTypeFields(stored), cmp.Or(stored.CreatedAt, stored.UpdatedAt)
	}
	enforced, err := c.PutEventType(entry)
	return enforced, cmp.Or(err, c.auditOld(store.NoOrg, "event_type.put", entry.Name, eventTypeFields(entry).changedFrom(before)))
}

func checkSchemas(entry *hook.EventType) error {
	check := func(text, example []byte) error {
		if text == nil {
			return nil
		}
		compiled, err := schema.Compile(text)
		if err == nil && entry.Enforce && example != nil {
			err = compiled.Check("example", example)
		}
		return err
	}
	err := check(entry.Schema, entry.Example)
	for name, version := range entry.Versions {
		err = cmp.Or(err, hook.Within("versions."+name, check(version.Schema, version.Example)))
	}
	return err
}

// Get returns an entry.
func (s *Catalog) Get(ctx context.Context, caller *Caller, name string) (*hook.EventType, error) {
	if err := caller.Require(auth.ReadCatalog); err != nil {
		return nil, err
	}
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (*hook.EventType, error) { return tx.EventType(name) })
}

// List returns entries by name.
func (s *Catalog) List(ctx context.Context, caller *Caller, query hook.CatalogQuery) (page hook.Page[hook.EventType], err error) {
	if err := caller.Require(auth.ReadCatalog); err != nil {
		return page, err
	}
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (hook.Page[hook.EventType], error) {
		return tx.EventTypes(query)
	})
}

// Starters returns the transformations that come with Arauto.
func (s *Catalog) Starters(caller *Caller) ([]expr.Starter, error) {
	return expr.Starters(), caller.Require(auth.ReadCatalog)
}

// Delete removes an entry, and returns once no node enforces it. Events of its type can still be published.
func (s *Catalog) Delete(ctx context.Context, caller *Caller, name string) error {
	var enforced bool
	err := enact(ctx, s.options, caller, inInstallation(auth.Operate), func(tx *change) (err error) {
		if _, err = tx.EventType(name); err == nil {
			enforced, err = tx.DeleteEventType(name)
		}
		return cmp.Or(err, tx.auditOld(store.NoOrg, "event_type.delete", name, nil))
	})
	if err == nil && enforced {
		s.auth.forget()
	}
	return err
}
