package service

import (
	"cmp"
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Insight says how deliveries are going.
type Insight struct{ options *Options }

// Traffic returns the last count spans of attempts, oldest first, up to and with the present one. They
// are a webhook's, or if that is nil the caller's org's, or for an operator who named none everyone's.
func (s *Insight) Traffic(ctx context.Context, caller *Caller, webhook *hook.Webhook, span time.Duration, count int) ([]hook.Tally, error) {
	if err := caller.Require(auth.ReadWebhooks); err != nil {
		return nil, err
	}
	since := time.Now().UTC().Truncate(span).Add(-span * time.Duration(count-1))
	hours, err := store.Read(ctx, s.options.Store, func(tx *store.Tx) ([]hook.Tally, error) {
		return tx.Tallies(caller.orgOrAll(), cmp.Or(webhook, new(hook.Webhook)).Ref, since)
	})
	spans := make([]hook.Tally, count)
	for i := range spans {
		spans[i].Hour = since.Add(span * time.Duration(i))
	}
	for _, hour := range hours {
		spans[min(count-1, int(hour.Hour.Sub(since)/span))].Add(hour)
	}
	return spans, err
}

// Blocker returns the delivery whose retry a webhook is waiting for, or nil.
func (s *Insight) Blocker(ctx context.Context, caller *Caller, webhookID string) (*hook.DeliveryLog, error) {
	if err := caller.requireInOrg(auth.ReadWebhooks); err != nil {
		return nil, err
	}
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (*hook.DeliveryLog, error) {
		webhook, err := tx.WebhookNamed(caller.Org.ID, webhookID)
		if err != nil {
			return nil, err
		}
		blocker, err := tx.Blocker(webhook)
		if err != nil || blocker == nil {
			return nil, err
		}
		return blocker, caller.redactLogs(tx, blocker)
	})
}

// Health returns how all orgs' queues stand.
func (s *Insight) Health(ctx context.Context, caller *Caller) (*hook.SystemHealth, error) {
	if err := caller.Require(auth.Operate); err != nil {
		return nil, err
	}
	return store.Read(ctx, s.options.Store, (*store.Tx).Health)
}

// Backlog lists the orgs, or the webhooks, that have something pending or failing: in the caller's org if it named one.
func (s *Insight) Backlog(ctx context.Context, caller *Caller, query hook.BacklogQuery) (page hook.Page[hook.BacklogEntry], _ error) {
	if err := caller.Require(auth.Operate); err != nil {
		return page, err
	}
	query.OrgID = caller.orgOrAll()
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (hook.Page[hook.BacklogEntry], error) { return tx.Debts(query) })
}
