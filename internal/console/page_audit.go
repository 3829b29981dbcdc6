package console

import (
	"errors"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// auditPage lists the audit log of one org, or of all orgs.
type auditPage struct {
	Entries []*hook.AuditEntry
}

func (auditPage) templateName() string { return "audit" }

// DescribeRead returns the message id that describes a payload.read entry, or "" for any other entry.
func (auditPage) DescribeRead(entry *hook.AuditEntry) string {
	_, isTextSearch := entry.Changes["text_search"]
	switch {
	case entry.Action != "payload.read":
		return ""
	case isTextSearch:
		return "audit.read_search"
	case entry.Target.Type == "org":
		return "audit.read_list"
	default:
		return "audit.read_one"
	}
}

func showAudit(v *visit) error {
	entries, err := v.findAuditEntries()
	// The API calls this filter "action", but the form's input is named "change".
	if problem, ok := errors.AsType[*hook.Error](err); ok && problem.Field == "action" {
		err = v.fieldError("change", "problem.change")
	}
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
	deletedOrgID, err := v.readInt64("deleted_org")
	if err != nil {
		return hook.PartialPage[hook.AuditEntry]{}, err
	}

	return fillPage(v, pageSize, func(past hook.Position, limit int) (hook.PartialPage[hook.AuditEntry], error) {
		return v.Audit.List(v.ctx, v.caller, hook.AuditQuery{
			Action:       hook.Action(v.form.text("change")),
			Actor:        v.form.text("actor"),
			DeletedOrgID: deletedOrgID,
			TargetID:     v.form.text("target"),
			Period:       period,
			Before:       past,
			Limit:        limit,
		})
	})
}
