package console

import (
	"cmp"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

func showWebhooks(v *visit) error {
	found, err := v.Webhooks.List(v.ctx, v.caller, hook.WebhookFilter{}, 0, hook.MaxWebhooksPerOrg)
	if err != nil {
		return err
	}
	traffic, err := v.chart(nil)
	if err != nil {
		return err
	}
	return v.render("webhooks", struct {
		Webhooks []*hook.Webhook
		Chart    *chart
	}{found.Items, traffic})
}

// webhookURLs are the org's by id, as far as the visitor may see them.
func (v *visit) webhookURLs() (map[string]string, error) {
	urls := map[string]string{}
	if v.caller.Org == nil || !v.can(auth.ReadWebhooks) {
		return urls, nil
	}
	webhooks, err := v.Webhooks.List(v.ctx, v.caller, hook.WebhookFilter{}, 0, hook.MaxWebhooksPerOrg)
	for _, webhook := range webhooks.Items {
		urls[webhook.ID] = hook.MaskURL(webhook.URL)
	}
	return urls, err
}

type webhookView struct {
	*hook.Webhook
	Path, Format string
	Chart        *chart
	Deliveries   []*hook.DeliveryLog
	// Blocker is the delivery whose retry is awaited, at NextTry.
	Blocker             *hook.DeliveryLog
	NextTry, OverlapEnd time.Time
	// TestTypes are the subscribed types that have an example to send.
	TestTypes []string
}

func showWebhook(v *visit) error {
	webhook, err := v.Webhooks.Get(v.ctx, v.caller, v.webhookID())
	if err != nil {
		return err
	}
	view := &webhookView{Webhook: webhook, Path: v.webhookPath(), Format: v.describeProfile(webhook.Profile, webhook), OverlapEnd: webhook.Secrets.OverlapEnd(time.Now())}
	var log hook.PartialPage[hook.DeliveryLog]
	filter, logErr := v.eventFilter()
	if logErr == nil {
		log, logErr = v.Deliveries.List(v.ctx, v.caller, webhook.ID, hook.LogQuery{Status: hook.DeliveryStatus(v.form.Get("status")), Events: filter, Past: v.position(), Limit: pageSize})
	}
	view.Deliveries, logErr = log.Items, v.note(logErr)
	turnStretch(v, log)
	if view.Blocker, err = v.Insight.Blocker(v.ctx, v.caller, webhook.ID); cmp.Or(logErr, err) != nil {
		return cmp.Or(logErr, err)
	}
	if view.Blocker != nil {
		view.NextTry = hook.Latest(view.Blocker.DueAt(), webhook.NotBefore(time.Now()))
	}
	if view.Chart, err = v.chart(webhook); err != nil {
		return err
	}
	catalog, err := v.Catalog.List(v.ctx, v.caller, hook.CatalogQuery{Limit: pickerSize})
	if err != nil {
		return err
	}
	for _, entry := range catalog.Items {
		if entry.Example != nil && webhook.Patterns.Match(entry.Name) {
			view.TestTypes = append(view.TestTypes, entry.Name)
		}
	}
	v.form.Set("signing", string(webhook.Secrets[0].Signing()))
	return v.render("webhook", view)
}

func testWebhook(v *visit) error {
	const mostErrorBytes, mostAnswerBytes = 400, 1024
	attempt, err := v.Webhooks.Test(v.ctx, v.caller, v.webhookID(), v.form.Get("test_type"))
	if err != nil {
		return err
	}
	return v.conclude(v.webhookPath(), outcome{Test: &testResult{
		attempt.StatusCode, attempt.Duration, []byte(attempt.Error[:min(len(attempt.Error), mostErrorBytes)]), attempt.ResponseBody[:min(len(attempt.ResponseBody), mostAnswerBytes)],
	}})
}

func pauseWebhook(v *visit) error {
	_, err := v.Webhooks.Pause(v.ctx, v.caller, v.webhookID())
	return v.done(err, v.webhookPath(), "paused")
}

func resumeWebhook(v *visit) error {
	_, err := v.Webhooks.Resume(v.ctx, v.caller, v.webhookID(), v.form.Has("recover"))
	return v.done(err, v.webhookPath(), "resumed")
}

func deleteWebhook(v *visit) error {
	return v.done(v.Webhooks.Delete(v.ctx, v.caller, v.webhookID()), v.base()+"/webhooks", "deleted")
}
