package auth_test

import (
	"slices"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

const orgID = 7

var rightNames = map[auth.Right]string{
	0:                     "the zero value",
	auth.ReadCatalog:      "ReadCatalog",
	auth.ReadWebhooks:     "ReadWebhooks",
	auth.ReadEvents:       "ReadEvents",
	auth.ReadPayloads:     "ReadPayloads",
	auth.ReadAudit:        "ReadAudit",
	auth.FollowJob:        "FollowJob",
	auth.ReadHolds:        "ReadHolds",
	auth.Publish:          "Publish",
	auth.Retry:            "Retry",
	auth.Manage:           "Manage",
	auth.Export:           "Export",
	auth.ManageKeys:       "ManageKeys",
	auth.MakePortalLinks:  "MakePortalLinks",
	auth.RunJobs:          "RunJobs",
	auth.Erase:            "Erase",
	auth.ReadInstallation: "ReadInstallation",
	auth.ManageOrgs:       "ManageOrgs",
	auth.WriteCatalog:     "WriteCatalog",
	auth.HandleIncidents:  "HandleIncidents",
	auth.ManageStaff:      "ManageStaff",
}

func orgKey(role hook.Role, scopes ...hook.Scope) auth.Principal {
	return auth.Roles{}.ForKey(&hook.Key{ID: "key_1", Name: "shop", OrgID: orgID, Role: role, Scopes: scopes})
}

func operatorKey(role hook.Role) auth.Principal {
	return auth.Roles{}.ForKey(&hook.Key{ID: "key_2", Name: "ops", Role: role})
}

func portalUser(grant auth.PortalGrant) auth.Principal {
	grant.OrgID = orgID
	grant.MakerID = "key_2"
	grant.User = "ana"
	return auth.ForPortalUser(grant)
}

func TestRightsOfEachPrincipal(t *testing.T) {
	type rights = []auth.Right
	reader := rights{auth.ReadWebhooks, auth.FollowJob, auth.ReadEvents, auth.ReadPayloads, auth.ReadCatalog}
	managerWithoutKeys := slices.Concat(reader, rights{auth.Manage, auth.Retry, auth.RunJobs, auth.Erase, auth.ReadAudit})
	manager := slices.Concat(managerWithoutKeys, rights{auth.Export, auth.ManageKeys, auth.MakePortalLinks})
	viewer := rights{
		auth.ReadWebhooks, auth.FollowJob, auth.ReadEvents, auth.ReadCatalog, auth.ReadInstallation, auth.ReadHolds,
	}
	admin := slices.Concat(manager, viewer, rights{auth.Publish, auth.ManageOrgs, auth.WriteCatalog, auth.HandleIncidents})
	all := slices.Concat(admin, rights{auth.ManageStaff})

	tests := []struct {
		name      string
		principal auth.Principal
		want      rights
	}{
		{"the zero value", auth.Principal{}, nil},
		{"the command line", auth.CommandLine("root"), all},
		{"the system", auth.System(), rights{auth.Publish}},
		{"an owner", operatorKey(auth.Owner), all},
		{"an admin", operatorKey(auth.Admin), admin},
		{"support", operatorKey(auth.Support), slices.Concat(viewer, rights{auth.Retry})},
		{"a viewer", operatorKey(auth.Viewer), viewer},
		{"a role that has left the settings", operatorKey("gone"), nil},
		{"a publisher key", operatorKey(auth.Publisher), rights{auth.Publish}},

		{"an admin who manages", orgKey(hook.Admin, hook.ScopeManage), manager},
		{
			"an admin who reads webhooks",
			orgKey(hook.Admin, hook.ScopeReadWebhooks),
			rights{auth.ReadWebhooks, auth.FollowJob, auth.ReadCatalog},
		},
		{
			"an admin who reads events",
			orgKey(hook.Admin, hook.ScopeReadEvents),
			rights{auth.ReadEvents, auth.ReadPayloads, auth.ReadCatalog},
		},
		{"an admin who publishes", orgKey(hook.Admin, hook.ScopePublish), rights{auth.Publish, auth.ReadCatalog}},

		{"a member with the scope to manage", orgKey(hook.Member, hook.ScopeManage), rights{auth.ReadCatalog}},
		{"a member with the scope to read events", orgKey(hook.Member, hook.ScopeReadEvents), rights{auth.ReadCatalog}},
		{
			"a member who reads webhooks and publishes",
			orgKey(hook.Member, hook.ScopeReadWebhooks, hook.ScopePublish),
			rights{auth.ReadWebhooks, auth.FollowJob, auth.Publish, auth.ReadCatalog},
		},
		{"an org's key with the operator's role and scope", orgKey(auth.Owner, auth.AllScopes()...), rights{auth.ReadCatalog}},

		{"a portal user", portalUser(auth.PortalGrant{ManageKeys: true}), manager},
		{
			"a portal user without keys",
			portalUser(auth.PortalGrant{}),
			managerWithoutKeys,
		},
		{
			"a read-only portal user",
			portalUser(auth.PortalGrant{ReadOnly: true, ManageKeys: true}),
			reader,
		},
		{"a portal user with no org", auth.ForPortalUser(auth.PortalGrant{ManageKeys: true}), nil},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			for right, name := range rightNames {
				got := test.principal.Can(right)
				want := slices.Contains(test.want, right)
				if got != want {
					t.Errorf("Can(%s) = %t, want %t", name, got, want)
				}
			}
		})
	}
}

func TestTheErrorNamesWhatIsMissing(t *testing.T) {
	tests := []struct {
		name      string
		principal auth.Principal
		right     auth.Right
		want      string
	}{
		{"a publisher key reads", operatorKey(auth.Publisher), auth.ReadCatalog, "this operator key lacks the scope read"},
		{"an org operates", orgKey(hook.Admin, hook.ScopeManage), auth.ManageOrgs, "this needs an operator key"},
		{"no scope", orgKey(hook.Admin, hook.ScopeManage), auth.Publish, "this key lacks the scope events:publish"},
		{"no role", orgKey(hook.Member, hook.ScopeManage), auth.Manage, "this key lacks the role admin"},
		{
			"neither role nor scope",
			orgKey(hook.Member, hook.ScopePublish), auth.ReadEvents,
			"this key lacks the role admin and the scope events:read",
		},
		{
			"a portal user without keys",
			portalUser(auth.PortalGrant{}), auth.ManageKeys,
			"this portal link does not let its holder manage keys",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			err := test.principal.Require(test.right)
			expect.Equal(t, hook.CodeOf(err), hook.CodeForbidden)
			expect.Equal(t, err.Error(), test.want)
		})
	}
}

func TestWhoEachPrincipalIs(t *testing.T) {
	tests := []struct {
		name         string
		principal    auth.Principal
		wantActor    hook.Actor
		wantOperator bool
		wantOrgID    int64
	}{
		{name: "the zero value"},
		{
			name:      "an org's key",
			principal: orgKey(hook.Admin, hook.ScopeManage),
			wantActor: hook.Actor{Type: hook.ByKey, ID: "key_1", Name: "shop"},
			wantOrgID: orgID,
		},
		{
			name:         "an operator key",
			principal:    operatorKey(auth.Owner),
			wantActor:    hook.Actor{Type: hook.ByOperatorKey, ID: "key_2", Name: "ops"},
			wantOperator: true,
		},
		{
			name:      "a portal user whose link an operator key made",
			principal: portalUser(auth.PortalGrant{}),
			wantActor: hook.Actor{Type: hook.ByPortal, ID: "key_2", Name: "ana"},
			wantOrgID: orgID,
		},
		{
			name:         "the command line",
			principal:    auth.CommandLine("root"),
			wantActor:    hook.Actor{Type: hook.ByCommandLine, Name: "root"},
			wantOperator: true,
		},
		{name: "the system", principal: auth.System(), wantOperator: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			expect.Equal(t, test.principal.Actor(), test.wantActor)
			expect.Equal(t, test.principal.IsOperator(), test.wantOperator)
			expect.Equal(t, test.principal.OwnOrgID(), test.wantOrgID)
		})
	}
}

// KeyWarning has its own short rule, which must agree with Require for every role and set of scopes.
func TestAKeyGetsAWarningExactlyIfItCanOnlyReadTheCatalog(t *testing.T) {
	allScopes := []hook.Scope{hook.ScopeManage, hook.ScopeReadWebhooks, hook.ScopeReadEvents, hook.ScopePublish}
	usefulRights := []auth.Right{auth.Manage, auth.ReadWebhooks, auth.ReadEvents, auth.Publish}

	for _, role := range []hook.Role{hook.Admin, hook.Member} {
		for subset := 1; subset < 1<<len(allScopes); subset++ {
			key := &hook.Key{OrgID: orgID, Role: role}
			for i, scope := range allScopes {
				if subset&(1<<i) != 0 {
					key.Scopes = append(key.Scopes, scope)
				}
			}

			principal := auth.Roles{}.ForKey(key)
			wantWarning := !slices.ContainsFunc(usefulRights, principal.Can)
			warning := auth.KeyWarning(key)
			if (warning != "") != wantWarning {
				t.Errorf("%s with %v: got the warning %q, want a warning: %t", role, key.Scopes, warning, wantWarning)
			}
		}
	}
}
