package service

import (
	"cmp"
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Rotation is a webhook's new secret.
type Rotation struct {
	Secret hook.Secret
	// PreviousExpiresAt is when the secret that it replaces stops signing; zero if it already has.
	PreviousExpiresAt time.Time
}

// RotateSecret gives a webhook a new secret, of the same kind unless signing says otherwise.
// The last one signs too for overlapHours, 24 if nil.
func (s *Webhooks) RotateSecret(ctx context.Context, caller *Caller, id string, overlapHours *float64, signing *hook.Signing) (*Rotation, error) {
	hours := 24.0
	assign(&hours, overlapHours)
	return manage(ctx, s.options, caller, id, func(tx *change, webhook *hook.Webhook) (_ *Rotation, err error) {
		if hours < 0 || hours > hook.MaxOverlap.Hours() {
			return nil, hook.Invalid("overlap_hours", "must be from 0 to %.0f", hook.MaxOverlap.Hours())
		}
		rotation, before := new(Rotation), webhookFacts(webhook)
		if rotation.Secret, err = cmp.Or(signing, new(webhook.Secrets[0].Signing())).NewSecret(); err != nil {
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
		if len(webhook.Secrets) > 1 {
			rotation.PreviousExpiresAt = webhook.Secrets[1].ExpiresAt
		}
		changes := webhookFacts(webhook).and(facts{"overlap_hours": shown(hours)}).since(before)
		return rotation, cmp.Or(tx.SaveWebhook(webhook), tx.audit(webhook.OrgID, "webhook.rotate_secret", id, changes))
	})
}

// RevokePreviousSecrets ends every overlap now.
func (s *Webhooks) RevokePreviousSecrets(ctx context.Context, caller *Caller, id string) (*hook.Webhook, error) {
	return s.change(ctx, caller, id, "webhook.revoke_previous_secret", func(tx *store.Tx, webhook *hook.Webhook) error {
		webhook.Secrets = webhook.Secrets[:1]
		return tx.SaveWebhook(webhook)
	})
}
