package service

import (
	"path"
	"slices"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// openPortal makes a portal link and opens it. It returns the portal user and the token of their session.
func (f *fixture) openPortal(maker *Caller, options PortalOptions) (*Caller, string) {
	link := must(f.Sessions.CreatePortalLink(f.ctx, maker, options))
	token := must(f.Sessions.Redeem(f.ctx, path.Base(link.URL), "", clientAddress)).Token
	return must(f.Sessions.Resume(f.ctx, token, clientAddress)), token
}

func (f *fixture) newManagerKey(maker *Caller, name string) *IssuedKey {
	return must(f.Keys.Create(f.ctx, maker, NewKey{Name: name, Role: hook.Admin, Scopes: []hook.Scope{hook.ScopeManage}}))
}

// restartWithRoles replaces the services, as a restart with other settings does.
func (f *fixture) restartWithRoles(settings auth.RoleSettings) {
	options := *f.Staff.options
	options.Roles = must(auth.NewRoles(settings))
	f.Services = New(options)
}

func sortedNames(keys []*hook.Key) []string {
	var names []string
	for _, key := range keys {
		names = append(names, key.Name)
	}
	slices.Sort(names)
	return names
}

func TestOffboardingFollowsPortalLinksAndOrgKeys(t *testing.T) {
	f := newFixture(t)
	ana, _ := f.signIn(person("ana", "owners"))
	anaInPortal, _ := f.openPortal(f.enterAcme(ana), PortalOptions{})
	first := f.newManagerKey(anaInPortal, "a: through her link")
	revoked := f.newManagerKey(f.identify(first.Text), "already revoked")
	second := f.newManagerKey(f.identify(revoked.Text), "b: with a revoked key")
	expect.NoError(t, f.Keys.Revoke(f.ctx, f.inAcme, revoked.ID))
	keyInPortal, _ := f.openPortal(f.identify(second.Text), PortalOptions{})
	third := f.newManagerKey(keyInPortal, "c: through a key's link")
	unused := must(f.Sessions.CreatePortalLink(f.ctx, f.identify(third.Text), PortalOptions{}))
	unrelated := f.newManagerKey(f.inAcme, "unrelated")

	plan := must(f.Staff.PlanOffboarding(f.ctx, f.operator, ana.SourceID()))
	expect.Equal(t, sortedNames(plan.Keys), []string{first.Name, second.Name, third.Name})
	expect.Equal(t, len(plan.PortalLinks), 3)

	must(f.Staff.Offboard(f.ctx, f.operator, ana.SourceID()))
	for _, key := range []*IssuedKey{first, second, third} {
		expectCode(t, errOf(f.Auth.Identify(f.ctx, key.Text, clientAddress)), hook.CodeUnauthenticated)
	}
	expectCode(t, errOf(f.Sessions.Redeem(f.ctx, path.Base(unused.URL), "", clientAddress)), hook.CodeNotFound)
	f.identify(unrelated.Text)

	// Portal requests that were under way cannot leave a key behind.
	late := NewKey{Name: "late", Role: hook.Admin, Scopes: []hook.Scope{hook.ScopeManage}}
	for _, caller := range []*Caller{anaInPortal, keyInPortal} {
		expectCode(t, errOf(f.Keys.Create(f.ctx, caller, late)), hook.CodeUnauthenticated)
	}
}

func TestOffboardingListsAndKeepsTheKeysThatABackEndMadeForCustomers(t *testing.T) {
	f := newFixture(t)
	ana, _ := f.signIn(person("ana", "owners"))
	backEndKey := must(f.OperatorKeys.Create(f.ctx, ana, NewKey{Name: "back end", Role: auth.Admin}))
	backEnd := f.enterAcme(f.identify(backEndKey.Text))
	direct := f.newManagerKey(backEnd, "direct")
	customer, _ := f.openPortal(backEnd, PortalOptions{})
	inPortal := f.newManagerKey(customer, "in the portal")

	ended := must(f.Staff.Offboard(f.ctx, f.operator, ana.SourceID()))
	expect.Equal(t, sortedNames(ended.Keys), []string{"back end"})
	expect.Equal(t, sortedNames(ended.KeptKeys), []string{"direct", "in the portal"})
	expect.Equal(t, ended.KeptKeyCount, 2)
	f.identify(direct.Text)
	f.identify(inPortal.Text)
}

func TestAnOrgDoesNotSeeTheStaffMemberBehindAPortalLink(t *testing.T) {
	f := newFixture(t)
	ana, _ := f.signIn(person("ana", "owners"))
	inPortal, _ := f.openPortal(f.enterAcme(ana), PortalOptions{User: "help desk"})
	key := f.newManagerKey(inPortal, "made in the portal")
	org := f.keyHolder(f.inAcme, hook.Admin, hook.ScopeManage)
	entries := func(reader *Caller, actor string) []*hook.AuditEntry {
		query := hook.AuditQuery{Action: "key.create", Actor: actor, Limit: pageSize}
		return must(f.Audit.List(f.ctx, reader, query)).Items
	}

	hidden := hook.Actor{Type: hook.ByPortal, Name: "help desk"}
	shownToOrg := entries(org, "help desk")[0]
	expect.Equal(t, shownToOrg.Actor, hidden)
	expect.Equal(t, shownToOrg.IP, "")
	expect.Equal(t, len(entries(org, ana.SourceID())), 0)
	expect.Equal(t, must(f.Keys.Get(f.ctx, org, key.ID)).CreatedBy, hidden)
	expect.Equal(t, inPortal.ShownActor(), hidden)

	shownToOperator := entries(f.operator, ana.SourceID())[0]
	expect.Equal(t, shownToOperator.Actor.ID, ana.SourceID())
	expect.Equal(t, shownToOperator.IP, clientAddress.String())
}

func TestAPortalLinkEndsWhenItsMakerLosesTheRightToMakeIt(t *testing.T) {
	f := newFixture(t)
	settings := testRoleSettings()
	settings.Custom["hr"] = []hook.Scope{auth.ScopeRead, auth.ScopePortal}
	f.restartWithRoles(settings)
	ana, ownToken := f.signIn(person("ana", "hr"))
	key := must(f.OperatorKeys.Create(f.ctx, f.operator, NewKey{Name: "k", Role: "hr"}))

	var sessions, links []string
	for _, maker := range []*Caller{f.enterAcme(ana), f.enterAcme(f.identify(key.Text))} {
		_, session := f.openPortal(maker, PortalOptions{})
		sessions = append(sessions, session)
		links = append(links, path.Base(must(f.Sessions.CreatePortalLink(f.ctx, maker, PortalOptions{})).URL))
	}

	f.restartWithRoles(testRoleSettings())
	for i, maker := range []string{"a staff member", "an operator key"} {
		t.Run(maker, func(t *testing.T) {
			expectCode(t, errOf(f.Sessions.Resume(f.ctx, sessions[i], clientAddress)), hook.CodeUnauthenticated)
			expectCode(t, errOf(f.Sessions.Redeem(f.ctx, links[i], "", clientAddress)), hook.CodeNotFound)
		})
	}
	must(f.Sessions.Resume(f.ctx, ownToken, clientAddress))
}

func TestAStaffMembersPortalSessionLastsAtMostTwelveHours(t *testing.T) {
	const week = 7 * 24 * time.Hour
	f := newFixture(t)
	ana, _ := f.signIn(person("ana", "owners"))
	ana = f.enterAcme(ana)
	inPortal, _ := f.openPortal(ana, PortalOptions{})
	lifetime := func(maker *Caller, options PortalOptions) time.Duration {
		link := must(f.Sessions.CreatePortalLink(f.ctx, maker, options))
		return must(f.Sessions.Redeem(f.ctx, path.Base(link.URL), "", clientAddress)).Lifetime
	}

	for _, maker := range []*Caller{ana, inPortal} {
		expect.Equal(t, lifetime(maker, PortalOptions{SessionSeconds: new(int64(43200))}), 12*time.Hour)
		expect.Equal(t, lifetime(maker, PortalOptions{DefaultLifetime: week}), 12*time.Hour)
		_, err := f.Sessions.CreatePortalLink(f.ctx, maker, PortalOptions{SessionSeconds: new(int64(43201))})
		expect.Error(t, err, "must be from 1 to 43200 seconds for a link from a staff member")
	}
	expect.Equal(t, lifetime(f.inAcme, PortalOptions{DefaultLifetime: week}), week)
}

func TestStaffFromAFormerIssuerHaveNoAccessAndAreNotOwners(t *testing.T) {
	for name, issuer := range map[string]string{"another issuer": "https://new.test", "single sign-on is off": ""} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			ana, token := f.signIn(person("ana", "owners"))
			_, portalToken := f.openPortal(f.enterAcme(ana), PortalOptions{})
			hr := f.operatorWith(auth.ScopeStaff)

			settings := testRoleSettings()
			settings.Issuer = issuer
			f.restartWithRoles(settings)

			expectCode(t, errOf(f.Sessions.Resume(f.ctx, token, clientAddress)), hook.CodeUnauthenticated)
			expectCode(t, errOf(f.Sessions.Resume(f.ctx, portalToken, clientAddress)), hook.CodeUnauthenticated)
			expectCode(t, f.OperatorKeys.Revoke(f.ctx, f.operator, f.operator.SourceID()), hook.CodeLastOwner)

			if issuer != "" {
				// A restore would let Ana sign in as an owner at the new issuer.
				must(f.Staff.Offboard(f.ctx, f.operator, ana.SourceID()))
				expectCode(t, errOf(f.Staff.Restore(f.ctx, hr, ana.SourceID())), hook.CodeForbidden)
			}
		})
	}
}
