package console

import (
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

func testWebhook(v *visit) error {
	attempt, err := v.Webhooks.Test(v.ctx, v.caller, v.webhookID(), v.form.Get("test_type"))
	if err != nil {
		return err
	}
	return v.redirectWith(v.webhookPath(), outcome{Test: newTestResult(attempt)})
}

func pauseWebhook(v *visit) error {
	if _, err := v.Webhooks.Pause(v.ctx, v.caller, v.webhookID()); err != nil {
		return err
	}
	return v.redirectDone(v.webhookPath(), "paused")
}

func resumeWebhook(v *visit) error {
	if _, err := v.Webhooks.Resume(v.ctx, v.caller, v.webhookID(), v.form.Has("recover")); err != nil {
		return err
	}
	return v.redirectDone(v.webhookPath(), "resumed")
}

func deleteWebhook(v *visit) error {
	if err := v.Webhooks.Delete(v.ctx, v.caller, v.webhookID()); err != nil {
		return err
	}
	return v.redirectDone(v.base()+"/webhooks", "deleted")
}

// changeChosenDeliveries cancels, replays or recovers the deliveries that are ticked in the list.
func changeChosenDeliveries(v *visit) error {
	var ids []int64
	for _, text := range v.form.Values["chosen"] {
		ids = append(ids, parseID(text))
	}

	change := v.form.Get("act")
	count, err := v.Deliveries.ActOn(v.ctx, v.caller, v.webhookID(), change, ids)
	if err != nil {
		return err
	}
	return v.redirectWith(v.referrer(), outcome{Done: "chosen_" + change, Count: *count})
}

func rotateSecret(v *visit) error {
	overlapHours, err := v.readInt("overlap_hours")
	if err != nil {
		return err
	}
	rotation, err := v.Webhooks.RotateSecret(v.ctx, v.caller, v.webhookID(), service.RotationOptions{
		OverlapHours: new(float64(overlapHours)),
		Signing:      v.readSigning(),
	})
	if err != nil {
		return err
	}

	// A form that is sent again gets its first response. A later rotation may have replaced that secret.
	webhook, err := v.Webhooks.Get(v.ctx, v.caller, v.webhookID())
	if err != nil {
		return err
	}
	if webhook.Secrets[0].Shared() != rotation.Secret.Shared() {
		return hook.Errorf(hook.CodeStale, "the secret has been rotated again")
	}
	return v.redirectToNewSecret(v.webhookID(), rotation.Secret)
}

func revokePreviousSecrets(v *visit) error {
	if _, err := v.Webhooks.RevokePreviousSecrets(v.ctx, v.caller, v.webhookID()); err != nil {
		return err
	}
	return v.redirectDone(v.webhookPath(), "revoked")
}
