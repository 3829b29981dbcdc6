package service

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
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

	if status == hook.Enabled && imported.isIncomplete(new(hook.Webhook)) {
		status = hook.Paused
	}
	// The secret is left to settle, which unlike the API takes a short one.
	webhook, err := r.draft(org.ID, NewWebhook{WebhookChange: imported.WebhookChange, NextSequence: imported.NextSequence, ID: imported.ID, Status: status})
	if err == nil {
		webhook.AllowNetworks = org.AllowNetworks
		err = r.settle(webhook, imported)
	}
	if err != nil {
		return Refused, err
	}
	return Created, r.tx.createWebhook(webhook)
}

// isIncomplete reports whether a webhook lacks something that the source has and could not give, so that it must not be sent to.
func (w *ImportedWebhook) isIncomplete(stored *hook.Webhook) bool {
	return w.NeedsTransform && stored.Transform.Body == "" ||
		slices.ContainsFunc(w.Lacks, func(name string) bool { return stored.Credentials.Headers.Get(name) == "" })
}

// warning returns "" unless a secret is short.
func (w *ImportedWebhook) warning() string {
	isShort := func(secret hook.Secret) bool { return len(secret.Text) < hook.MinSecretLength }
	if w.Secret != nil && isShort(hook.Secret{Text: *w.Secret}) || slices.ContainsFunc(w.PreviousSecrets, isShort) {
		return fmt.Sprintf("a secret has fewer than %d characters, and could be guessed; have its owner rotate it", hook.MinSecretLength)
	}
	return ""
}

// existingWebhook leaves as it is whatever the line leaves out.
func (r *importRun) existingWebhook(stored *hook.Webhook, imported ImportedWebhook) (Effect, error) {
	stored.Secrets = stored.Secrets.ValidAt(r.tx.Now())
	// One that had to be completed by hand is also resumed by hand.
	if awaitsHand := imported.isIncomplete(new(hook.Webhook)) && stored.Queue.Status == hook.Paused; imported.Status == hook.Enabled && (awaitsHand || imported.isIncomplete(stored)) {
		imported.Status = hook.Paused
	}
	imported.HeaderPatch = map[string]*string{}
	for name, value := range stored.Credentials.Headers {
		if slices.ContainsFunc(imported.Lacks, func(lacked string) bool { return strings.EqualFold(lacked, name) }) {
			imported.HeaderPatch[name] = &value
		}
	}
	webhook := new(*stored)
	if err := r.settle(webhook, imported); err != nil {
		return Refused, err
	}
	if next := imported.NextSequence; next != nil && *next-1 > stored.Queue.LastSequence {
		logged, err := r.tx.Log(&hook.LogQuery{OrgID: stored.OrgID, WebhookRef: stored.Ref, Limit: 1})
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
		err := r.tx.SaveWebhook(webhook)
		if err == nil && status != webhook.Queue.Status {
			err = setStatus(r.tx.Tx, webhook, status)
		}
		return cmp.Or(err, r.tx.auditOld(webhook.OrgID, "webhook.update", webhook.ID, webhookFields(webhook).changedFrom(webhookFields(stored))))
	})
}

// settle gives a webhook the line's secrets and settings, and checks the whole.
func (r *importRun) settle(webhook *hook.Webhook, imported ImportedWebhook) error {
	checkSecret := func(field, text string) error {
		if slices.ContainsFunc(webhook.Secrets, func(stored hook.Secret) bool { return stored.Text == text }) {
			return nil // it signs today, whatever is in it
		}
		return hook.CheckImportedSecretText(field, text)
	}
	if err := cmp.Or(checkSecret("secret", *imported.Secret), imported.checkExpressions()); err != nil {
		return err
	}
	previous := slices.Clone(webhook.Secrets[1:])
	if imported.PreviousSecrets != nil {
		previous = nil
	}
	for i, secret := range imported.PreviousSecrets {
		if err := checkSecret(fmt.Sprintf("previous_secrets[%d].secret", i), secret.Text); err != nil {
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
	if !webhook.Destination.IsZero() {
		return r.Destinations.Brokers.CheckHosts(context.Background(), webhook, false)
	}
	return imported.checkAddresses(&hook.Webhook{AllowNetworks: webhook.AllowNetworks}, r.Destinations.HTTP.CheckAddressText)
}
