package console

import (
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// orgsPage lists the orgs, and has the form that creates one.
type orgsPage struct {
	Orgs []*hook.Org
}

func (orgsPage) templateName() string { return "orgs" }

func showOrgs(v *visit) error {
	orgs, err := v.Orgs.List(v.ctx, v.caller, hook.OrgQuery{
		Search:   v.form.text("search"),
		CursorID: parseID(v.cursor()),
		Limit:    pageSize,
	})
	if err != nil {
		return err
	}

	setPager(v, orgs, func(org *hook.Org) int64 { return org.ID })
	return v.render(orgsPage{Orgs: orgs.Items})
}

func createOrg(v *visit) error {
	change, err := v.readOrgNames()
	if err != nil {
		return v.showFormAgain(showOrgs, err)
	}
	org, err := v.Orgs.Create(v.ctx, v.caller, nil, change)
	if err != nil {
		return v.showFormAgain(showOrgs, err)
	}
	return v.redirectDone(v.orgPath(org.ID)+"/webhooks", "org_created")
}

// readOrgNames reads an org's name and external id.
func (v *visit) readOrgNames() (service.OrgChange, error) {
	// The service checks the name too, but its error would name the API's field and not this input.
	name := v.form.text("org_name")
	if err := hook.CheckName("org_name", name); err != nil {
		return service.OrgChange{}, err
	}
	return service.OrgChange{Name: &name, ExternalID: new(v.form.text("external_id"))}, nil
}
