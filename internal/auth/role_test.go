package auth_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

const issuer = "https://id.test"

func TestBadRoleSettingsAreRejectedByName(t *testing.T) {
	type custom = map[hook.Role][]hook.Scope
	type given = map[string]hook.Role
	tests := []struct {
		name     string
		settings auth.RoleSettings
		want     string
	}{
		{"a built-in role", auth.RoleSettings{Custom: custom{"admin": {auth.ScopeRead}}}, "roles.admin: is a built-in role"},
		{"a name with a space", auth.RoleSettings{Custom: custom{"on call": {auth.ScopeRead}}}, "roles.on call: must be a name"},
		{"no scopes", auth.RoleSettings{Custom: custom{"a": nil}}, "roles.a.scopes: needs at least one"},
		{"an org's scope", auth.RoleSettings{Custom: custom{"a": {hook.ScopeManage}}}, "roles.a.scopes[0]: must be one of: read,"},
		{"a group with no such role", auth.RoleSettings{ByGroup: given{"team": "helpers"}}, `oidc.groups."team": must be one of`},
		{"a wildcard", auth.RoleSettings{ByEmail: given{"*@example.com": auth.Viewer}}, "no wildcard"},
		{"an empty address", auth.RoleSettings{ByEmail: given{"": auth.Viewer}}, "one person's mail address"},
		{"an address twice", auth.RoleSettings{ByEmail: given{"a@b.c": auth.Viewer, "A@b.c": auth.Owner}}, "listed twice"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, err := auth.NewRoles(test.settings)
			expect.Error(t, err, test.want)
		})
	}
}

func TestAPersonHasTheScopesOfEveryRoleThatTheyMatch(t *testing.T) {
	roles, err := auth.NewRoles(auth.RoleSettings{
		Issuer:  issuer,
		Custom:  map[hook.Role][]hook.Scope{"auditor": {auth.ScopeAudit}},
		ByGroup: map[string]hook.Role{"help": auth.Support, "compliance": "auditor"},
		ByEmail: map[string]hook.Role{"Kim@example.com": auth.Viewer},
	})
	expect.NoError(t, err)

	tests := []struct {
		name   string
		person hook.Identity
		want   []hook.Scope
	}{
		{"two groups", hook.Identity{Groups: []string{"compliance", "x", "help"}}, []hook.Scope{"read", "retry", "audit"}},
		{"an address in other letter case", hook.Identity{VerifiedEmail: "kim@EXAMPLE.com"}, []hook.Scope{"read"}},
		{"an address with the Kelvin sign", hook.Identity{VerifiedEmail: "\u212aim@example.com"}, []hook.Scope{}},
		{"a group in other letter case", hook.Identity{Groups: []string{"Help"}}, []hook.Scope{}},
		{"a name that looks like an address", hook.Identity{Name: "kim@example.com"}, []hook.Scope{}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			test.person.Issuer = issuer
			person := roles.ForStaff(&hook.StaffMember{Identity: test.person})
			expect.Equal(t, person.Scopes(), test.want)
		})
	}
}

func TestOnlyPeopleFromTheConfiguredIssuerHaveRoles(t *testing.T) {
	tests := []struct {
		name               string
		configured, stored string
		wantRoles          int
	}{
		{"the configured issuer", issuer, issuer, 2},
		{"a former issuer", issuer, "https://former.test", 0},
		{"single sign-on is off", "", issuer, 0},
		{"no issuer on either side", "", "", 0},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			roles, err := auth.NewRoles(auth.RoleSettings{
				Issuer:  test.configured,
				ByGroup: map[string]hook.Role{"help": auth.Support},
				ByEmail: map[string]hook.Role{"kim@example.com": auth.Owner},
			})
			expect.NoError(t, err)

			person := &hook.Identity{Issuer: test.stored, VerifiedEmail: "kim@example.com", Groups: []string{"help"}}
			expect.Equal(t, len(roles.Of(person)), test.wantRoles)
		})
	}
}
