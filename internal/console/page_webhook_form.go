package console

import (
	"maps"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// webhookFormPage creates or edits a webhook.
type webhookFormPage struct {
	IsNew bool
	// Action is where the form posts to, and BackPath is where the visitor goes without saving.
	Action      string
	BackPath    string
	PracticeURL string

	// Types are the event types that have a checkbox, and APIVersions names all their versions.
	Types       []*hook.EventType
	APIVersions []string
	Starters    []expr.Starter
	Profiles    []profileChoice

	// DestinationType chooses between a URL and each of the Destinations.
	DestinationType field
	Destinations    []destinationFieldset

	Preview webhookPreview
}

func (webhookFormPage) templateName() string { return "webhook-form" }

// profileChoice is a profile that the form offers.
type profileChoice struct {
	Name        string
	Description string
}

func showNewWebhook(v *visit) error {
	defaults := &hook.Webhook{
		Patterns:    hook.Patterns{allEvents},
		Payload:     hook.Full,
		Profile:     v.DefaultProfile,
		MaxInFlight: hook.DefaultMaxInFlight,
	}
	return v.renderWebhookForm(defaults, webhookFormPage{
		IsNew:       true,
		Action:      v.base() + "/new-webhook",
		BackPath:    v.base() + "/webhooks",
		PracticeURL: v.PracticeURL,
	})
}

func showEditWebhook(v *visit) error {
	webhook, err := v.Webhooks.Get(v.ctx, v.caller, v.webhookID())
	if err != nil {
		return err
	}
	if !v.isPost() {
		v.form.Set("version", webhook.Version())
	}
	return v.renderWebhookForm(webhook, webhookFormPage{
		Action:   v.webhookPath() + "/edit",
		BackPath: v.webhookPath(),
	})
}

// renderWebhookForm adds what both kinds of form have to the page, and renders it.
func (v *visit) renderWebhookForm(webhook *hook.Webhook, page webhookFormPage) error {
	if err := v.caller.Require(auth.Manage); err != nil {
		return err
	}
	types, err := v.offeredTypes()
	if err != nil {
		return err
	}
	starters := expr.Starters()

	if !v.isPost() {
		v.fillWebhookForm(webhook, types)
	}
	v.applyChosenStarter(starters)

	page.Types = types
	page.APIVersions = versionNames(types)
	page.Starters = starters
	page.Profiles = v.profileChoices(webhook)
	page.DestinationType = v.destinationTypeField(webhook)
	page.Destinations = v.destinationFieldsets()

	page.Preview, err = v.previewWebhook(types)
	if err := v.attachToForm(err); err != nil {
		return err
	}
	return v.render(page)
}

// applyChosenStarter puts a starter's expression into the form, if the visitor pressed that starter's button.
func (v *visit) applyChosenStarter(starters []expr.Starter) {
	for _, starter := range starters {
		if starter.Name != v.form.Get("preview") {
			continue
		}
		v.form.Set("transform_body", starter.Body)
		if !v.form.HasAny("max_requests_per_second") {
			v.form.Set("max_requests_per_second", v.formatDecimal(starter.MaxRequestsPerSecond))
		}
	}
}

// versionNames returns the sorted names of the event types' versions, each name once.
func versionNames(types []*hook.EventType) []string {
	var names []string
	for _, entry := range types {
		names = slices.AppendSeq(names, maps.Keys(entry.Versions))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (v *visit) profileChoices(webhook *hook.Webhook) []profileChoice {
	names := v.offeredProfiles(webhook.Profile)
	slices.Sort(names)

	var choices []profileChoice
	for _, name := range names {
		choices = append(choices, profileChoice{Name: name, Description: v.describeProfile(name, webhook)})
	}
	return choices
}
