package console

import (
	"github.com/arauto-webhooks/arauto/internal/api/rest"
	v1 "github.com/arauto-webhooks/arauto/internal/api/v1"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// exportPage explains the export of an org, and links to its download.
type exportPage struct{}

func (exportPage) templateName() string { return "export" }

func showExport(v *visit) error {
	return v.render(exportPage{})
}

func downloadExport(v *visit) error {
	export, err := v.Orgs.Export(v.ctx, v.caller, hook.OrgNameOf(v.caller.Org.ID))
	if err != nil {
		return err
	}
	rest.AbortOnError(v.ctx, v.Log, v1.SendExport(v.ctx, v.w, export))
	return nil
}
