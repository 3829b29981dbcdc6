package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Orgs are the operator's customers.
type Orgs struct {
	options *Options
	auth    *Auth
}

// OrgChange names the settings to give an org. Nil leaves one as it is.
type OrgChange struct {
	Name              *string
	ExternalID        *string
	AdminEmails       *[]string
	Locale            *hook.Locale
	RequestsPerMinute **int64
	AllowNetworks     *[]string
}

func (c *OrgChange) apply(org *hook.Org) error {
	// Only what is new is checked for stray characters, so that an org stored with one can still be changed.
	if c.ExternalID != nil && *c.ExternalID != org.ExternalID {
		if err := hook.CheckPasted("external_id", *c.ExternalID); err != nil {
			return err
		}
	}
	for i, email := range *cmp.Or(c.AdminEmails, new([]string)) {
		if err := hook.CheckVisible(fmt.Sprintf("admin_emails[%d]", i), email); err != nil && !slices.Contains(org.AdminEmails, email) {
			return err
		}
	}
	assign(&org.Name, c.Name)
	assign(&org.ExternalID, c.ExternalID)
	assign(&org.AdminEmails, c.AdminEmails)
	assign(&org.Locale, c.Locale)
	assign(&org.RequestsPerMinute, c.RequestsPerMinute)
	if c.AllowNetworks != nil {
		networks, err := hook.ParseNetworks("allow_networks", *c.AllowNetworks)
		if err != nil {
			return err
		}
		org.AllowNetworks = make([]string, len(networks))
		for i, network := range networks {
			org.AllowNetworks[i] = network.Masked().String()
		}
	}
	return org.Check()
}

func newOrg(id *int64, settings OrgChange) (*hook.Org, error) {
	org := &hook.Org{Locale: hook.English}
	if assign(&org.ID, id); id != nil && *id == 0 {
		org.ID = -1 // 0 would ask for a generated one
	}
	return org, settings.apply(org)
}

// Create makes an org, with a generated id if id is nil.
func (s *Orgs) Create(ctx context.Context, caller *Caller, id *int64, settings OrgChange) (*hook.Org, error) {
	if err := caller.Key.Authorize(hook.Operate); err != nil {
		return nil, err
	}
	org, err := newOrg(id, settings)
	if err != nil {
		return nil, err
	}
	return commit(ctx, s.options, caller, operating, func(tx *store.Tx) (*hook.Org, error) {
		err := tx.CreateOrg(org)
		if caller.claim != nil { // so that the answer is erased with the org
			caller.claim.OrgID = org.ID
		}
		return org, err
	})
}

// Get returns an org.
func (s *Orgs) Get(ctx context.Context, caller *Caller, name hook.OrgName) (*hook.Org, error) {
	if err := caller.Key.Authorize(hook.Operate); err != nil {
		return nil, err
	}
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (*hook.Org, error) { return tx.OrgNamed(name) })
}

// List returns orgs in order of id: all, or those that a search finds.
func (s *Orgs) List(ctx context.Context, caller *Caller, search string, afterID int64, limit int) (page store.Page[hook.Org], err error) {
	if err := caller.Key.Authorize(hook.Operate); err != nil {
		return page, err
	}
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (store.Page[hook.Org], error) { return tx.Orgs(search, afterID, limit) })
}

// Update changes an org.
func (s *Orgs) Update(ctx context.Context, caller *Caller, name hook.OrgName, change OrgChange) (*hook.Org, error) {
	return s.change(ctx, caller, operating, name, change.save)
}

func (c *OrgChange) save(tx *store.Tx, org *hook.Org) error {
	if err := c.apply(org); err != nil {
		return err
	}
	return tx.SaveOrg(org)
}

// SetRecipients says who is mailed the alerts of the caller's org, and in which language. It is all of an org that its own admins may change.
func (s *Orgs) SetRecipients(ctx context.Context, caller *Caller, emails []string, locale hook.Locale) error {
	if err := caller.inOrg(hook.Manage); err != nil {
		return err
	}
	change := OrgChange{AdminEmails: &emails, Locale: &locale}
	_, err := s.change(ctx, caller, scope{right: hook.Manage}, hook.OrgName(strconv.FormatInt(caller.Org.ID, 10)), change.save)
	return err
}

// Delete erases an org and all its data.
func (s *Orgs) Delete(ctx context.Context, caller *Caller, name hook.OrgName) error {
	org, err := s.change(ctx, caller, operating, name, func(tx *store.Tx, org *hook.Org) error { return tx.DeleteOrg(org.ID) })
	if err == nil {
		purgeSome(ctx, s.options.Store, org.ID)
	}
	return err
}

func (s *Orgs) change(ctx context.Context, caller *Caller, needs scope, name hook.OrgName, work func(*store.Tx, *hook.Org) error) (*hook.Org, error) {
	org, err := commit(ctx, s.options, caller, needs, func(tx *store.Tx) (*hook.Org, error) {
		org, err := tx.OrgNamed(name)
		if err != nil {
			return nil, err
		}
		return org, work(tx, org)
	})
	if err == nil {
		s.auth.forget()
	}
	return org, err
}

// purgeSome erases a small org before the answer. The janitor finishes a large one, or one that fails here.
func purgeSome(ctx context.Context, s *store.Store, orgID int64) {
	for until := time.Now().Add(2 * time.Second); time.Now().Before(until); {
		if more, err := s.Purge(ctx, orgID); !more || err != nil {
			return
		}
	}
}
