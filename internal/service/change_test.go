package service

import (
	"errors"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func importAcmeKey(f *fixture, options ImportOptions) error {
	key := hook.Key{Name: "imported", Role: hook.Admin, Scopes: []hook.Scope{hook.ScopeManage}}
	key.Bind("a-key-from-the-other-sender")
	tenant := &Tenant{Name: "acme", Keys: []ImportedKey{{Line: 1, Key: key}}}
	return errOf(f.Import.Tenants(f.ctx, []*Tenant{tenant}, options))
}

// The steps share one database and run in order, so a step may use what an earlier step made.
func TestEachWriteIsAudited(t *testing.T) {
	f := newFixture(t)
	ctx := f.ctx
	acme := f.inAcme
	key := must(f.Keys.Create(ctx, acme, NewKey{Name: "k", Role: hook.Admin, Scopes: []hook.Scope{hook.ScopeManage}}))
	session := must(f.Sessions.SignIn(ctx, f.operatorKey, "", clientAddress))

	steps := []struct {
		name  string
		want  string // The actions of the new entries.
		write func() error
	}{
		{"create an org", "org.create", func() error {
			return errOf(f.Orgs.Create(ctx, f.operator, nil, OrgChange{Name: new("b"), ExternalID: new("b")}))
		}},
		{"update an org", "org.update", func() error {
			return errOf(f.Orgs.Update(ctx, f.operator, "b", OrgChange{Name: new("c")}))
		}},
		{"delete an org", "org.delete", func() error { return f.Orgs.Delete(ctx, f.operator, "b") }},
		{"set the recipients of alerts", "org.update", func() error {
			return f.Orgs.SetRecipients(ctx, acme, []string{"ana@acme.test"}, hook.English)
		}},

		{"create a key", "key.create", func() error {
			return errOf(f.Keys.Create(ctx, acme, NewKey{Name: "k", Role: hook.Member, Scopes: []hook.Scope{hook.ScopePublish}}))
		}},
		{"revoke a key", "key.revoke", func() error { return f.Keys.Revoke(ctx, acme, key.ID) }},
		{"adopt an operator key", "key.create", func() error { return errOf(f.OperatorKeys.Adopt(ctx, "adopted")) }},
		{"adopt the same key again", "", func() error { return errOf(f.OperatorKeys.Adopt(ctx, "adopted")) }},
		{"ask for a first key when there is one", "", func() error { return errOf(f.OperatorKeys.CreateFirst(ctx)) }},

		{"import as a dry run", "", func() error { return importAcmeKey(f, ImportOptions{DryRun: true}) }},
		{"import", "key.create", func() error { return importAcmeKey(f, ImportOptions{}) }},
		{"import the same again", "", func() error { return importAcmeKey(f, ImportOptions{}) }},

		{"sign in", "session.start", func() error { return errOf(f.Sessions.SignIn(ctx, f.operatorKey, "", clientAddress)) }},
		{"sign out", "session.end", func() error { return f.Sessions.SignOut(ctx, f.operator, session.Token) }},
		{"make a portal link", "portal_link.create", func() error {
			return errOf(f.Sessions.CreatePortalLink(ctx, acme, PortalOptions{}))
		}},
		{"expire portal sessions", "session.expire", func() error { return f.Sessions.Expire(ctx, acme, nil, 0) }},

		{"put an event type", "event_type.put", func() error {
			return f.Catalog.Put(ctx, f.operator, &hook.EventType{Name: "order.paid"})
		}},
		{"delete an event type", "event_type.delete", func() error {
			return f.Catalog.Delete(ctx, f.operator, "order.paid")
		}},

		{"put a hold", "hold.put", func() error { return f.Holds.Put(ctx, acme, "an incident") }},
		{"release the hold", "hold.release", func() error { return f.Holds.Release(ctx, acme) }},
		{"release no hold", "", func() error { return f.Holds.Release(ctx, acme) }},

		{"publish", "", func() error { return errOf(f.Events.Publish(ctx, acme, newEvent())) }},
		{"broadcast", "job.start", func() error { return errOf(f.Events.Broadcast(ctx, f.operator, newEvent())) }},
		{"redeliver a delivery", "delivery.redeliver", func() error {
			return errOf(f.Deliveries.Redeliver(ctx, acme, f.webhookID, f.deliveryID))
		}},
		{"redeliver an event", "event.redeliver", func() error {
			return errOf(f.Deliveries.RedeliverEvent(ctx, acme, f.eventID, nil))
		}},
		{"cancel a delivery", "delivery.cancel", func() error {
			return errOf(f.Deliveries.Cancel(ctx, acme, f.webhookID, f.deliveryID))
		}},
		{"replay chosen deliveries", "webhook.replay", func() error {
			return errOf(f.Deliveries.ActOn(ctx, acme, f.webhookID, "replay", []int64{f.deliveryID}))
		}},
		{"erase an event", "event.erase", func() error { return f.Events.Erase(ctx, acme, f.eventID) }},

		{"create a webhook", "webhook.create", func() error { return errOf(f.Webhooks.Create(ctx, acme, newWebhook())) }},
		{"update a webhook", "webhook.update", func() error {
			return errOf(f.Webhooks.Update(ctx, acme, f.webhookID, WebhookChange{Description: new("new")}, ""))
		}},
		{"pause a webhook", "webhook.pause", func() error { return errOf(f.Webhooks.Pause(ctx, acme, f.webhookID)) }},
		{"resume a webhook", "webhook.resume", func() error {
			return errOf(f.Webhooks.Resume(ctx, acme, f.webhookID, false))
		}},
		{"rotate a secret", "webhook.rotate_secret", func() error {
			return errOf(f.Webhooks.RotateSecret(ctx, acme, f.webhookID, RotationOptions{}))
		}},
		{"revoke previous secrets", "webhook.revoke_previous_secret", func() error {
			return errOf(f.Webhooks.RevokePreviousSecrets(ctx, acme, f.webhookID))
		}},
		{"reveal a secret", "webhook.read_secret", func() error {
			return errOf(f.Webhooks.Reveal(ctx, acme, f.webhookID, "secret"))
		}},
		{"delete a webhook", "webhook.delete", func() error { return f.Webhooks.Delete(ctx, acme, f.webhookID) }},
	}
	for _, step := range steps {
		t.Run(step.name, func(t *testing.T) {
			got := f.auditedDuring(func() { expect.NoError(t, step.write()) })
			expect.Equal(t, got, step.want)
		})
	}
}

func TestAnAuditEntrySaysWhoChangedWhat(t *testing.T) {
	f := newFixture(t)
	manager := f.keyHolder(f.inAcme, hook.Admin, hook.ScopeManage)
	must(f.Webhooks.Update(f.ctx, manager, f.webhookID, WebhookChange{Description: new("orders")}, ""))

	log := f.auditLog(f.operator)
	entry := log[len(log)-1]
	expect.Equal(t, entry.OrgID, f.inAcme.Org.ID)
	expect.Equal(t, entry.Actor, hook.Actor{Type: hook.ByKey, ID: manager.SourceID(), Name: "test"})
	expect.Equal(t, entry.IP, clientAddress.String())
	expect.Equal(t, entry.Target, hook.Target{Type: "webhook", ID: f.webhookID})
	expect.Equal(t, toJSON(entry.Changes), `{"description":{"from":null,"to":"orders"}}`)
}

func TestAFailedWriteChangesAndAuditsNothing(t *testing.T) {
	f := newFixture(t)
	update := func(caller *Caller, settings WebhookChange) error {
		settings.Description = new("changed")
		return errOf(f.Webhooks.Update(f.ctx, caller, f.webhookID, settings, hook.Paused))
	}
	outOfDate := f.inAcme.WithoutIdempotency()
	outOfDate.Versions = []string{"an older version"}

	tests := []struct {
		name     string
		caller   *Caller
		settings WebhookChange
		want     hook.Code
	}{
		{"no right", f.keyHolder(f.inAcme, hook.Member, hook.ScopeReadWebhooks), WebhookChange{}, hook.CodeForbidden},
		{"no org", f.operator, WebhookChange{}, hook.CodeOrgRequired},
		{"an old version", outOfDate, WebhookChange{}, hook.CodeStale},
		{"an invalid field", f.inAcme, WebhookChange{MaxInFlight: new(-1)}, hook.CodeInvalid},
		{
			"a new ordering while a delivery is pending",
			f.inAcme, WebhookChange{Ordering: new(hook.Ordering("none"))}, hook.CodeDeliveriesPending,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			audited := f.auditedDuring(func() { expectCode(t, update(test.caller, test.settings), test.want) })
			expect.Equal(t, audited, "")

			webhook := must(f.Webhooks.Get(f.ctx, f.inAcme, f.webhookID))
			expect.Equal(t, webhook.Description, "")
			expect.Equal(t, webhook.Queue.Status, hook.Enabled)
		})
	}
}

func TestCommitKeepsAWriteOnlyIfItSaysWhatItDid(t *testing.T) {
	errLate := errors.New("the work failed after its audit entry")

	tests := []struct {
		name        string
		finish      func(*change) error
		wantErr     error
		wantAudited string
	}{
		{
			name: "with an entry",
			finish: func(tx *change) error {
				tx.audit(tx.caller.Org.ID, "webhook.pause", "id", nil)
				return nil
			},
			wantAudited: "webhook.pause",
		},
		{
			name: "with a reason for having no entry",
			finish: func(tx *change) error {
				tx.skipAudit("this is a test")
				return nil
			},
		},
		{
			name:    "with neither",
			finish:  func(*change) error { return nil },
			wantErr: errNotAudited,
		},
		{
			name: "with an entry and then an error",
			finish: func(tx *change) error {
				tx.audit(tx.caller.Org.ID, "webhook.pause", "id", nil)
				return errLate
			},
			wantErr: errLate,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t)
			pause := func(tx *change) (*noResult, error) {
				webhook := must(tx.webhookToChange(f.webhookID))
				expect.NoError(t, setStatus(tx.Tx, webhook, hook.Paused))
				return &noResult{}, test.finish(tx)
			}

			audited := f.auditedDuring(func() {
				_, err := commit(f.ctx, f.Webhooks.options, f.inAcme, inOrg(auth.Manage), pause)
				if !errors.Is(err, test.wantErr) {
					t.Errorf("got the error %v, want %v", err, test.wantErr)
				}
			})
			expect.Equal(t, audited, test.wantAudited)

			wantStatus := hook.Paused
			if test.wantErr != nil {
				wantStatus = hook.Enabled
			}
			expect.Equal(t, must(f.Webhooks.Get(f.ctx, f.inAcme, f.webhookID)).Queue.Status, wantStatus)
		})
	}
}

func TestIdempotencyKeys(t *testing.T) {
	create := func(f *fixture, caller *Caller) (*hook.Webhook, error) {
		return f.Webhooks.Create(f.ctx, f.idempotent(caller, "once", "the request"), newWebhook())
	}

	t.Run("a repeat gets the first response, and is not audited", func(t *testing.T) {
		f := newFixture(t)
		first := must(create(f, f.inAcme))
		audited := f.auditedDuring(func() {
			repeat := must(create(f, f.inAcme))
			expect.Equal(t, repeat.ID, first.ID)
			expect.Equal(t, repeat.Secrets[0].Text, first.Secrets[0].Text)
		})
		expect.Equal(t, audited, "")
		expect.Equal(t, f.countWebhooks(f.inAcme), 2)
	})

	t.Run("a repeat of a deletion succeeds", func(t *testing.T) {
		f := newFixture(t)
		for range 2 {
			expect.NoError(t, f.Webhooks.Delete(f.ctx, f.idempotent(f.inAcme, "once", "delete"), f.webhookID))
		}
	})

	t.Run("a repeat succeeds even if its checks would now fail", func(t *testing.T) {
		f := newFixture(t)
		broadcast := func() (*hook.Job, error) {
			return f.Events.Broadcast(f.ctx, f.idempotent(f.operator, "once", "broadcast"), newEvent())
		}
		first := must(broadcast())
		strict := &hook.EventType{Name: "order.paid", Schema: []byte(`{"required":["total"]}`), Enforce: true}
		expect.NoError(t, f.Catalog.Put(f.ctx, f.operator, strict))

		expect.Equal(t, must(broadcast()).ID, first.ID)
		expectCode(t, errOf(f.Events.Broadcast(f.ctx, f.operator, newEvent())), hook.CodeSchemaViolation)
	})

	t.Run("another request cannot use the key", func(t *testing.T) {
		f := newFixture(t)
		must(create(f, f.inAcme))
		_, err := f.Webhooks.Create(f.ctx, f.idempotent(f.inAcme, "once", "another request"), newWebhook())
		expectCode(t, err, hook.CodeIdempotencyReused)
	})

	t.Run("a failure leaves the key unused", func(t *testing.T) {
		f := newFixture(t)
		_, err := f.Webhooks.Create(f.ctx, f.idempotent(f.inAcme, "once", "a bad request"), NewWebhook{})
		expectCode(t, err, hook.CodeInvalid)
		expect.NoError(t, errOf(create(f, f.inAcme)))
	})

	t.Run("operator keys share their idempotency keys", func(t *testing.T) {
		f := newFixture(t)
		replacement := f.identify(must(f.OperatorKeys.Create(f.ctx, CommandLine(), NewKey{Name: "new", Role: auth.Owner})).Text)
		expect.NoError(t, f.Auth.Enter(f.ctx, replacement, "org", "acme"))
		expect.Equal(t, must(create(f, replacement)).ID, must(create(f, f.inAcme)).ID)
	})

	t.Run("each key of an org has its own idempotency keys", func(t *testing.T) {
		f := newFixture(t)
		for range 2 {
			must(create(f, f.keyHolder(f.inAcme, hook.Admin, hook.ScopeManage)))
		}
		expect.Equal(t, f.countWebhooks(f.inAcme), 3)
	})
}
