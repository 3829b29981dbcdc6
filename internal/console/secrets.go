package console

import (
	"cmp"
	"net/url"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/service"
)

func rotateSecret(v *visit) error {
	overlap, err := v.whole("overlap_hours")
	if err != nil {
		return err
	}
	rotation, err := v.Webhooks.RotateSecret(v.ctx, v.caller, v.webhookID(), service.RotationOptions{OverlapHours: new(float64(overlap)), Signing: rest.OrNull(hook.Signing(v.form.Get("signing")))})
	if err != nil {
		return err
	}
	// A form that is sent again gets its first answer, which a later rotation may have replaced.
	webhook, err := v.Webhooks.Get(v.ctx, v.caller, v.webhookID())
	if err != nil || webhook.Secrets[0].Shared() != rotation.Secret.Shared() {
		return cmp.Or(err, error(hook.Errorf(hook.CodeStale, "the secret has been rotated again")))
	}
	return v.revealSecret(v.webhookID(), rotation.Secret)
}

func revokeSecrets(v *visit) error {
	_, err := v.Webhooks.RevokePreviousSecrets(v.ctx, v.caller, v.webhookID())
	return v.done(err, v.webhookPath(), "revoked")
}

func (v *visit) revealSecret(webhookID string, secret hook.Secret) error {
	return v.conclude(v.base()+"/webhooks/"+url.PathEscape(webhookID)+"/secret", outcome{Secret: secret.Shared()})
}

// showSecret says how to verify a webhook's deliveries, and has its secret only right after that was made.
func showSecret(v *visit) error {
	webhook, err := v.Webhooks.Get(v.ctx, v.caller, v.webhookID())
	if err != nil {
		return err
	}
	chosen, err := v.Profiles.Find("profile", webhook.Profile)
	if err != nil {
		return err
	}
	return v.render("secret", struct {
		Path, PublicKey, PracticeURL string
		OverlapEnd                   time.Time
		Snippets                     []profile.Snippet
	}{
		v.webhookPath(), webhook.Secrets[0].PublicKey(), map[string]string{v.PracticeURL: v.PracticeURL}[webhook.URL],
		webhook.Secrets.OverlapEnd(time.Now()), chosen.Snippets(webhook.Secrets[0]),
	})
}
