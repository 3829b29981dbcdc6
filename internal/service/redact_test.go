package service

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func toJSON[Value any](value Value) string { return string(must(json.Marshal(value))) }

func TestWhoSeesURLsAndPayloads(t *testing.T) {
	f := newFixture(t)

	tests := []struct {
		name        string
		caller      *Caller
		wantURL     bool
		wantPayload bool
	}{
		{"the operator", f.inAcme, true, true},
		{"a manager", f.keyHolder(f.inAcme, hook.Admin, hook.ScopeManage), true, true},
		{"a reader of events", f.keyHolder(f.inAcme, hook.Admin, hook.ScopeReadWebhooks, hook.ScopeReadEvents), false, true},
		{"a reader of webhooks", f.keyHolder(f.inAcme, hook.Member, hook.ScopeReadWebhooks), false, false},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			single := must(f.Webhooks.Get(f.ctx, test.caller, f.webhookID))
			listed := must(f.Webhooks.List(f.ctx, test.caller, hook.WebhookFilter{}, 0, pageSize)).Items[0]
			for _, url := range []string{single.URL, listed.URL} {
				if strings.Contains(url, "private") != test.wantURL {
					t.Errorf("got the URL %q, want its path and query shown: %t", url, test.wantURL)
				}
			}

			payload := string(must(f.Deliveries.Get(f.ctx, test.caller, f.webhookID, f.deliveryID, 0)).Payload)
			if strings.Contains(payload, "private-payload") != test.wantPayload {
				t.Errorf("got the payload %q, want it shown: %t", payload, test.wantPayload)
			}
		})
	}
}

func TestWritingBackAMaskedURLKeepsTheRealOne(t *testing.T) {
	f := newFixture(t)
	reader := f.keyHolder(f.inAcme, hook.Member, hook.ScopeReadWebhooks)
	maskedURL := must(f.Webhooks.Get(f.ctx, reader, f.webhookID)).URL

	updated := must(f.Webhooks.Update(f.ctx, f.inAcme, f.webhookID, WebhookChange{URL: &maskedURL}, ""))
	expect.Equal(t, updated.URL, receiverURL)
}

func TestAnOrgSeesThatTheOperatorActedButNotWhoOrWhy(t *testing.T) {
	f := newFixture(t)
	manager := f.keyHolder(f.inAcme, hook.Admin, hook.ScopeManage)
	expect.NoError(t, f.Holds.Put(f.ctx, f.inAcme, "private-reason"))
	must(f.Orgs.Update(f.ctx, f.operator, "acme", OrgChange{Metadata: &hook.Metadata{"plan": "private-plan"}}))
	operatorsOwn := []string{f.operator.SourceID(), clientAddress.String(), "private-reason", "private-plan"}

	t.Run("in the audit log", func(t *testing.T) {
		expect.Contains(t, toJSON(f.auditLog(f.inAcme)), operatorsOwn...)

		seen := toJSON(f.auditLog(manager))
		expect.Contains(t, seen, "hold.put", string(hook.ByOperatorKey))
		expect.Lacks(t, seen, operatorsOwn...)
	})
	t.Run("in the notice of a hold", func(t *testing.T) {
		holds := must(f.Holds.Notice(f.ctx, manager))
		expect.Equal(t, len(holds), 1)
		expect.Lacks(t, toJSON(holds), operatorsOwn...)
	})
	t.Run("in a key that the operator made", func(t *testing.T) {
		key := must(f.Keys.Get(f.ctx, manager, manager.SourceID()))
		expect.Equal(t, key.CreatedBy, hook.Actor{Type: hook.ByOperatorKey})
	})
}

func TestTheAuditLogHoldsNoSecrets(t *testing.T) {
	f := newFixture(t)
	headers := hook.Headers{"X-Token": "private-header"}
	must(f.Webhooks.Update(f.ctx, f.inAcme, f.webhookID, WebhookChange{Headers: &headers}, ""))
	rotation := must(f.Webhooks.RotateSecret(f.ctx, f.inAcme, f.webhookID, RotationOptions{}))

	log := toJSON(f.auditLog(f.operator))
	expect.Contains(t, log, "X-Token", `"secret"`)
	expect.Lacks(t, log, "private-header", "private-token", rotation.Secret.Text, f.operatorKey)
}
