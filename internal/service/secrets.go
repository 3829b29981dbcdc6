package service

import (
	"cmp"
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Rotation is a webhook's new secret.
type Rotation struct {
	Secret hook.Secret
	// PreviousExpiresAt is when the secret that it replaces stops signing; zero if it already has.
	PreviousExpiresAt time.Time
}

// RotationOptions may each be nil.
type RotationOptions struct {
	// OverlapHours is how long the last secret signs too: 24 by default.
	OverlapHours *float64
	// Signing is the kind of secret to make, by default the last one's. Secret is one to take instead.
	Signing *hook.Signing
	Secret  *string
}

// RotateSecret gives a webhook a new secret.
func (s *Webhooks) RotateSecret(ctx context.Context, caller *Caller, id string, options RotationOptions) (*Rotation, error) {
	hours := 24.0
	assign(&hours, options.OverlapHours)
	return manage(ctx, s.options, caller, id, func(tx *change, webhook *hook.Webhook) (_ *Rotation, err error) {
		if hours < 0 || hours > hook.MaxOverlap.Hours() {
			return nil, hook.Invalid("overlap_hours", "must be from 0 to %.0f", hook.MaxOverlap.Hours())
		}
		rotation, before := new(Rotation), webhookFields(webhook)
		wanted := NewWebhook{Signing: options.Signing, Secret: options.Secret}
		if wanted.Secret == nil {
			wanted.Signing = cmp.Or(wanted.Signing, new(webhook.Secrets[0].Signing()))
		}
		if rotation.Secret, err = wanted.secret(); err != nil {
			return nil, err
		}
		if webhook.Secrets, err = webhook.Secrets.Rotate(rotation.Secret.Text, time.Duration(hours*float64(time.Hour)), tx.Now()); err != nil {
			return nil, err
		}
		chosen, err := s.options.Profiles.Find("profile", webhook.Profile)
		if err == nil {
			err = chosen.Check(webhook)
		}
		if err != nil {
			return nil, err
		}
		if len(webhook.Secrets) > 2 { // room was left for two signatures when the webhook was saved
			if err := s.options.checkDestinationHeaders(webhook, chosen); err != nil {
				return nil, err
			}
		}
		if len(webhook.Secrets) > 1 {
			rotation.PreviousExpiresAt = webhook.Secrets[1].ExpiresAt
		}
		changes := webhookFields(webhook).with(auditFields{"overlap_hours": shown(hours)}).changedFrom(before)
		return rotation, cmp.Or(tx.SaveWebhook(webhook), tx.auditOld(webhook.OrgID, "webhook.rotate_secret", webhook.ID, changes))
	})
}

// RevokePreviousSecrets ends every overlap now.
func (s *Webhooks) RevokePreviousSecrets(ctx context.Context, caller *Caller, id string) (*hook.Webhook, error) {
	return s.change(ctx, caller, id, "webhook.revoke_previous_secret", func(tx *store.Tx, webhook *hook.Webhook) error {
		webhook.Secrets = webhook.Secrets[:1]
		return tx.SaveWebhook(webhook)
	})
}

// Reveal returns a webhook for the operator to read a secret of, which what names, and says so in the audit log.
func (s *Webhooks) Reveal(ctx context.Context, caller *Caller, id, what string) (*hook.Webhook, error) {
	return commit(ctx, s.options, caller, inOrg(auth.Operate), func(tx *change) (*hook.Webhook, error) {
		webhook, err := tx.WebhookNamed(caller.Org.ID, id)
		if err != nil {
			return nil, err
		}
		return webhook, tx.auditOld(caller.Org.ID, hook.Action("webhook.read_"+what), webhook.ID, nil)
	})
}
