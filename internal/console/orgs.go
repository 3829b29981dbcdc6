package console

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

func showOrgs(v *visit) error {
	found, err := v.Orgs.List(v.ctx, v.caller, hook.OrgQuery{Search: v.form.text("search"), PastID: number(v.cursor()), Limit: pageSize})
	if err != nil {
		return err
	}
	turnPage(v, found, func(o *hook.Org) int64 { return o.ID })
	return v.render("orgs", found.Items)
}

func (v *visit) orgChange() (service.OrgChange, error) {
	name := v.form.text("org_name")
	return service.OrgChange{Name: &name, ExternalID: new(v.form.text("external_id"))}, hook.CheckName("org_name", name)
}

func createOrg(v *visit) error {
	var org *hook.Org
	change, err := v.orgChange()
	if err == nil {
		org, err = v.Orgs.Create(v.ctx, v.caller, nil, change)
	}
	if err != nil {
		return v.refuse(err, showOrgs)
	}
	return v.done(nil, fmt.Sprint(v.root, "/orgs/", org.ID, "/webhooks"), "org_created")
}

func showOrgSettings(v *visit) error {
	if err := v.caller.Require(auth.Operate); err != nil {
		return err
	}
	if org := v.caller.Org; !v.form.Has("org_name") { // unless that is the form that has just been posted
		maps.Copy(v.form.Values, url.Values{"org_name": {org.Name}, "external_id": {org.ExternalID}, "allow_networks": {strings.Join(org.AllowNetworks, "\n")}, "version": {org.Version()}})
		if org.RequestsPerMinute != nil {
			v.form.Set("requests_per_minute", fmt.Sprint(*org.RequestsPerMinute))
		}
	}
	return v.render("settings", none{})
}

func saveOrg(v *visit) error {
	change, err := v.orgChange()
	change.AllowNetworks, change.RequestsPerMinute = new(v.form.words("allow_networks")), new(*int64)
	rate, rateErr := v.whole("requests_per_minute")
	if v.form.HasAny("requests_per_minute") {
		*change.RequestsPerMinute = new(int64(rate))
	}
	if err = cmp.Or(err, rateErr, v.queryNetworks(*change.AllowNetworks)); err == nil {
		_, err = v.Orgs.Update(v.ctx, v.caller, hook.OrgNameOf(v.caller.Org.ID), change)
	}
	if err != nil {
		return v.refuse(err, showOrgSettings)
	}
	return v.done(nil, v.base()+"/settings", "saved")
}

// queryNetworks asks once about those that take in more than they seem to. Ticking the box sends the same list back as meant.
func (v *visit) queryNetworks(texts []string) error {
	networks, err := hook.ParseNetworks("allow_networks", texts)
	var doubtful []string
	for _, network := range networks {
		if isNew := !slices.Contains(v.caller.Org.AllowNetworks, network.String()); isNew && (network != network.Masked() || network.Bits() < 7) {
			doubtful = append(doubtful, network.Masked().String())
		}
	}
	list := strings.Join(doubtful, ", ")
	if v.form.Set("doubtful", list); list != "" && v.form.Get("meant") != list {
		return v.malformed("allow_networks", "wide_network", list)
	}
	return err
}

func deleteOrg(v *visit) error {
	org := v.caller.Org
	if v.form.text("typed_name") != strings.TrimSpace(org.Name) {
		return v.refuse(v.malformed("typed_name", "other_name"), showOrgSettings)
	}
	// An answer that was kept for a second click would outlive the erasure.
	return v.done(v.Orgs.Delete(v.ctx, v.caller.WithoutIdempotency(), hook.OrgNameOf(org.ID)), v.root+"/orgs", "deleted")
}

func createPortalLink(v *visit) error {
	if err := v.caller.Require(auth.Operate); err != nil {
		return err
	}
	link, err := v.Sessions.CreatePortalLink(v.ctx, v.caller, service.PortalOptions{ReadOnly: v.form.Has("read_only"), User: v.form.text("user")})
	if err != nil {
		return err
	}
	return v.conclude(v.base()+"/settings", outcome{Secret: link.URL, At: link.ExpiresAt})
}
