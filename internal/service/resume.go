package service

import (
	"context"
	"fmt"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Resume enables a webhook and retries its head at once.
// With recoverExhausted, the deliveries that were exhausted since the last success are sent first.
func (s *Webhooks) Resume(
	ctx context.Context, caller *Caller, id string, recoverExhausted bool,
) (*hook.Webhook, error) {
	var exhausted []int64
	if recoverExhausted {
		webhook, err := s.options.readWebhook(ctx, caller, auth.Manage, id)
		if err != nil {
			return nil, err
		}
		exhausted, err = store.Read(ctx, s.options.Store, func(tx *store.Tx) ([]int64, error) {
			return tx.ExhaustedSinceSuccess(webhook)
		})
		if err != nil {
			return nil, fmt.Errorf("list exhausted deliveries: %w", err)
		}
		if webhook.Queue.Status == hook.Enabled {
			// This call must finish, because a second call would not know which heads it has displaced.
			ctx = context.WithoutCancel(ctx)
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

	resume := func(tx *change, webhook *hook.Webhook) (*hook.Webhook, error) {
		before := webhookFields(webhook)
		if err := tx.Resume(webhook, displaced...); err != nil {
			return nil, fmt.Errorf("resume the webhook: %w", err)
		}
		return tx.auditAndReload("webhook.resume", webhook, before)
	}
	return manageInSteps(ctx, s.options, caller, id, steps, resume)
}
