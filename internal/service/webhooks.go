package service

import (
	"cmp"
	"context"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Webhooks are an org's registered URLs.
type Webhooks struct {
	options *Options
	tests   meter[int64] // by webhook
}

// Create registers a webhook. Its first secret is the caller's to show, this once.
func (s *Webhooks) Create(ctx context.Context, caller *Caller, request NewWebhook) (*hook.Webhook, error) {
	if err := cmp.Or(caller.requireInOrg(auth.Manage), request.authorize(caller, hook.Overrides{})); err != nil {
		return nil, err
	}
	var webhook *hook.Webhook
	refusal := s.options.compute(ctx, func() (err error) { webhook, err = s.options.draft(caller.Org.ID, request); return err })
	if refusal == nil {
		refusal = s.checkAddresses(ctx, &request.WebhookChange, &hook.Webhook{AllowNetworks: caller.Org.AllowNetworks})
	}
	// A refusal waits for the replay: a repeat gets the first answer even if DNS has changed since.
	if refusal != nil && caller.claim == nil {
		return nil, refusal
	}
	return commit(ctx, s.options, caller, inOrg(auth.Manage), func(tx *change) (*hook.Webhook, error) {
		if refusal != nil {
			return nil, refusal
		}
		if err := request.checkCatalog(tx.Tx, nil); err != nil {
			return nil, err
		}
		if err := tx.createWebhook(webhook); err != nil {
			return nil, err
		}
		return tx.Webhook(webhook.OrgID, webhook.ID)
	})
}

func (c *change) createWebhook(webhook *hook.Webhook) error {
	if err := c.CreateWebhook(webhook); err != nil {
		return err
	}
	return c.auditOld(webhook.OrgID, "webhook.create", webhook.ID, webhookFields(webhook).added())
}

// Get returns the webhook with an id, or else with a uid.
func (s *Webhooks) Get(ctx context.Context, caller *Caller, name string) (*hook.Webhook, error) {
	webhook, err := s.options.readWebhook(ctx, caller, auth.ReadWebhooks, name)
	if err != nil {
		return nil, err
	}
	caller.redactWebhook(webhook)
	return webhook, nil
}

func (o *Options) readWebhook(ctx context.Context, caller *Caller, right auth.Right, id string) (*hook.Webhook, error) {
	if err := caller.requireInOrg(right); err != nil {
		return nil, err
	}
	return store.Read(ctx, o.Store, func(tx *store.Tx) (*hook.Webhook, error) { return tx.WebhookNamed(caller.Org.ID, id) })
}

// List returns webhooks, oldest first: all orgs' for an operator who named none.
func (s *Webhooks) List(ctx context.Context, caller *Caller, filter hook.WebhookFilter, afterRef int64, limit int) (page hook.Page[hook.Webhook], err error) {
	if err := caller.Require(auth.ReadWebhooks); err != nil {
		return page, err
	}
	filter.OrgID = caller.orgOrAll()
	page, err = store.Read(ctx, s.options.Store, func(tx *store.Tx) (hook.Page[hook.Webhook], error) {
		return tx.Webhooks(filter, afterRef, limit)
	})
	if err != nil {
		return page, err
	}
	for _, webhook := range page.Items {
		caller.redactWebhook(webhook)
	}
	return page, nil
}

// Update changes a webhook's settings, and its status unless that is "".
func (s *Webhooks) Update(ctx context.Context, caller *Caller, id string, settings WebhookChange, status hook.Status) (*hook.Webhook, error) {
	current, err := s.options.readWebhook(ctx, caller, auth.Manage, id)
	if err != nil {
		return nil, err
	}
	settings.KeepsHeaders = settings.KeepsHeaders && caller.IsOperator()
	settings.keepMasked(current)
	if err := cmp.Or(s.options.compute(ctx, settings.checkExpressions), s.checkAddresses(ctx, &settings, current)); err != nil {
		return nil, err
	}
	return s.change(ctx, caller, id, "webhook.update", func(tx *store.Tx, webhook *hook.Webhook) error {
		ordering := webhook.Ordering
		if err := cmp.Or(settings.authorize(caller, webhook.Overrides), settings.checkCatalog(tx, webhook.Patterns), s.options.apply(&settings, webhook)); err != nil {
			return err
		}
		if err := checkOrderingChange(ordering, webhook); err != nil {
			return err
		}
		if err := tx.SaveWebhook(webhook); err != nil || status == "" {
			return err
		}
		return setStatus(tx, webhook, status)
	})
}

func checkOrderingChange(was hook.Ordering, webhook *hook.Webhook) error {
	if pending := webhook.Queue.Pending; webhook.Ordering != was && pending > 0 {
		return hook.Errorf(hook.CodeDeliveriesPending, "cannot change while deliveries are pending, and %d are", pending).WithField("ordering")
	}
	return nil
}

// Delete removes a webhook with its deliveries.
func (s *Webhooks) Delete(ctx context.Context, caller *Caller, id string) error {
	_, err := manage(ctx, s.options, caller, id, func(tx *change, webhook *hook.Webhook) (*hook.Webhook, error) {
		return webhook, cmp.Or(tx.DeleteWebhook(webhook.OrgID, webhook.Ref), tx.auditOld(webhook.OrgID, "webhook.delete", webhook.ID, auditFields{}.changedFrom(webhookFields(webhook))))
	})
	return err
}

// Pause lets deliveries pile up unsent.
func (s *Webhooks) Pause(ctx context.Context, caller *Caller, id string) (*hook.Webhook, error) {
	return s.change(ctx, caller, id, "webhook.pause", func(tx *store.Tx, webhook *hook.Webhook) error {
		return setStatus(tx, webhook, hook.Paused)
	})
}

// Resume enables a webhook and tries its head at once. With recover, what was
// exhausted since the last success goes first.
func (s *Webhooks) Resume(ctx context.Context, caller *Caller, id string, recoverExhausted bool) (*hook.Webhook, error) {
	var exhausted []int64
	if recoverExhausted {
		webhook, err := s.options.readWebhook(ctx, caller, auth.Manage, id)
		if err == nil {
			exhausted, err = store.Read(ctx, s.options.Store, func(tx *store.Tx) ([]int64, error) { return tx.ExhaustedSinceSuccess(webhook) })
		}
		if err != nil {
			return nil, err
		}
		if webhook.Queue.Status == hook.Enabled {
			ctx = context.WithoutCancel(ctx) // a second call would not know which heads this one has displaced
		}
	}
	var displaced []int64
	steps := inSteps(exhausted, func(tx *store.Tx, webhook *hook.Webhook, ids []int64) (int, error) {
		heads, err := tx.Reinstate(webhook, ids)
		displaced = append(displaced, heads...)
		return 0, err
	}, new(int))
	if len(steps) > 0 {
		steps[0] = audited(steps[0], "webhook.recover", auditFields{"since": shown("the last success")})
	}
	return manageInSteps(ctx, s.options, caller, id, steps, altering("webhook.resume", func(tx *store.Tx, webhook *hook.Webhook) error {
		return tx.Resume(webhook, displaced...)
	}))
}

func setStatus(tx *store.Tx, webhook *hook.Webhook, status hook.Status) error {
	switch status {
	case webhook.Queue.Status:
		// A program may send the status with every update. Resuming would spend a retry each time.
		return nil
	case hook.Enabled:
		return tx.Resume(webhook)
	default:
		webhook.Queue.Stop(status, hook.Manual, tx.Now())
		webhook.Queue.StoppedAt = tx.Now() // someone is minding it, so it is far from abandoned
		return tx.SaveWebhook(webhook)
	}
}

func (s *Webhooks) change(ctx context.Context, caller *Caller, id string, action hook.Action, work webhookWork) (*hook.Webhook, error) {
	return manage(ctx, s.options, caller, id, altering(action, work))
}

type webhookWork func(*store.Tx, *hook.Webhook) error

// altering has work audited by what it changed, and answered with the webhook as it then stands.
func altering(action hook.Action, work webhookWork) func(*change, *hook.Webhook) (*hook.Webhook, error) {
	return func(tx *change, webhook *hook.Webhook) (*hook.Webhook, error) {
		before := webhookFields(webhook)
		if err := work(tx.Tx, webhook); err != nil {
			return nil, err
		}
		if err := tx.auditOld(webhook.OrgID, action, webhook.ID, webhookFields(webhook).changedFrom(before)); err != nil {
			return nil, err
		}
		return tx.Webhook(webhook.OrgID, webhook.ID)
	}
}

// manage authorises a change to a webhook, and makes it once.
func manage[Answer any](ctx context.Context, o *Options, caller *Caller, id string, work func(*change, *hook.Webhook) (*Answer, error)) (*Answer, error) {
	return commit(ctx, o, caller, inOrg(auth.Manage), func(tx *change) (*Answer, error) {
		webhook, err := tx.WebhookNamed(caller.Org.ID, id)
		if err == nil {
			err = caller.checkVersion("webhook", webhook.Version())
		}
		if err != nil {
			return nil, err
		}
		return work(tx, webhook)
	})
}

func (c *change) webhookToChange(name string) (*hook.Webhook, error) {
	webhook, err := c.WebhookNamed(c.caller.Org.ID, name)
	if err != nil {
		return nil, err
	}
	return webhook, c.caller.checkVersion("webhook", webhook.Version())
}

func (c *change) auditOld(orgID int64, action hook.Action, targetID string, changes map[string]hook.Change) error {
	c.audit(orgID, action, targetID, changes)
	return nil
}

// enact is about to be removed. Use [commit].
func enact(ctx context.Context, o *Options, caller *Caller, needs access, work func(*change) error) error {
	_, err := commit(ctx, o, caller, needs, func(tx *change) (*noResult, error) {
		tx.skipAudit("")
		return &noResult{}, work(tx)
	})
	return err
}
