package auth

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// These are the scopes of the operator's keys and staff. An org's keys have other scopes, which package hook lists.
const (
	// ScopeRead shows orgs, webhooks, events and logs, without payloads, responses or whole URLs.
	ScopeRead hook.Scope = "read"
	// ScopeRetry allows testing, pausing, resuming, redelivering and recovering.
	ScopeRetry hook.Scope = "retry"
	// ScopePayloads shows payloads and responses, and allows searching them.
	ScopePayloads hook.Scope = "payloads"
	// ScopePublish allows publishing.
	ScopePublish hook.Scope = "publish"
	// ScopeCatalog allows writing the catalog.
	ScopeCatalog hook.Scope = "catalog"
	// ScopePortal allows making portal links.
	ScopePortal hook.Scope = "portal"
	// ScopeManage allows changing orgs, their webhooks and their keys.
	ScopeManage hook.Scope = "manage"
	// ScopeIncident allows holds, cancelling and replaying.
	ScopeIncident hook.Scope = "incident"
	// ScopeErase allows erasing data.
	ScopeErase hook.Scope = "erase"
	// ScopeAudit shows the audit log.
	ScopeAudit hook.Scope = "audit"
	// ScopeStaff allows managing operator keys and staff.
	ScopeStaff hook.Scope = "staff"
)

var adminScopes = []hook.Scope{
	ScopeRead, ScopeRetry, ScopePayloads, ScopePublish, ScopeCatalog,
	ScopePortal, ScopeManage, ScopeIncident, ScopeErase, ScopeAudit,
}

// AllScopes returns every scope of the operator's side, in the order in which the manual lists them.
func AllScopes() []hook.Scope { return append(slices.Clone(adminScopes), ScopeStaff) }

// These are the built-in roles of the operator's keys and staff.
const (
	Viewer    hook.Role = "viewer"
	Support   hook.Role = "support"
	Admin     hook.Role = "admin"
	Owner     hook.Role = "owner"
	Publisher hook.Role = "publisher"
)

var builtInRoles = map[hook.Role][]hook.Scope{
	Viewer:    {ScopeRead},
	Support:   {ScopeRead, ScopeRetry},
	Admin:     adminScopes,
	Owner:     AllScopes(),
	Publisher: {ScopePublish},
}

// RoleSettings are the parts of the settings file that give out rights.
type RoleSettings struct {
	// Issuer is the provider that ByGroup and ByEmail apply to. If it is empty, no person has a role.
	// The server sets it from --oidc-issuer. Commands that open the database do not need the roles of people.
	Issuer string
	// Custom has the scopes of each role that is not built in.
	Custom map[hook.Role][]hook.Scope
	// ByGroup and ByEmail give a role to the people who sign in with a group, or with a verified mail address.
	ByGroup, ByEmail map[string]hook.Role
}

// MapsAnyone reports whether any group or mail address has a role.
func (s *RoleSettings) MapsAnyone() bool { return len(s.ByGroup) > 0 || len(s.ByEmail) > 0 }

// Roles says which scopes each role has, and who has which role. The zero value has only the built-in roles.
//
// Keys and staff are stored without their scopes. So a change to the settings applies to them from the next start.
type Roles struct{ settings RoleSettings }

var roleName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,63}$`)

// NewRoles checks some settings. Its error names the table and the key that are at fault.
func NewRoles(settings RoleSettings) (Roles, error) {
	for _, role := range slices.Sorted(maps.Keys(settings.Custom)) {
		field := "roles." + hook.Printable(string(role), hook.MaxNameBytes)
		if builtInRoles[role] != nil {
			return Roles{}, hook.Invalid(field, "is a built-in role, which cannot be changed; choose another name")
		}
		if !roleName.MatchString(string(role)) {
			return Roles{}, hook.Invalid(field, "must be a name of up to 64 lower-case letters, digits, - and _")
		}
		if err := CheckScopes(field+".scopes", settings.Custom[role]); err != nil {
			return Roles{}, err
		}
	}

	roles := Roles{settings}
	roles.settings.ByEmail = map[string]hook.Role{} // addEmail fills the map with folded addresses.
	for group, role := range settings.ByGroup {
		if err := roles.Check(fmt.Sprintf("oidc.groups.%q", group), role); err != nil {
			return Roles{}, err
		}
	}
	for email, role := range settings.ByEmail {
		if err := roles.addEmail(email, role); err != nil {
			return Roles{}, err
		}
	}
	return roles, nil
}

func (r Roles) addEmail(email string, role hook.Role) error {
	field := fmt.Sprintf("oidc.emails.%q", email)
	local, domain, _ := strings.Cut(email, "@")
	if local == "" || domain == "" || strings.ContainsAny(email, "* \t") {
		return hook.Invalid(field, "must be one person's mail address, with no wildcard and no spaces")
	}
	if _, isTaken := r.settings.ByEmail[FoldEmail(email)]; isTaken {
		return hook.Invalid(field, "is listed twice, in different letter case")
	}
	r.settings.ByEmail[FoldEmail(email)] = role
	return r.Check(field, role)
}

// FoldEmail returns the form in which mail addresses are compared. Only ASCII letters are put in lower case,
// because Unicode's rules would make the Kelvin sign equal to a k, and so one person's address equal to another's.
func FoldEmail(email string) string {
	return strings.Map(func(letter rune) rune {
		if 'A' <= letter && letter <= 'Z' {
			return letter - 'A' + 'a'
		}
		return letter
	}, email)
}

// CheckScopes checks a list of the operator's scopes.
func CheckScopes(field string, scopes []hook.Scope) error {
	if len(scopes) == 0 {
		return hook.Invalid(field, "needs at least one scope")
	}
	for i, scope := range scopes {
		element := fmt.Sprintf("%s[%d]", field, i)
		if err := hook.CheckOneOf(element, scope, AllScopes()...); err != nil {
			return err
		}
		if slices.Contains(scopes[:i], scope) {
			return hook.Invalid(element, "repeats %s", scope)
		}
	}
	return nil
}

// Names lists the roles, with the built-in ones first.
func (r Roles) Names() []hook.Role {
	return append([]hook.Role{Viewer, Support, Admin, Owner, Publisher}, slices.Sorted(maps.Keys(r.settings.Custom))...)
}

// Check returns an error unless a role exists.
func (r Roles) Check(field string, role hook.Role) error {
	return hook.CheckOneOf(field, role, r.Names()...)
}

// ScopesOf returns the scopes that any of some roles has. A role that has been removed from the settings has none.
func (r Roles) ScopesOf(roles ...hook.Role) []hook.Scope {
	var granted []hook.Scope
	for _, role := range roles {
		granted = slices.Concat(granted, builtInRoles[role], r.settings.Custom[role])
	}
	return slices.DeleteFunc(AllScopes(), func(scope hook.Scope) bool { return !slices.Contains(granted, scope) })
}

// ScopesOfKey returns the scopes of an operator key, which has either a role or scopes of its own.
func (r Roles) ScopesOfKey(key *hook.Key) []hook.Scope {
	if key.Role == "" {
		return key.Scopes
	}
	return r.ScopesOf(key.Role)
}

// Of returns the roles of a person, in order of name. Someone who matches no group and no address has none.
// Someone from any issuer but the configured one has none either, because that issuer's claims are not trusted.
func (r Roles) Of(person *hook.Identity) []hook.Role {
	if r.settings.Issuer == "" || person.Issuer != r.settings.Issuer {
		return nil
	}

	var roles []hook.Role
	for _, group := range r.KnownGroups(person.Groups) {
		roles = append(roles, r.settings.ByGroup[group])
	}
	if role, isListed := r.settings.ByEmail[FoldEmail(person.VerifiedEmail)]; isListed {
		roles = append(roles, role)
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}

// KnownGroups returns those of some groups that the settings give a role to.
func (r Roles) KnownGroups(groups []string) []string {
	known := slices.DeleteFunc(slices.Clone(groups), func(group string) bool { return r.settings.ByGroup[group] == "" })
	slices.Sort(known)
	return slices.Compact(known)
}
