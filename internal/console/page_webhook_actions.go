package console

import (
	"strings"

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
	options, err := v.readRotation()
	if err != nil {
		return v.showFormAgain(showWebhook, err)
	}
	rotation, err := v.Webhooks.RotateSecret(v.ctx, v.caller, v.webhookID(), options)
	if err != nil {
		return v.showFormAgain(showWebhook, err)
	}

	// A resubmitted form gets the stored result of its first submission. A later rotation may have replaced that secret.
	webhook, err := v.readWebhook()
	if err != nil {
		return err
	}
	if webhook.Secrets[0].Shared() != rotation.Secret.Shared() {
		return hook.Errorf(hook.CodeStale, "the secret has been rotated again")
	}
	return v.redirectToNewSecret(v.webhookID(), rotation.Secret)
}

// readRotation reads the form that rotates a secret. A rotation that ends a signature header must be confirmed.
func (v *visit) readRotation() (service.RotationOptions, error) {
	overlapHours, err := v.readInt("overlap_hours")
	if err != nil {
		return service.RotationOptions{}, err
	}
	options := service.RotationOptions{OverlapHours: new(float64(overlapHours)), Signing: v.readSigning()}
	if options.Signing == nil {
		return options, nil
	}

	webhook, err := v.readWebhook()
	if err != nil {
		return service.RotationOptions{}, err
	}
	ending, err := v.headersEndedBy(*options.Signing, webhook)
	if err != nil {
		return service.RotationOptions{}, err
	}
	// The checkbox "ends" sends back the headers that it showed, so it confirms those and no others.
	names := strings.Join(ending, ", ")
	if names != "" && v.form.Get("ends") != names {
		return service.RotationOptions{}, v.fieldError("signing", "problem.ends_header", names)
	}
	return options, nil
}

func revokePreviousSecrets(v *visit) error {
	if _, err := v.Webhooks.RevokePreviousSecrets(v.ctx, v.caller, v.webhookID()); err != nil {
		return err
	}
	return v.redirectDone(v.webhookPath(), "revoked")
}
