package console

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// pickerSize is how much of the catalog the form offers. The rest can be typed.
const pickerSize = 1000

func showNewWebhook(v *visit) error {
	if v.request.Method != http.MethodPost {
		v.fill(&hook.Webhook{Patterns: hook.Patterns{"*"}, Payload: hook.Full, Profile: v.DefaultProfile, MaxInFlight: hook.DefaultMaxInFlight})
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
		"ordering": string(webhook.Ordering), "max_in_flight": strconv.Itoa(webhook.MaxInFlight), "max_requests_per_second": "", "filter": webhook.Filter,
	} {
		v.form.Set(name, value)
	}
	masked := webhook.Credentials.Masked()
	for name, value := range credentialInputs(&masked) {
		v.form.Set(name, *value)
	}
	v.form.Set("headers", masked.Headers.String())
	if webhook.MaxRequestsPerSecond != 0 {
		v.form.Set("max_requests_per_second", strings.Replace(strconv.FormatFloat(webhook.MaxRequestsPerSecond, 'f', -1, 64), ".", v.decimalMark(), 1))
	}
}

func (v *visit) decimalMark() string {
	if v.locale() == hook.BrazilianPortuguese {
		return ","
	}
	return "."
}

func credentialInputs(c *hook.Credentials) map[string]*string {
	return map[string]*string{
		"oauth2_token_url": &c.OAuth2.TokenURL, "oauth2_client_id": &c.OAuth2.ClientID, "oauth2_client_secret": &c.OAuth2.ClientSecret,
		"oauth2_scope": &c.OAuth2.Scope, "oauth2_audience": &c.OAuth2.Audience,
		"tls_client_certificate": &c.TLS.ClientCertificate, "tls_client_key": &c.TLS.ClientKey, "tls_ca": &c.TLS.CA,
	}
}

func (v *visit) chosenPatterns() []string {
	return append(slices.Clone(v.form.Values["types"]), v.form.words("events")...)
}

func (v *visit) previewFilter() ([]service.JudgedEvent, error) {
	if !v.form.Has("preview") {
		return nil, nil
	}
	judged, err := v.Feed.Preview(v.ctx, v.caller, cmp.Or(strings.TrimSpace(v.form.Get("filter")), "true"), v.chosenPatterns(), "")
	if refusal, ok := errors.AsType[*hook.Error](err); ok && refusal.Field != "" {
		if refusal.Field != "filter" {
			refusal.Field = "events"
		}
		err = v.refuse(refusal, func(*visit) error { return nil })
	}
	return judged, err
}

func (v *visit) renderWebhookForm(action, back string) error {
	if err := v.caller.Key.Authorize(hook.Manage); err != nil {
		return err
	}
	catalog, err := v.Catalog.List(v.ctx, v.caller, store.CatalogQuery{Limit: pickerSize})
	if err != nil {
		return err
	}
	// What has no box to tick goes in the text field, so that saving never drops a pattern.
	if v.request.Method != http.MethodPost {
		v.form.Set("events", strings.Join(slices.DeleteFunc(slices.Clone(v.form.Values["types"]), func(pattern string) bool {
			return pattern == "*" || slices.ContainsFunc(catalog.Items, func(entry *hook.EventType) bool { return entry.Name == pattern })
		}), ", "))
	}
	preview, err := v.previewFilter()
	if err != nil {
		return err
	}
	profiles := (&page{Locale: v.locale(), Form: v.form}).Field("profile", v.Profiles.Names()...)
	return v.render("webhook-form", struct {
		Action, Back string
		IsNew        bool
		Catalog      []*hook.EventType
		Profiles     field
		Preview      []service.JudgedEvent
	}{action, back, v.webhookID() == "", catalog.Items, profiles, preview})
}

func (v *visit) webhookChange() (change service.WebhookChange, err error) {
	get := func(name string) *string { return new(strings.TrimSpace(v.form.Get(name))) }
	var credentials hook.Credentials
	for name, value := range credentialInputs(&credentials) {
		*value = *get(name)
	}
	if credentials.Headers, err = hook.ParseHeaders(strings.Split(v.form.Get("headers"), "\n")); err != nil {
		return change, err
	}
	change = service.WebhookChange{
		URL: get("url"), Events: new(v.chosenPatterns()), Filter: get("filter"), Description: get("description"), Profile: get("profile"),
		Payload: (*hook.Payload)(get("payload")), Ordering: rest.OrNull(hook.Ordering(*get("ordering"))),
		MaxInFlight: new(int(min(number(*get("max_in_flight")), math.MaxInt32))),
		Headers:     &credentials.Headers, OAuth2: &credentials.OAuth2, TLS: &credentials.TLS,
	}
	if text := *get("max_requests_per_second"); text != "" || v.webhookID() != "" {
		// The other mark groups thousands in this language, or is a slip; either guess could be a thousand times off.
		rate, err := strconv.ParseFloat(strings.Replace("0"+text, v.decimalMark(), ".", 1), 64)
		if err != nil || strings.Trim(text, "0123456789"+v.decimalMark()) != "" {
			return change, hook.Invalid("max_requests_per_second", "must be a number")
		}
		change.MaxRequestsPerSecond = &rate
	}
	return change, nil
}

func createWebhook(v *visit) error {
	if v.form.Has("preview") {
		return showNewWebhook(v)
	}
	change, err := v.webhookChange()
	if err = cmp.Or(err, v.onlyOnce()); err != nil {
		return v.refuse(err, showNewWebhook)
	}
	webhook, err := v.Webhooks.Create(v.ctx, v.caller, service.NewWebhook{WebhookChange: change, Signing: rest.OrNull(hook.Signing(v.form.Get("signing")))})
	if err != nil {
		return v.refuse(err, showNewWebhook)
	}
	return v.renderSecret(webhook, webhook.Secrets[0], time.Time{})
}

func updateWebhook(v *visit) error {
	if v.form.Has("preview") {
		return showEditWebhook(v)
	}
	change, err := v.webhookChange()
	if err == nil {
		_, err = v.Webhooks.Update(v.ctx, v.caller, v.webhookID(), change, "")
	}
	if err != nil {
		return v.refuse(err, showEditWebhook)
	}
	return v.done(nil, v.webhookPath(), "saved")
}
