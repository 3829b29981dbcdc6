package console

import (
	"cmp"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

func showAlerts(v *visit) error {
	found, listErr := v.Alerts.List(v.ctx, v.caller, number(v.cursor()), pageSize)
	urls, err := v.webhookURLs()
	if err = cmp.Or(listErr, err); err != nil {
		return err
	}
	org := v.caller.Org
	v.fill(map[string]string{"admin_emails": strings.Join(org.AdminEmails, "\n"), "locale": string(org.Locale), "version": org.Version()})
	turnPage(v, found, func(a *hook.Alert) int64 { return a.ID })
	return v.render("alerts", struct {
		Alerts []*hook.Alert
		URLs   map[string]string
	}{found.Items, urls})
}

func saveRecipients(v *visit) error {
	if err := v.Orgs.SetRecipients(v.ctx, v.caller, v.form.words("admin_emails"), hook.Locale(v.form.Get("locale"))); err != nil {
		return v.refuse(err, showAlerts)
	}
	return v.done(nil, v.base()+"/alerts", "saved")
}
