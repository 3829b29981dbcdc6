package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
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
	Metadata          *hook.Metadata
	// UID is ExternalID under Svix's rules.
	UID *string
}

func (c *OrgChange) apply(org *hook.Org) error {
	// Only what is new is checked for stray characters, so that an org stored with one can still be changed.
	if c.ExternalID != nil && *c.ExternalID != org.ExternalID {
		if err := cmp.Or(hook.CheckPasted("external_id", *c.ExternalID), hook.CheckExternalID(*c.ExternalID)); err != nil && *c.ExternalID != "" {
			return err
		}
	}
	if c.UID != nil && *c.UID != org.ExternalID && *c.UID != "" {
		if err := hook.CheckUID("uid", *c.UID); err != nil {
			return err
		}
		if hook.AppName(*c.UID).ID() != 0 {
			return hook.Invalid("uid", "would read as an application's id")
		}
	}
	for i, email := range *cmp.Or(c.AdminEmails, new([]string)) {
		if err := hook.CheckVisible(fmt.Sprintf("admin_emails[%d]", i), email); err != nil && !slices.Contains(org.AdminEmails, email) {
			return err
		}
	}
	assign(&org.Name, c.Name)
	assign(&org.ExternalID, cmp.Or(c.ExternalID, c.UID))
	assignMap(&org.Metadata, c.Metadata)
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
	if err := caller.Require(auth.Operate); err != nil {
		return nil, err
	}
	org, err := newOrg(id, settings)
	if err != nil {
		return nil, err
	}
	var madeAmbiguous bool
	created, err := commit(ctx, s.options, caller, inInstallation(auth.Operate), func(tx *change) (_ *hook.Org, err error) {
		madeAmbiguous, err = tx.createOrg(org)
		if caller.claim != nil { // so that the answer is erased with the org
			caller.claim.OrgID = org.ID
		}
		return org, err
	})
	if err == nil && madeAmbiguous {
		s.auth.forget()
	}
	return created, err
}

// Ensure returns the org whose external id is the settings' UID, and makes it if there is none. It reports whether it did.
func (s *Orgs) Ensure(ctx context.Context, caller *Caller, settings OrgChange) (_ *hook.Org, isNew bool, _ error) {
	org, err := s.Create(ctx, caller, nil, settings)
	if hook.CodeOf(err) != hook.CodeAlreadyExists {
		return org, true, err
	}
	org, err = store.Read(ctx, s.options.Store, func(tx *store.Tx) (*hook.Org, error) { return tx.OrgWithExternalID(*settings.UID) })
	return org, false, err
}

// createOrg reports whether the org's external id is a number that has named another org until now.
// Nodes may have that name in memory, and must forget it.
func (c *change) createOrg(org *hook.Org) (madeAmbiguous bool, _ error) {
	if name := hook.OrgName(org.ExternalID); name.IsBareNumber() {
		_, err := c.OrgNamed(name)
		madeAmbiguous = err == nil
	}
	if err := c.CreateOrg(org); err != nil {
		return false, err
	}
	if madeAmbiguous {
		if err := c.ForgetOrgNames(); err != nil {
			return false, err
		}
	}
	if err := c.auditOld(org.ID, "org.create", decimal(org.ID), orgFields(org).added()); err != nil {
		return false, err
	}
	return madeAmbiguous, c.MarkHeld(org)
}

func (c *change) saveOrg(org *hook.Org, before auditFields) error {
	if err := c.SaveOrg(org); err != nil {
		return err
	}
	return c.auditOld(org.ID, "org.update", decimal(org.ID), orgFields(org).changedFrom(before))
}

// orgNamed also says whether the org is held.
func orgNamed(tx *store.Tx, name hook.OrgName) (*hook.Org, error) {
	org, err := tx.OrgNamed(name)
	if err != nil {
		return nil, err
	}
	return org, tx.MarkHeld(org)
}

// Get returns an org.
func (s *Orgs) Get(ctx context.Context, caller *Caller, name hook.OrgName) (*hook.Org, error) {
	if err := caller.Require(auth.Operate); err != nil {
		return nil, err
	}
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (*hook.Org, error) { return orgNamed(tx, name) })
}

// List returns orgs in order of id: all, or those that a search finds.
func (s *Orgs) List(ctx context.Context, caller *Caller, query hook.OrgQuery) (page hook.Page[hook.Org], err error) {
	if err := caller.Require(auth.Operate); err != nil {
		return page, err
	}
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (hook.Page[hook.Org], error) {
		page, err := tx.Orgs(query)
		return page, cmp.Or(err, tx.MarkHeld(page.Items...))
	})
}

// Update changes an org.
func (s *Orgs) Update(ctx context.Context, caller *Caller, name hook.OrgName, settings OrgChange) (*hook.Org, error) {
	return s.forgetting(s.change(ctx, caller, inInstallation(auth.Operate), name, settings.save))
}

func (c *OrgChange) save(tx *change, org *hook.Org) error {
	before := orgFields(org)
	if err := c.apply(org); err != nil {
		return err
	}
	return tx.saveOrg(org, before)
}

// SetRecipients says who is mailed the alerts of the caller's org, and in which language. It is all of an org that its own admins may change.
func (s *Orgs) SetRecipients(ctx context.Context, caller *Caller, emails []string, locale hook.Locale) error {
	if err := caller.requireInOrg(auth.Manage); err != nil {
		return err
	}
	settings := OrgChange{AdminEmails: &emails, Locale: &locale}
	_, err := s.change(ctx, caller, inInstallation(auth.Manage), hook.OrgNameOf(caller.Org.ID), settings.save)
	return err
}

// Delete erases an org and all its data.
func (s *Orgs) Delete(ctx context.Context, caller *Caller, name hook.OrgName) error {
	org, err := s.forgetting(s.change(ctx, caller, inInstallation(auth.Operate), name, func(tx *change, org *hook.Org) error {
		// The org's own entries go with it. This one is the installation's, and keeps nothing of the org but its id.
		return cmp.Or(tx.DeleteOrg(org.ID), tx.auditOld(store.NoOrg, "org.delete", decimal(org.ID), nil))
	}))
	if err == nil {
		purgeSome(ctx, s.options.Store, org.ID)
	}
	return err
}

func (s *Orgs) change(ctx context.Context, caller *Caller, needs access, name hook.OrgName, work func(*change, *hook.Org) error) (*hook.Org, error) {
	return commit(ctx, s.options, caller, needs, func(tx *change) (*hook.Org, error) {
		org, err := orgNamed(tx.Tx, name)
		if err == nil {
			err = caller.checkVersion("org", org.Version())
		}
		if err != nil {
			return nil, err
		}
		return org, work(tx, org)
	})
}

// forgetting passes on the result of a change once no node remembers the org as it was.
func (s *Orgs) forgetting(org *hook.Org, err error) (*hook.Org, error) {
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
