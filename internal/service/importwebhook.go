package service

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

func (r *importRun) webhook(org *hook.Org, imported ImportedWebhook) (Effect, error) {
	if imported.Secret == nil {
		return Refused, hook.Invalid("secret", "is required, since nobody would learn a generated one")
	}
	status := cmp.Or(imported.Status, hook.Enabled)
	if err := cmp.Or(hook.CheckID("id", imported.ID), hook.CheckOneOf("status", status, hook.Enabled, hook.Paused, hook.Disabled)); err != nil {
		return Refused, err
	}
	stored, err := r.tx.Webhook(org.ID, imported.ID)
	if err == nil {
		return r.existingWebhook(stored, imported)
	} else if hook.CodeOf(err) != hook.CodeNotFound {
		return Refused, err
	}

	webhook, err := r.draft(org.ID, imported.NewWebhook)
	if err == nil {
		webhook.AllowNetworks = org.AllowNetworks
		err = r.settle(webhook, imported)
	}
	if err != nil {
		return Refused, err
	}
	if webhook.ID = imported.ID; status != hook.Enabled {
		webhook.Queue.Stop(status, hook.Manual, r.tx.Now())
	}
	return Created, r.tx.CreateWebhook(webhook)
}

// existingWebhook leaves as it is whatever the line leaves out.
func (r *importRun) existingWebhook(stored *hook.Webhook, imported ImportedWebhook) (Effect, error) {
	stored.Secrets = stored.Secrets.ValidAt(r.tx.Now())
	webhook := new(*stored)
	if err := r.settle(webhook, imported); err != nil {
		return Refused, err
	}
	if next := imported.NextSequence; next != nil && *next-1 > stored.Queue.LastSequence {
		logged, err := r.tx.Deliveries(stored, store.DeliveryFilter{}, 0, 1)
		if err = cmp.Or(err, checkNextSequence(*next)); err != nil {
			return Refused, err
		}
		if len(logged.Items) > 0 {
			return Refused, hook.Invalid("next_sequence", "cannot change, since Arauto has already made deliveries up to %d", stored.Queue.LastSequence)
		}
		webhook.Queue.LastSequence = *next - 1
	}

	status := cmp.Or(imported.Status, stored.Queue.Status)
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

// settle gives a webhook the line's secrets and settings, and checks the whole.
func (r *importRun) settle(webhook *hook.Webhook, imported ImportedWebhook) error {
	if err := cmp.Or(hook.CheckSecretText("secret", *imported.Secret), imported.checkFilter()); err != nil {
		return err
	}
	previous := slices.Clone(webhook.Secrets[1:])
	if imported.PreviousSecrets != nil {
		previous = nil
	}
	for i, secret := range imported.PreviousSecrets {
		if err := hook.CheckSecretText(fmt.Sprintf("previous_secrets[%d].secret", i), secret.Text); err != nil {
			return err
		}
		previous = append(previous, hook.Secret{Text: secret.Text, ExpiresAt: hook.Latest(hook.AtOnce, secret.ExpiresAt.UTC())})
	}
	if imported.PreviousSecrets != nil { // the one that expires first counts as the oldest
		slices.SortStableFunc(previous, func(a, b hook.Secret) int { return b.ExpiresAt.Compare(a.ExpiresAt) })
	}
	if previous = previous.ValidAt(r.tx.Now()); len(previous) > hook.MaxPreviousSecrets {
		return hook.Invalid("previous_secrets", "has more than %d that are still valid, which is the limit", hook.MaxPreviousSecrets)
	}
	webhook.Secrets = append(hook.Secrets{{Text: *imported.Secret}}, previous...)
	if err := r.apply(&imported.WebhookChange, webhook); err != nil {
		return err
	}
	// Names are not resolved: a customer whose DNS is down today must still be moved. The guard holds at delivery.
	return imported.checkAddresses(&hook.Webhook{AllowNetworks: webhook.AllowNetworks}, r.Client.CheckAddressText)
}
