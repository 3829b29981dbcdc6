package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Staff manages the people who sign in on the operator's side.
type Staff struct {
	options *Options
	auth    *Auth
}

// StaffMember is a person with the rights that the settings give them now.
type StaffMember struct {
	*hook.StaffMember
	Roles  []hook.Role
	Scopes []hook.Scope
}

func (s *Staff) withRoles(member *hook.StaffMember) *StaffMember {
	roles := s.options.Roles.Of(&member.Identity)
	return &StaffMember{StaffMember: member, Roles: roles, Scopes: s.options.Roles.ScopesOf(roles...)}
}

// Get returns someone who has signed in.
func (s *Staff) Get(ctx context.Context, caller *Caller, id string) (*StaffMember, error) {
	if err := caller.Require(auth.ManageStaff); err != nil {
		return nil, err
	}
	member, err := engine.Read(ctx, s.options.DB, func(tx *store.Tx) (*hook.StaffMember, error) { return tx.Staff().Get(id) })
	if err != nil {
		return nil, err
	}
	return s.withRoles(member), nil
}

// List returns the staff members, in the order of their first sign-in.
func (s *Staff) List(ctx context.Context, caller *Caller, afterID string, limit int) (hook.Page[StaffMember], error) {
	if err := caller.Require(auth.ManageStaff); err != nil {
		return hook.Page[StaffMember]{}, err
	}
	stored, err := engine.Read(ctx, s.options.DB, func(tx *store.Tx) (hook.Page[hook.StaffMember], error) {
		return tx.Staff().List(afterID, limit)
	})
	if err != nil {
		return hook.Page[StaffMember]{}, fmt.Errorf("list staff: %w", err)
	}

	page := hook.Page[StaffMember]{HasMore: stored.HasMore}
	for _, member := range stored.Items {
		page.Items = append(page.Items, s.withRoles(member))
	}
	return page, nil
}

// Offboarding lists the access that is revoked when a staff member is off-boarded.
type Offboarding struct {
	Member *StaffMember
	// Sessions counts the person's own sessions, in browsers and on the command line.
	Sessions int
	// Keys lists the keys that the person made, and the keys that descend from them. See [keysFrom].
	Keys []*hook.Key
	// PortalLinks lists the links that were made by the person or with one of Keys, and the sessions of those links.
	PortalLinks []PortalAccess
	// KeptKeys lists the orgs' keys that were made with one of the person's operator keys. They are not revoked.
	// The list has at most [maxKeptKeysListed] keys, and KeptKeyCount is the total.
	KeptKeys     []*hook.Key
	KeptKeyCount int
}

// maxKeptKeysListed limits [Offboarding.KeptKeys], because a back end may have made a key for every customer.
const maxKeptKeysListed = 1000

// PortalAccess is a portal link that has not been used, or a session that one has started.
type PortalAccess struct {
	// Name identifies the link or the session in the audit log.
	Name      string
	OrgID     int64
	User      string
	IsUsed    bool
	ExpiresAt time.Time
}

// PlanOffboarding returns the access that [Staff.Offboard] would revoke. It changes nothing.
func (s *Staff) PlanOffboarding(ctx context.Context, caller *Caller, id string) (*Offboarding, error) {
	if err := caller.Require(auth.ManageStaff); err != nil {
		return nil, err
	}
	return engine.Read(ctx, s.options.DB, func(tx *store.Tx) (*Offboarding, error) { return s.plan(tx, id) })
}

func (s *Staff) plan(tx *store.Tx, id string) (*Offboarding, error) {
	member, err := tx.Staff().Get(id)
	if err != nil {
		return nil, err
	}
	keys, err := keysFrom(tx, member)
	if err != nil {
		return nil, fmt.Errorf("find the person's keys: %w", err)
	}
	kept, err := keptKeys(tx, keys)
	if err != nil {
		return nil, fmt.Errorf("find the keys that stay: %w", err)
	}
	keys = slices.DeleteFunc(keys, func(key *hook.Key) bool { return !key.RevokedAt.IsZero() })
	sessions, err := sessionsFrom(tx, member, keys)
	if err != nil {
		return nil, fmt.Errorf("find the person's sessions: %w", err)
	}

	plan := &Offboarding{
		Member:       s.withRoles(member),
		Keys:         keys,
		KeptKeys:     kept[:min(len(kept), maxKeptKeysListed)],
		KeptKeyCount: len(kept),
	}
	for _, session := range sessions {
		if session.PortalOrgID == 0 {
			plan.Sessions++
			continue
		}
		plan.PortalLinks = append(plan.PortalLinks, PortalAccess{
			Name:      sessionName(session.Digest),
			OrgID:     session.PortalOrgID,
			User:      session.User,
			IsUsed:    !session.IsLink,
			ExpiresAt: session.ExpiresAt,
		})
	}
	return plan, nil
}

// Offboard ends a person's sessions, bars them until they are restored, and revokes the keys and the portal links
// that descend from them. It returns once no node accepts any of those.
func (s *Staff) Offboard(ctx context.Context, caller *Caller, id string) (*Offboarding, error) {
	ended, err := commit(ctx, s.options, caller, inInstallation(auth.ManageStaff), func(tx *change) (*Offboarding, error) {
		plan, err := s.plan(tx.Tx, id)
		if err != nil {
			return nil, err
		}
		if err := tx.keepAnOwner(s.options.Roles, func() error { return tx.offboard(plan) }); err != nil {
			return nil, err
		}
		return plan, nil
	})
	if err != nil {
		return nil, err
	}
	s.auth.invalidate()
	return ended, nil
}

func (c *change) offboard(plan *Offboarding) error {
	member := plan.Member.StaffMember
	if !member.IsBarred() {
		member.BarredAt = c.Now()
	}
	if err := c.Staff().Save(member); err != nil {
		return fmt.Errorf("bar the person: %w", err)
	}
	if err := c.Sessions().DeleteFromStaff(member.ID); err != nil {
		return fmt.Errorf("end the person's sessions: %w", err)
	}
	for _, key := range plan.Keys {
		if err := c.revokeKey(keysOf(c.Tx, key), key.ID); err != nil {
			return err
		}
	}

	fields := auditFields{
		"name":         shown(member.Label()),
		"sessions":     shown(plan.Sessions),
		"keys":         shown(len(plan.Keys)),
		"portal_links": shown(len(plan.PortalLinks)),
	}
	c.audit(installation, "staff.offboard", member.ID, fields.removed())
	return nil
}

// Restore lets an off-boarded person sign in again. The keys and the links that were revoked stay revoked.
func (s *Staff) Restore(ctx context.Context, caller *Caller, id string) (*StaffMember, error) {
	member, err := commit(ctx, s.options, caller, inInstallation(auth.ManageStaff), func(tx *change) (*hook.StaffMember, error) {
		member, err := tx.Staff().Get(id)
		if err != nil {
			return nil, err
		}
		if !member.IsBarred() {
			tx.skipAudit("the person is not barred")
			return member, nil
		}
		if err := caller.CheckGrant(s.options.Roles.ForRestoredStaff(member)); err != nil {
			return nil, err
		}

		member.BarredAt = time.Time{}
		if err := tx.Staff().Save(member); err != nil {
			return nil, fmt.Errorf("restore the person: %w", err)
		}
		tx.audit(installation, "staff.restore", member.ID, auditFields{"name": shown(member.Label())}.added())
		return member, nil
	})
	if err != nil {
		return nil, err
	}
	return s.withRoles(member), nil
}
