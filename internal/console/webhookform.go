package console

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// pickerSize is how much of the catalog the form offers. The rest can be typed.
const pickerSize = 1000

func showNewWebhook(v *visit) error {
	if v.request.Method != http.MethodPost {
		chosen := v.Profiles[v.DefaultProfile]
		v.fill(&hook.Webhook{
			Patterns: hook.Patterns{"*"}, Payload: hook.Full, Profile: chosen.Name, Ordering: chosen.Ordering,
			MaxInFlight: hook.DefaultMaxInFlight, MaxRequestsPerSecond: chosen.MaxRequestsPerSecond,
		})
	}
	return v.renderWebhookForm(v.base()+"/new-webhook", v.base()+"/webhooks")
}

func showEditWebhook(v *visit) error {
	webhook, err := v.Webhooks.Get(v.ctx, v.caller, v.webhookID())
	if err != nil {
		return err
	}
	if v.request.Method != http.MethodPost {
		v.fill(webhook)
	}
	return v.renderWebhookForm(v.webhookPath()+"/edit", v.webhookPath())
}

func (v *visit) fill(webhook *hook.Webhook) {
	v.form.Values["types"] = rest.Strings(webhook.Patterns)
	for name, value := range map[string]string{
		"url": hook.MaskURL(webhook.URL), "description": webhook.Description, "payload": string(webhook.Payload), "profile": webhook.Profile,
		"ordering": string(webhook.Ordering), "max_in_flight": strconv.Itoa(webhook.MaxInFlight), "max_requests_per_second": "",
	} {
		v.form.Set(name, value)
	}
	if webhook.MaxRequestsPerSecond != 0 {
		v.form.Set("max_requests_per_second", strconv.FormatFloat(webhook.MaxRequestsPerSecond, 'f', -1, 64))
	}
}

func (v *visit) renderWebhookForm(action, back string) error {
	if err := v.caller.Key.Authorize(hook.Manage); err != nil {
		return err
	}
	catalog, err := v.Catalog.List(v.ctx, v.caller, "", pickerSize)
	if err != nil {
		return err
	}
	// What has no box to tick goes in the text field, so that saving never drops a pattern.
	if v.request.Method != http.MethodPost {
		v.form.Set("events", strings.Join(slices.DeleteFunc(slices.Clone(v.form.Values["types"]), func(pattern string) bool {
			return pattern == "*" || slices.ContainsFunc(catalog.Items, func(entry *hook.EventType) bool { return entry.Name == pattern })
		}), ", "))
	}
	profiles := (&page{Locale: v.locale(), Form: v.form}).Field("profile", v.Profiles.Names()...)
	return v.render("webhook-form", struct {
		Action, Back string
		IsNew        bool
		Catalog      []*hook.EventType
		Profiles     field
	}{action, back, v.webhookID() == "", catalog.Items, profiles})
}

func (v *visit) webhookChange() (change service.WebhookChange, err error) {
	get := func(name string) *string { return new(strings.TrimSpace(v.form.Get(name))) }
	events := append(slices.Clone(v.form.Values["types"]), strings.Fields(strings.ReplaceAll(*get("events"), ",", " "))...)
	change = service.WebhookChange{
		URL: get("url"), Events: &events, Description: get("description"), Profile: get("profile"),
		Payload: (*hook.Payload)(get("payload")), Ordering: (*hook.Ordering)(get("ordering")),
		MaxInFlight: new(int(min(number(*get("max_in_flight")), math.MaxInt32))), MaxRequestsPerSecond: new(0.0),
	}
	if rate := *get("max_requests_per_second"); rate != "" {
		if *change.MaxRequestsPerSecond, err = strconv.ParseFloat(strings.Replace(rate, ",", ".", 1), 64); err != nil {
			return change, hook.Invalid("max_requests_per_second", "must be a number")
		}
	}
	return change, nil
}

func createWebhook(v *visit) error {
	change, err := v.webhookChange()
	if err = cmp.Or(err, v.onlyOnce()); err != nil {
		return v.refuse(err, showNewWebhook)
	}
	webhook, err := v.Webhooks.Create(v.ctx, v.caller, service.NewWebhook{WebhookChange: change})
	if err != nil {
		return v.refuse(err, showNewWebhook)
	}
	return v.renderSecret(webhook, webhook.Secrets[0].Text, time.Time{})
}

func updateWebhook(v *visit) error {
	change, err := v.webhookChange()
	if err == nil {
		_, err = v.Webhooks.Update(v.ctx, v.caller, v.webhookID(), change, "")
	}
	if err != nil {
		return v.refuse(err, showEditWebhook)
	}
	return v.done(nil, v.webhookPath(), "saved")
}
