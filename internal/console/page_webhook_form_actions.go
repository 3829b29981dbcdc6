package console

import (
	"slices"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

func createWebhook(v *visit) error {
	// The buttons for previews and starters post the form too, but save nothing.
	if v.form.Has("preview") {
		return showNewWebhook(v)
	}

	change, err := v.readWebhookChange(v.DefaultProfile)
	if err != nil {
		return v.showFormAgain(showNewWebhook, err)
	}
	// An empty rate gives a new webhook its profile's cap. In an edit, an empty rate removes the cap.
	if !v.form.HasAny("max_requests_per_second") {
		change.MaxRequestsPerSecond = nil
	}

	webhook, err := v.Webhooks.Create(v.ctx, v.caller, service.NewWebhook{WebhookChange: change, Signing: v.readSigning()})
	if err != nil {
		return v.showFormAgain(showNewWebhook, err)
	}
	return v.redirectToNewSecret(webhook.ID, webhook.Secrets[0])
}

func updateWebhook(v *visit) error {
	if v.form.Has("preview") {
		return showEditWebhook(v)
	}

	stored, err := v.Webhooks.Get(v.ctx, v.caller, v.webhookID())
	if err != nil {
		return err
	}
	change, err := v.readWebhookChange(stored.Profile)
	if err != nil {
		return v.showFormAgain(showEditWebhook, err)
	}
	change.Description = new(v.form.textOrStored("description", stored.Description))
	change.Filter = new(v.form.textOrStored("filter", stored.Filter))

	v.caller.Versions = ignoringStatus(v.caller.Versions, *stored)
	if _, err := v.Webhooks.Update(v.ctx, v.caller, v.webhookID(), change, ""); err != nil {
		return v.showFormAgain(showEditWebhook, err)
	}
	return v.redirectDone(v.webhookPath(), "saved")
}

// ignoringStatus makes a form's versions match a webhook whose status alone has changed, as when it pauses itself.
// The form does not set the status, so saving it cannot undo that change.
func ignoringStatus(versions []string, webhook hook.Webhook) []string {
	var inAnyStatus []string
	for _, status := range []hook.Status{hook.Enabled, hook.Paused, hook.Disabled} {
		webhook.Queue.Status = status
		inAnyStatus = append(inAnyStatus, webhook.Version())
	}
	if slices.ContainsFunc(versions, func(version string) bool { return slices.Contains(inAnyStatus, version) }) {
		return inAnyStatus
	}
	return versions
}
