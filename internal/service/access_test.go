package service

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/internal/testbed/testengine"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// This test finds the use cases by reflection, so that it covers a new one without being changed.
// The services have no store here, so a use case that reads before it checks the right panics.
func TestEveryUseCaseChecksTheRightBeforeItReads(t *testing.T) {
	// These run before any use case, or act only on the caller's own token.
	needNoRight := []string{"Auth.Enter", "Auth.EnterByAlias", "RateLimits.Spend", "Sessions.EndToken"}

	services := newServices(t, testengine.Open(t, testdb.SQLite(t)))
	services.Auth.options.DB = nil
	services.Auth.options.Ingester = nil
	services.Auth.directory = nil

	for field, group := range reflect.ValueOf(services).Elem().Fields() {
		for method, useCase := range group.Methods() {
			name := field.Name + "." + method.Name
			takesCaller := slices.Contains(slices.Collect(useCase.Type().Ins()), reflect.TypeFor[*Caller]())
			if !takesCaller || slices.Contains(needNoRight, name) {
				continue
			}

			t.Run(name, func(t *testing.T) {
				defer func() {
					if problem := recover(); problem != nil {
						t.Errorf("want the right checked first, but the use case went on: %v", problem)
					}
				}()
				results := useCase.Call(argumentsWithoutRights(t.Context(), useCase.Type()))
				err, _ := results[len(results)-1].Interface().(error)
				expectCode(t, err, hook.CodeUnauthenticated)
			})
		}
	}
}

// argumentsWithoutRights returns empty arguments for a use case, with a caller who has an org but no rights.
func argumentsWithoutRights(ctx context.Context, useCase reflect.Type) []reflect.Value {
	var arguments []reflect.Value
	for parameter := range useCase.Ins() {
		argument := reflect.Zero(parameter)
		switch {
		case parameter == reflect.TypeFor[context.Context]():
			argument = reflect.ValueOf(ctx)
		case parameter == reflect.TypeFor[*Caller]():
			argument = reflect.ValueOf(&Caller{Org: &hook.Org{ID: 1}})
		case parameter.Kind() == reflect.Pointer:
			argument = reflect.New(parameter.Elem())
		}
		arguments = append(arguments, argument)
	}
	return arguments
}

func TestAUseCaseRejectsACallerWhoLacksItsRight(t *testing.T) {
	f := newFixture(t)
	manager := f.keyHolder(f.inAcme, hook.Admin, hook.ScopeManage)
	reader := f.keyHolder(f.inAcme, hook.Admin, hook.ScopeReadWebhooks, hook.ScopeReadEvents)
	webhookReader := f.keyHolder(f.inAcme, hook.Admin, hook.ScopeReadWebhooks)
	link := must(f.Sessions.CreatePortalLink(f.ctx, f.inAcme, PortalOptions{WithToken: true}))
	portalToken := f.identify(link.Token)

	const (
		needsOperator = "this needs an operator key"
		needsManage   = "this key lacks the scope webhooks:manage"
		needsEvents   = "this key lacks the scope events:read"
	)
	tests := []struct {
		name string
		err  error
		want string
	}{
		{"a manager lists orgs", errOf(f.Orgs.List(f.ctx, manager, hook.OrgQuery{})), needsOperator},
		{"a manager puts a hold", f.Holds.Put(f.ctx, manager, ""), needsOperator},
		{"a manager broadcasts", errOf(f.Events.Broadcast(f.ctx, manager, newEvent())), needsOperator},
		{"a manager writes the catalog", f.Catalog.Put(f.ctx, manager, &hook.EventType{Name: "a"}), needsOperator},
		{"a manager reveals a secret", errOf(f.Webhooks.Reveal(f.ctx, manager, f.webhookID, "secret")), needsOperator},
		{
			"a manager changes the timeout",
			errOf(f.Webhooks.Update(f.ctx, manager, f.webhookID, WebhookChange{Timeout: new("5s")}, "")),
			"timeout: " + needsOperator,
		},
		{"a manager publishes", errOf(f.Events.Publish(f.ctx, manager, newEvent())), "lacks the scope events:publish"},
		{
			"a manager grants publishing",
			errOf(f.Keys.Create(f.ctx, manager, NewKey{Name: "k", Role: hook.Member, Scopes: []hook.Scope{hook.ScopePublish}})),
			"only an operator key can grant events:publish",
		},
		{"a reader pauses a webhook", errOf(f.Webhooks.Pause(f.ctx, reader, f.webhookID)), needsManage},
		{"a reader erases an event", f.Events.Erase(f.ctx, reader, f.eventID), needsManage},
		{"a reader reads the audit log", errOf(f.Audit.List(f.ctx, reader, hook.AuditQuery{})), needsManage},
		{"a webhook reader gets an event", errOf(f.Feed.Get(f.ctx, webhookReader, f.eventID)), needsEvents},
		{
			"a webhook reader lists deliveries with their events",
			errOf(f.Deliveries.Entries(f.ctx, webhookReader, f.webhookID, hook.LogQuery{})),
			needsEvents,
		},
		{
			"a portal token lists keys",
			errOf(f.Keys.List(f.ctx, portalToken, "", pageSize)),
			"does not let its holder manage keys",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			expectCode(t, test.err, hook.CodeForbidden)
			expect.Error(t, test.err, test.want)
		})
	}
}

func TestAnOrgFindsNothingOfAnotherOrg(t *testing.T) {
	f := newFixture(t)
	acmeKey := must(f.Keys.Create(f.ctx, f.inAcme, NewKey{Name: "k", Role: hook.Admin, Scopes: []hook.Scope{hook.ScopeManage}}))
	stranger := f.keyHolder(f.newOrg("other"), hook.Admin, hook.ScopeManage, hook.ScopePublish)
	eventForAcme := newEvent()
	eventForAcme.Org = new(hook.OrgName("acme"))

	tests := []struct {
		name string
		err  error
	}{
		{"enter the org", f.Auth.Enter(f.ctx, stranger, "org", "acme")},
		{"enter the org by an alias", f.Auth.EnterByAlias(f.ctx, stranger, hook.OrgAlias{Text: "acme"})},
		{"publish to the org", errOf(f.Events.PublishBatch(f.ctx, stranger, []NewEvent{eventForAcme}))},
		{"get a webhook", errOf(f.Webhooks.Get(f.ctx, stranger, f.webhookID))},
		{"pause a webhook", errOf(f.Webhooks.Pause(f.ctx, stranger, f.webhookID))},
		{"delete a webhook", f.Webhooks.Delete(f.ctx, stranger, f.webhookID)},
		{"get an event", errOf(f.Feed.Get(f.ctx, stranger, f.eventID))},
		{"trace an event", errOf(f.Feed.Trace(f.ctx, stranger, f.eventID))},
		{"erase an event", f.Events.Erase(f.ctx, stranger, f.eventID)},
		{"redeliver an event", errOf(f.Deliveries.RedeliverEvent(f.ctx, stranger, f.eventID, nil))},
		{"get a delivery", errOf(f.Deliveries.Get(f.ctx, stranger, f.webhookID, f.deliveryID, 0))},
		{"cancel a delivery", errOf(f.Deliveries.Cancel(f.ctx, stranger, f.webhookID, f.deliveryID))},
		{"get a key", errOf(f.Keys.Get(f.ctx, stranger, acmeKey.ID))},
		{"revoke a key", f.Keys.Revoke(f.ctx, stranger, acmeKey.ID)},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) { expectCode(t, test.err, hook.CodeNotFound) })
	}

	t.Run("read the audit log", func(t *testing.T) {
		for _, entry := range f.auditLog(stranger) {
			expect.Equal(t, entry.OrgID, stranger.Org.ID)
		}
	})
}

func TestOnlyAnOperatorWhoNamesNoOrgListsAllOrgs(t *testing.T) {
	f := newFixture(t)
	inOther := f.newOrg("other")
	must(f.Webhooks.Create(f.ctx, inOther, newWebhook()))
	orgKey := f.keyHolder(inOther, hook.Admin, hook.ScopeManage)

	tests := []struct {
		name   string
		caller *Caller
		want   int
	}{
		{"an operator who names no org", f.operator, 2},
		{"an operator who names an org", inOther, 1},
		{"an org's key", orgKey, 1},
		{"an org's key whose org was not filled in", &Caller{Principal: orgKey.Principal}, 1},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) { expect.Equal(t, f.countWebhooks(test.caller), test.want) })
	}
}

func TestARevokedKeyStopsWorkingAtOnce(t *testing.T) {
	f := newFixture(t)
	issued := must(f.Keys.Create(f.ctx, f.inAcme, NewKey{Name: "k", Role: hook.Admin, Scopes: []hook.Scope{hook.ScopeManage}}))
	holder := f.identify(issued.Text) // This puts the key in the cache.
	link := must(f.Sessions.CreatePortalLink(f.ctx, holder, PortalOptions{WithToken: true}))

	expect.NoError(t, f.Keys.Revoke(f.ctx, f.inAcme, issued.ID))

	expectCode(t, errOf(f.Auth.Identify(f.ctx, issued.Text, clientAddress)), hook.CodeUnauthenticated)
	expectCode(t, errOf(f.Auth.Identify(f.ctx, link.Token, clientAddress)), hook.CodeUnauthenticated)
}

func TestAPortalLinkGivesOneSessionInItsOrg(t *testing.T) {
	f := newFixture(t)
	link := must(f.Sessions.CreatePortalLink(f.ctx, f.inAcme, PortalOptions{User: "ana", WithToken: true}))
	linkToken := strings.TrimPrefix(link.URL, "/console/portal/")

	t.Run("the link is not a session", func(t *testing.T) {
		expectCode(t, errOf(f.Sessions.Resume(f.ctx, linkToken, clientAddress)), hook.CodeUnauthenticated)
	})
	t.Run("the token cannot sign in as the key that made it", func(t *testing.T) {
		expectCode(t, errOf(f.Sessions.SignIn(f.ctx, link.Token, "", clientAddress)), hook.CodeUnauthenticated)
	})

	session := must(f.Sessions.Redeem(f.ctx, linkToken, "", clientAddress))
	t.Run("the session belongs to the org", func(t *testing.T) {
		user := must(f.Sessions.Resume(f.ctx, session.Token, clientAddress))
		expect.Equal(t, user.IsOperator(), false)
		expect.Equal(t, user.Org.ID, f.inAcme.Org.ID)
		expect.Equal(t, user.Actor().Name, "ana")
	})
	t.Run("the link works only once", func(t *testing.T) {
		expectCode(t, errOf(f.Sessions.Redeem(f.ctx, linkToken, "", clientAddress)), hook.CodeNotFound)
	})
}
