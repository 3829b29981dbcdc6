package cli

import (
	"context"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/client"
)

type orgCommand struct {
	remote `embed:""`

	Create orgCreate `cmd:"" help:"Create an org."`
	List   orgList   `cmd:"" help:"List the orgs."`
	Get    orgGet    `cmd:"" help:"Show an org."`
	Update orgUpdate `cmd:"" help:"Change an org."`
	Portal orgPortal `cmd:"" help:"Print a single-use link into the console for an org."`
	Delete orgDelete `cmd:"" help:"Erase an org and all its data."`
}

var orgLayout = layout[client.Org]{
	{"id", true, func(o *client.Org) string { return number(o.ID) }},
	{"external id", true, func(o *client.Org) string { return o.ExternalID }},
	{"name", true, func(o *client.Org) string { return o.Name }},
	{"admins", true, func(o *client.Org) string { return strings.Join(o.AdminEmails, ", ") }},
	{"locale", false, func(o *client.Org) string { return o.Locale }},
	{"requests a minute", false, func(o *client.Org) string {
		if o.APIRequestsPerMinute == nil {
			return ""
		}
		return number(*o.APIRequestsPerMinute)
	}},
	{"networks", false, func(o *client.Org) string { return strings.Join(o.AllowNetworks, ", ") }},
	{"metadata", false, func(o *client.Org) string { return notes(o.Metadata) }},
	{"created", true, func(o *client.Org) string { return when(o.CreatedAt) }},
	{"hold", true, func(o *client.Org) string { return onlyIf(o.Held, "held") }},
	{"etag", false, func(o *client.Org) string { return o.ETag }},
}

type orgCreate struct {
	Name              string            `arg:"" help:"The org's name."`
	ID                int64             `help:"Your own number for it."`
	ExternalID        string            `help:"Your own name for it."`
	AdminEmail        []string          `placeholder:"ADDRESS" help:"Who is mailed its alerts."`
	Locale            string            `help:"en or pt-BR."`
	RequestsPerMinute *int64            `help:"Its own API rate limit; 0 is none."`
	AllowNetworks     []string          `placeholder:"CIDR" help:"Private networks that its webhooks, and no other org's, may reach."`
	Metadata          map[string]string `mapsep:"none" placeholder:"NAME=VALUE" help:"A note of your own. Repeat it; together they replace any before."`
}

func (c *orgCreate) Run(ctx context.Context, api *client.Client, out *output) error {
	return orgLayout.one(out)(api.WithOrg("").CreateOrg(ctx, client.NewOrg{
		Name: c.Name, ID: c.ID, ExternalID: c.ExternalID, AdminEmails: c.AdminEmail, Locale: c.Locale, APIRequestsPerMinute: c.RequestsPerMinute,
		AllowNetworks: c.AllowNetworks, Metadata: c.Metadata,
	}))
}

type orgList struct{}

func (*orgList) Run(ctx context.Context, api *client.Client, out *output) error {
	return orgLayout.list(out, api.Orgs(ctx), 0)
}

type orgGet struct {
	Which string `arg:"" name:"org" help:"The org, as id:7, external:acme or acme."`
}

func (c *orgGet) Run(ctx context.Context, api *client.Client, out *output) error {
	return orgLayout.one(out)(api.Org(ctx, c.Which))
}

type orgUpdate struct {
	orgGet            `embed:""`
	Name              *string           `help:"The org's name."`
	ExternalID        *string           `help:"Your own name for it."`
	AdminEmail        *string           `placeholder:"ADDRESS,..." help:"Who is mailed its alerts; empty for nobody."`
	Locale            *string           `help:"en or pt-BR."`
	RequestsPerMinute *client.RateLimit `help:"Its own API rate limit; 0 is none, and =-1 the server's."`
	AllowNetworks     *string           `placeholder:"CIDR,..." help:"Private networks that its webhooks may reach; empty for none."`
	Metadata          map[string]string `mapsep:"none" placeholder:"NAME=VALUE" help:"A note of your own. Repeat it; together they replace any before."`
	IfMatch           string            `placeholder:"ETAG" help:"Change nothing unless the org still has this etag."`
}

func (c *orgUpdate) Run(ctx context.Context, api *client.Client, out *output) error {
	return orgLayout.one(out)(api.WithETag(c.IfMatch).UpdateOrg(ctx, c.Which, client.OrgChange{
		Name: c.Name, ExternalID: c.ExternalID, Locale: c.Locale, APIRequestsPerMinute: c.RequestsPerMinute,
		AdminEmails: givenList(c.AdminEmail), AllowNetworks: givenList(c.AllowNetworks), Metadata: c.Metadata,
	}))
}

// givenList tells a flag given empty, which clears a list, from one left out.
func givenList(flag *string) []string {
	if flag == nil {
		return nil
	}
	return append([]string{}, strings.Fields(strings.ReplaceAll(*flag, ",", " "))...)
}

type orgPortal struct {
	orgGet    `embed:""`
	ReadOnly  bool          `help:"Let its holder look and change nothing."`
	User      string        `help:"Who it is for, as the audit log will name them."`
	ExpiresIn time.Duration `default:"12h" help:"How long its session lasts."`
	NoKeys    bool          `help:"Keep its holder from the org's API keys."`
}

func (c *orgPortal) Run(ctx context.Context, api *client.Client, out *output) error {
	return layout[client.PortalLink]{
		{"url", false, func(l *client.PortalLink) string { return l.URL }},
		{"expires", false, func(l *client.PortalLink) string { return when(l.ExpiresAt) }},
	}.one(out)(api.WithOrg(c.Which).CreatePortalLink(ctx, client.PortalLinkOptions{
		ReadOnly: c.ReadOnly, User: c.User, ExpiresIn: max(1, int64(c.ExpiresIn.Seconds())), ManageKeys: new(!c.NoKeys),
	}))
}

type orgDelete struct {
	orgGet `embed:""`
	Yes    bool `required:"" help:"Confirm it, since it cannot be undone."`
}

func (c *orgDelete) Run(ctx context.Context, api *client.Client, out *output) error {
	return out.gone(c.Which, api.DeleteOrg(ctx, c.Which))
}
