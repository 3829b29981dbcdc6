package console

import (
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// alertsPage lists an org's alerts, and has the form that says who gets them by mail.
type alertsPage struct {
	Alerts      []*hook.Alert
	WebhookURLs urlsByWebhookID
	SendsMail   bool
}

func (alertsPage) templateName() string { return "alerts" }

func showAlerts(v *visit) error {
	alerts, err := v.Alerts.List(v.ctx, v.caller, parseID(v.cursor()), pageSize)
	if err != nil {
		return err
	}
	urls, err := v.webhookURLs()
	if err != nil {
		return err
	}

	org := v.caller.Org
	v.fillForm(org.Version(), func() {
		v.form.Set("admin_emails", strings.Join(org.AdminEmails, "\n"))
		v.form.Set("locale", string(org.Locale))
	})
	setPager(v, alerts, func(alert *hook.Alert) int64 { return alert.ID })
	return v.render(alertsPage{Alerts: alerts.Items, WebhookURLs: urls, SendsMail: v.SendsMail})
}

func saveRecipients(v *visit) error {
	emails := v.form.words("admin_emails")
	mailLocale := hook.Locale(v.form.Get("locale"))
	if err := v.Orgs.SetRecipients(v.ctx, v.caller, emails, mailLocale); err != nil {
		return v.showFormAgain(showAlerts, err)
	}
	if !v.SendsMail && len(emails) > 0 {
		return v.redirectDone(v.base()+"/alerts", "saved_without_mail")
	}
	return v.redirectDone(v.base()+"/alerts", "saved")
}
