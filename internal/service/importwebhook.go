package service

import (
	"fmt"
	"reflect"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

func (r *importRun) webhook(orgID int64, imported ImportedWebhook) (Effect, error) {
	webhook, err := r.draftImported(orgID, imported)
	if err != nil {
		return Refused, err
	}
	stored, err := r.tx.Webhook(orgID, webhook.ID)
	if hook.CodeOf(err) == hook.CodeNotFound {
		return Created, r.tx.CreateWebhook(webhook)
	} else if err != nil {
		return Refused, err
	}

	// Once Arauto has given out sequences, the count is its own.
	logged, err := r.tx.Deliveries(stored, store.DeliveryFilter{}, 0, 1)
	if err != nil {
		return Refused, err
	}
	status, lastSequence := webhook.Queue.Status, max(webhook.Queue.LastSequence, stored.Queue.LastSequence)
	if len(logged.Items) > 0 && lastSequence > stored.Queue.LastSequence {
		return Refused, hook.Invalid("next_sequence", "cannot change, since Arauto has already made deliveries up to %d", stored.Queue.LastSequence)
	}
	webhook.Ref, webhook.Queue, webhook.OldestPendingAt = stored.Ref, stored.Queue, stored.OldestPendingAt
	webhook.CreatedAt, webhook.UpdatedAt, webhook.Queue.LastSequence = stored.CreatedAt, stored.UpdatedAt, lastSequence
	stored.Secrets = stored.Secrets.ValidAt(r.tx.Now())

	return r.overwrite(reflect.DeepEqual(webhook, stored) && status == stored.Queue.Status, func() error {
		if err := checkOrderingChange(stored.Ordering, webhook); err != nil {
			return err
		}
		if err := r.tx.SaveWebhook(webhook); err != nil || status == webhook.Queue.Status {
			return err
		}
		return setStatus(r.tx, webhook, status)
	})
}

func (r *importRun) draftImported(orgID int64, imported ImportedWebhook) (*hook.Webhook, error) {
	now := r.tx.Now()
	if err := hook.CheckID("id", imported.ID); err != nil {
		return nil, err
	}
	if imported.Secret == nil {
		return nil, hook.Invalid("secret", "is required, since nobody would learn a generated one")
	}
	if err := hook.CheckOneOf("status", imported.Status, hook.Enabled, hook.Paused, hook.Disabled); err != nil {
		return nil, err
	}
	webhook, err := r.draft(orgID, imported.NewWebhook)
	if err != nil {
		return nil, err
	}
	if webhook.ID = imported.ID; imported.Status != hook.Enabled {
		webhook.Queue.Stop(imported.Status, hook.Manual, now)
	}
	for i, previous := range imported.PreviousSecrets {
		field := fmt.Sprintf("previous_secrets[%d]", i)
		if err := hook.CheckSecretText(field+".secret", previous.Text); err != nil {
			return nil, err
		}
		if previous.ExpiresAt.IsZero() {
			return nil, hook.Invalid(field+".expires_at", "is required")
		}
		webhook.Secrets = append(webhook.Secrets, hook.Secret{Text: previous.Text, ExpiresAt: previous.ExpiresAt.UTC()})
	}
	if webhook.Secrets = webhook.Secrets.ValidAt(now); len(webhook.Secrets)-1 > hook.MaxPreviousSecrets {
		return nil, hook.Invalid("previous_secrets", "has more than %d that are still valid, which is the limit", hook.MaxPreviousSecrets)
	}
	if err := r.apply(new(WebhookChange), webhook); err != nil {
		return nil, hook.Within("previous_secrets", err)
	}
	// Names are not resolved: a customer whose DNS is down today must still be moved. The guard holds at delivery.
	return webhook, r.Client.CheckText(webhook.URL)
}
