package console

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/store"
)

func showWebhooks(v *visit) error {
	found, err := v.Webhooks.List(v.ctx, v.caller, store.WebhookFilter{}, 0, hook.MaxWebhooksPerOrg)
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

type webhookView struct {
	*hook.Webhook
	Path       string
	Chart      *chart
	Deliveries []*hook.DeliveryLog
	Next       string
	// Blocker is the delivery whose retry is awaited, at NextTry.
	Blocker             *hook.DeliveryLog
	NextTry, OverlapEnd time.Time
	Test                *hook.Attempt
	// TestTypes are the subscribed types that have an example to send.
	TestTypes []string
}

func showWebhook(v *visit) error { return v.renderWebhook(nil) }

func (v *visit) renderWebhook(test *hook.Attempt) error {
	webhook, err := v.Webhooks.Get(v.ctx, v.caller, v.webhookID())
	if err != nil {
		return err
	}
	view := &webhookView{Webhook: webhook, Path: v.webhookPath(), Test: test, OverlapEnd: webhook.Secrets.OverlapEnd(time.Now())}
	query := v.request.URL.Query()
	log, logErr := v.Deliveries.List(v.ctx, v.caller, webhook.ID, store.LogQuery{
		Status: hook.DeliveryStatus(query.Get("status")), Events: hook.EventFilter{ID: strings.TrimSpace(query.Get("event"))},
		Past: store.Position{ID: number(v.form.Get("after"))}, Limit: pageSize,
	})
	if view.Deliveries = log.Items; log.HasMore {
		view.Next = v.with("after", fmt.Sprint(log.Next.ID))
	}
	if view.Blocker, err = v.Insight.Blocker(v.ctx, v.caller, webhook.ID); cmp.Or(logErr, err) != nil {
		return cmp.Or(logErr, err)
	}
	if view.Blocker != nil {
		view.NextTry = hook.Latest(view.Blocker.DueAt(), webhook.NotBefore(time.Now()))
	}
	if view.Chart, err = v.chart(webhook); err != nil {
		return err
	}
	catalog, err := v.Catalog.List(v.ctx, v.caller, store.CatalogQuery{Limit: pickerSize})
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
	attempt, err := v.Webhooks.Test(v.ctx, v.caller, v.webhookID(), v.form.Get("type"))
	if err != nil {
		return err
	}
	return v.renderWebhook(attempt)
}

func pauseWebhook(v *visit) error {
	_, err := v.Webhooks.Pause(v.ctx, v.caller, v.webhookID())
	return v.done(err, v.webhookPath(), "paused")
}

func resumeWebhook(v *visit) error {
	_, err := v.Webhooks.Resume(v.ctx, v.caller, v.webhookID(), v.form.Has("recover"))
	return v.done(err, v.webhookPath(), "resumed")
}

func recoverWebhook(v *visit) error {
	since := time.Now().Add(-time.Duration(min(number(v.form.Get("hours")), 100_000)) * time.Hour)
	counts, err := v.Deliveries.Recover(v.ctx, v.caller, v.webhookID(), hook.Period{Since: since}, v.form.Has("missed"))
	if err != nil {
		return err
	}
	return v.done(nil, v.webhookPath(), fmt.Sprintf("%s&count=%d", map[bool]string{false: "recovered", true: "recovered_some"}[counts.HasMore], counts.Recovered+counts.Missed))
}

func deleteWebhook(v *visit) error {
	return v.done(v.Webhooks.Delete(v.ctx, v.caller, v.webhookID()), v.base()+"/webhooks", "deleted")
}

func rotateSecret(v *visit) error {
	overlap, err := strconv.ParseFloat(v.form.Get("overlap_hours"), 64)
	if err != nil || math.IsNaN(overlap) {
		return hook.Invalid("overlap_hours", "must be a number")
	}
	if err := v.onlyOnce(); err != nil {
		return err
	}
	rotation, err := v.Webhooks.RotateSecret(v.ctx, v.caller, v.webhookID(), service.RotationOptions{OverlapHours: &overlap, Signing: rest.OrNull(hook.Signing(v.form.Get("signing")))})
	if err != nil {
		return err
	}
	webhook, err := v.Webhooks.Get(v.ctx, v.caller, v.webhookID())
	if err != nil {
		return err
	}
	return v.renderSecret(webhook, rotation.Secret, rotation.PreviousExpiresAt)
}

func revokeSecrets(v *visit) error {
	_, err := v.Webhooks.RevokePreviousSecrets(v.ctx, v.caller, v.webhookID())
	return v.done(err, v.webhookPath(), "revoked")
}

func (v *visit) renderSecret(webhook *hook.Webhook, secret hook.Secret, overlapEnd time.Time) error {
	chosen, err := v.Profiles.Find("profile", webhook.Profile)
	if err != nil {
		return err
	}
	return v.render("secret", struct {
		ID, Secret string
		IsPublic   bool
		OverlapEnd time.Time
		Snippets   []profile.Snippet
	}{webhook.ID, cmp.Or(secret.PublicKey(), secret.Shared()), secret.Signing() == hook.Ed25519, overlapEnd, chosen.Snippets(secret)})
}

func showDelivery(v *visit) error {
	detail, err := v.Deliveries.Get(v.ctx, v.caller, v.webhookID(), number(v.request.PathValue("delivery")), 0)
	if err != nil {
		return err
	}
	slices.Reverse(detail.History)
	return v.render("delivery", struct {
		*service.DeliveryDetail
		WebhookPath string
	}{detail, v.webhookPath()})
}

func redeliver(v *visit) error {
	id := number(v.request.PathValue("delivery"))
	_, err := v.Deliveries.Redeliver(v.ctx, v.caller, v.webhookID(), id)
	return v.done(err, fmt.Sprint(v.webhookPath(), "/deliveries/", id), "redelivering")
}
