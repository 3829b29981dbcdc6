package console

import (
	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// auditPage lists the audit log of one org, or of all orgs.
type auditPage struct {
	Entries []*hook.AuditEntry
}

func (auditPage) templateName() string { return "audit" }

func showAudit(v *visit) error {
	// The service checks the right too, but is not called if the filter is invalid.
	if err := v.caller.Require(auth.Manage); err != nil {
		return err
	}
	entries, err := v.findAuditEntries()
	if err := v.attachToForm(err); err != nil {
		return err
	}

	setPagerByPosition(v, entries)
	return v.render(auditPage{Entries: entries.Items})
}

func (v *visit) findAuditEntries() (hook.PartialPage[hook.AuditEntry], error) {
	period, err := v.readPeriod()
	if err != nil {
		return hook.PartialPage[hook.AuditEntry]{}, err
	}
	return fillPage(v, pageSize, func(past hook.Position, limit int) (hook.PartialPage[hook.AuditEntry], error) {
		return v.Audit.List(v.ctx, v.caller, hook.AuditQuery{
			Action:   hook.Action(v.form.text("change")),
			TargetID: v.form.text("target"),
			Period:   period,
			Before:   past,
			Limit:    limit,
		})
	})
}
