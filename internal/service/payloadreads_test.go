package service

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestTheSameReadMakesOneEntryInFiveMinutes(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		readEvent := func() { must(f.Feed.Trace(f.ctx, f.inAcme, f.eventID)) }
		list := func() { must(f.Feed.Search(f.ctx, f.inAcme, hook.EventSearch{Limit: 10})) }
		search := func() { must(f.Feed.Search(f.ctx, f.inAcme, hook.EventSearch{Text: "a person's name", Limit: 10})) }

		for _, read := range []func(){readEvent, list, search} {
			expect.Equal(t, f.auditedDuring(read), "payload.read")
			expect.Equal(t, f.auditedDuring(read), "")
		}
		time.Sleep(5 * time.Minute)
		expect.Equal(t, f.auditedDuring(readEvent), "payload.read")

		entries := must(f.Audit.List(f.ctx, f.inAcme, hook.AuditQuery{Action: "payload.*", Limit: pageSize})).Items
		expect.Equal(t, entries[0].Target, hook.Target{Type: "event", ID: f.eventID})
		expect.Equal(t, entries[1].Target, hook.Target{Type: "org", ID: decimal(f.inAcme.Org.ID)})
		expect.Equal(t, slices.Collect(maps.Keys(entries[1].Changes)), []string{"text_search"})
		expect.Lacks(t, string(must(json.Marshal(entries))), "a person's name")
	})
}

func TestWhoseReadsAreAudited(t *testing.T) {
	f := newFixture(t)
	ana, _ := f.signIn(person("ana", "owners"))
	portalUserOf := func(maker *Caller) *Caller {
		return f.identify(must(f.Sessions.CreatePortalLink(f.ctx, maker, PortalOptions{WithToken: true})).Token)
	}

	tests := []struct {
		name      string
		caller    *Caller
		wantData  bool
		wantAudit string
	}{
		{"a staff member", f.enterAcme(ana), true, "payload.read"},
		{"a portal user whose link a staff member made", portalUserOf(f.enterAcme(ana)), true, "payload.read"},
		{"a portal user whose link a key made", portalUserOf(f.inAcme), true, ""},
		{"the org's own key", f.keyHolder(f.inAcme, hook.Admin, hook.ScopeReadEvents), true, ""},
		{"a viewer", f.operatorWith(auth.ScopeRead), false, ""},
		{"a page that shows no payloads", f.inAcme.WithoutPayloads(), false, ""},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var event *hook.Event
			audited := f.auditedDuring(func() { event = must(f.Feed.Get(f.ctx, test.caller, f.eventID)) })
			expect.Equal(t, audited, test.wantAudit)
			expect.Equal(t, strings.Contains(string(event.Data), "private-payload"), test.wantData)
			expect.Equal(t, event.DataHidden, !test.wantData)
		})
	}
}

func TestNoPayloadIsShownIfItsReadCannotBeAudited(t *testing.T) {
	f := newFixture(t)
	f.engine.Database.Exec(t, "CREATE TRIGGER broken BEFORE INSERT ON audit BEGIN SELECT RAISE(ABORT, 'disk full'); END")

	event, err := f.Feed.Get(f.ctx, f.inAcme, f.eventID)
	expect.Error(t, err, "audit the read")
	expect.Equal(t, event, nil)
}

func TestAnOrgCannotFindStaffByFilteringItsAuditLog(t *testing.T) {
	f := newFixture(t)
	ana, _ := f.signIn(person("ana", "help"))
	must(f.Webhooks.Pause(f.ctx, f.enterAcme(ana), f.webhookID))
	manager := f.keyHolder(f.inAcme, hook.Admin, hook.ScopeManage)
	list := func(caller *Caller, query hook.AuditQuery) []*hook.AuditEntry {
		query.Limit = pageSize
		return must(f.Audit.List(f.ctx, caller, query)).Items
	}

	for _, actor := range []string{"Ana@example.com", ana.SourceID()} {
		expect.Equal(t, len(list(f.inAcme, hook.AuditQuery{Actor: actor})), 1)
		expect.Equal(t, len(list(manager, hook.AuditQuery{Actor: actor})), 0)
	}
	seen := list(manager, hook.AuditQuery{Action: "*.pause"})[0]
	expect.Equal(t, seen.Actor, hook.Actor{Type: hook.ByStaff})
	expect.Equal(t, seen.IP, "")
}

func TestAuditEntriesOutliveTheirOrgWithoutTheirChanges(t *testing.T) {
	f := newFixture(t)
	orgID := f.inAcme.Org.ID
	expect.NoError(t, f.Orgs.Delete(f.ctx, f.operator, "acme"))

	var actions []hook.Action
	for _, entry := range must(f.Audit.List(f.ctx, f.operator, hook.AuditQuery{DeletedOrgID: orgID, Limit: pageSize})).Items {
		actions = append(actions, entry.Action)
		expect.Equal(t, entry.OrgID, orgID)
		expect.Equal(t, entry.Changes, nil)
	}
	expect.Equal(t, actions, []hook.Action{"org.delete", "webhook.create", "org.create"})

	// A new org with the same id sees none of them.
	must(f.Orgs.Create(f.ctx, f.operator, &orgID, OrgChange{Name: new("acme"), ExternalID: new("acme")}))
	expect.Equal(t, len(f.auditLog(f.enterAcme(f.operator))), 1)
}
