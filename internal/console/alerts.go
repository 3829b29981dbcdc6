package console

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

func showAlerts(v *visit) error {
	found, err := v.Alerts.List(v.ctx, v.caller, number(v.form.Get("after")), pageSize)
	if err != nil {
		return err
	}
	if v.request.Method != http.MethodPost {
		v.form.Set("admin_emails", strings.Join(v.caller.Org.AdminEmails, "\n"))
		v.form.Set("locale", string(v.caller.Org.Locale))
	}
	return v.render("alerts", struct {
		Alerts []*hook.Alert
		Next   string
	}{found.Items, next(v, found, func(a *hook.Alert) string { return fmt.Sprint(a.ID) })})
}

func saveRecipients(v *visit) error {
	if err := v.Orgs.SetRecipients(v.ctx, v.caller, v.form.words("admin_emails"), hook.Locale(v.form.Get("locale"))); err != nil {
		return v.refuse(err, showAlerts)
	}
	return v.done(nil, v.base()+"/alerts", "saved")
}
