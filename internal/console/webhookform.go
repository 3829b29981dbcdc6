package console

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// pickerSize is how much of the catalog the form offers. The rest can be typed.
const pickerSize = 1000

type webhookForm struct {
	Action, Back, PracticeURL string
	IsNew                     bool
	Catalog                   []*hook.EventType
	Versions                  []string
	Starters                  []expr.Starter
	// Formats describe the profiles on offer.
	Formats          map[string]string
	DestinationType  field
	DestinationKinds map[string][]field
	Judged           []service.JudgedEvent
	Transformed      []service.TransformedEvent
}

func showNewWebhook(v *visit) error {
	return v.renderWebhookForm(&hook.Webhook{Patterns: hook.Patterns{"*"}, Payload: hook.Full, Profile: v.DefaultProfile, MaxInFlight: hook.DefaultMaxInFlight},
		&webhookForm{Action: v.base() + "/new-webhook", Back: v.base() + "/webhooks", IsNew: true, PracticeURL: v.PracticeURL})
}

func showEditWebhook(v *visit) error {
	webhook, err := v.Webhooks.Get(v.ctx, v.caller, v.webhookID())
	if err != nil {
		return err
	}
	v.fill(map[string]string{"version": webhook.Version()})
	return v.renderWebhookForm(webhook, &webhookForm{Action: v.webhookPath() + "/edit", Back: v.webhookPath()})
}

func (v *visit) renderWebhookForm(webhook *hook.Webhook, shown *webhookForm) error {
	catalog, err := v.Catalog.List(v.ctx, v.caller, hook.CatalogQuery{Limit: pickerSize})
	if err = cmp.Or(v.caller.Require(auth.Manage), err); err != nil {
		return err
	}
	if shown.Catalog = catalog.Items; !v.isPost() {
		v.fillWebhook(webhook)
		// What has no box to tick goes in the text field, so that saving never drops a pattern.
		v.form.Set("events", strings.Join(slices.DeleteFunc(slices.Clone(v.form.Values["types"]), func(pattern string) bool {
			return pattern == "*" || slices.ContainsFunc(catalog.Items, func(entry *hook.EventType) bool { return entry.Name == pattern })
		}), ", "))
	}
	for _, entry := range catalog.Items {
		shown.Versions = slices.AppendSeq(shown.Versions, maps.Keys(entry.Versions))
	}
	shown.Versions, shown.Starters, shown.Formats = slices.Compact(slices.Sorted(slices.Values(shown.Versions))), expr.Starters(), map[string]string{}
	for _, starter := range shown.Starters {
		if starter.Name == v.form.Get("preview") {
			v.form.Set("transform_body", starter.Body)
			if v.form.text("max_requests_per_second") == "" {
				v.form.Set("max_requests_per_second", v.decimal(starter.MaxRequestsPerSecond))
			}
		}
	}
	for _, name := range v.offeredProfiles(webhook.Profile) {
		shown.Formats[name] = v.describeProfile(name, webhook)
	}
	shown.DestinationKinds = v.destinationFields()
	kinds := append(slices.Collect(maps.Keys(shown.DestinationKinds)), "", webhook.Destination.Type)
	shown.DestinationType = v.choice("destination_type", slices.Compact(slices.Sorted(slices.Values(kinds))), nil)
	if err := v.note(shown.preview(v)); err != nil {
		return err
	}
	return v.render("webhook-form", shown)
}

// preview tries the filter or the transformation, whichever was asked for, on the latest events.
func (f *webhookForm) preview(v *visit) (err error) {
	if !v.form.Has("preview") {
		return nil
	}
	patterns, err := service.ParseTypes("events", v.chosenPatterns())
	if err != nil {
		return err
	}
	if v.form.Get("preview") == "filter" {
		f.Judged, err = v.Feed.Preview(v.ctx, v.caller, cmp.Or(v.form.text("filter"), "true"), v.chosenPatterns(), v.form.text("api_version"))
		return err
	}
	if !v.form.HasAny("transform_body") {
		return nil
	}
	const shownAtMost = 3
	trial := service.TransformTrial{Transform: v.transform(), Types: v.chosenPatterns(), APIVersion: v.form.text("api_version")}
	f.Transformed, err = v.Feed.PreviewTransform(v.ctx, v.caller, trial)
	if at := slices.IndexFunc(f.Catalog, func(entry *hook.EventType) bool { return entry.Sample() != nil && patterns.Match(entry.Name) }); err == nil && len(f.Transformed) == 0 && at >= 0 {
		trial.Types, trial.Example = nil, f.Catalog[at].Name
		f.Transformed, err = v.Feed.PreviewTransform(v.ctx, v.caller, trial)
	}
	f.Transformed = f.Transformed[:min(shownAtMost, len(f.Transformed))]
	return err
}

func (v *visit) checkOffered(current string) error {
	return hook.CheckOneOf("profile", cmp.Or(v.form.text("profile"), current), v.offeredProfiles(current)...)
}

func createWebhook(v *visit) error {
	if v.form.Has("preview") {
		return showNewWebhook(v)
	}
	var webhook *hook.Webhook
	change, err := v.webhookChange()
	if err = cmp.Or(err, v.checkOffered(v.DefaultProfile)); err == nil {
		webhook, err = v.Webhooks.Create(v.ctx, v.caller, service.NewWebhook{WebhookChange: change, Signing: rest.OrNull(hook.Signing(v.form.Get("signing")))})
	}
	if err != nil {
		return v.refuse(err, showNewWebhook)
	}
	return v.revealSecret(webhook.ID, webhook.Secrets[0])
}

func updateWebhook(v *visit) error {
	if v.form.Has("preview") {
		return showEditWebhook(v)
	}
	current, err := v.Webhooks.Get(v.ctx, v.caller, v.webhookID())
	if err != nil {
		return err
	}
	change, err := v.webhookChange()
	change.Description, change.Filter = new(v.form.edited("description", current.Description)), new(v.form.edited("filter", current.Filter))
	if err = cmp.Or(err, v.checkOffered(current.Profile)); err == nil {
		_, err = v.Webhooks.Update(v.ctx, v.caller, v.webhookID(), change, "")
	}
	if err != nil {
		return v.refuse(err, showEditWebhook)
	}
	return v.done(nil, v.webhookPath(), "saved")
}
