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
	Portal orgPortal `cmd:"" help:"Print a single-use link to an org's console."`
	Export orgExport `cmd:"" help:"Write all of an org's data as JSON Lines, without secrets."`
	Delete orgDelete `cmd:"" help:"Erase an org and all its data."`
}

var orgLayout = layout[client.Org]{
	column("id", func(o *client.Org) string { return formatInt(o.ID) }),
	column("external id", func(o *client.Org) string { return o.ExternalID }),
	column("name", func(o *client.Org) string { return o.Name }),
	column("admins", func(o *client.Org) string { return strings.Join(o.AdminEmails, ", ") }),
	detail("environment", func(o *client.Org) string { return o.Environment }),
	detail("locale", func(o *client.Org) string { return o.Locale }),
	detail("requests a minute", formatRateLimit),
	detail("webhook requests a second", formatWebhookRate),
	detail("networks", func(o *client.Org) string { return strings.Join(o.AllowNetworks, ", ") }),
	detail("retention", func(o *client.Org) string { return o.Retention }),
	detail("max webhooks", func(o *client.Org) string { return formatLimit(o.Limits.MaxWebhooks) }),
	detail("events a month", func(o *client.Org) string { return formatLimit(o.Limits.EventsPerMonth) }),
	detail("features", func(o *client.Org) string { return formatFeatures(o.Limits.Features) }),
	detail("feature flags", func(o *client.Org) string { return strings.Join(o.FeatureFlags, ", ") }),
	detail("metadata", func(o *client.Org) string { return formatMetadata(o.Metadata) }),
	column("created", func(o *client.Org) string { return formatTime(o.CreatedAt) }),
	column("hold", func(o *client.Org) string { return formatHeld(o.Held) }),
	detail("etag", func(o *client.Org) string { return o.ETag }),
}

func formatRateLimit(org *client.Org) string {
	if org.APIRequestsPerMinute == nil {
		return ""
	}
	return formatInt(*org.APIRequestsPerMinute)
}

func formatWebhookRate(org *client.Org) string {
	return formatNonZero(float64(org.WebhookRequestsPerSecond))
}

type orgCreate struct {
	Name              string            `arg:"" help:"The org's name."`
	ID                int64             `help:"A numeric id of your choice for the org."`
	ExternalID        string            `help:"The org's id in your own system."`
	AdminEmail        []string          `placeholder:"ADDRESS" help:"An email address that gets the org's alerts."`
	Locale            string            `help:"The org's language: en or pt-BR."`
	RequestsPerMinute *int64            `help:"The org's own API rate limit; 0 means no limit."`
	AllowNetworks     []string          `placeholder:"CIDR" help:"Private networks that this org's webhooks may reach. Other orgs are not affected."`
	Metadata          map[string]string `mapsep:"none" placeholder:"NAME=VALUE" help:"A metadata entry. Repeat the flag for more entries."`
	Retention         string            `placeholder:"DURATION" help:"How long the org's events are kept, such as 90d, in place of the server's retention."`

	WebhookRequestsPerSecond int64 `help:"The default limit on requests per second for each of the org's webhooks; 0 means no limit."`

	planFlags `embed:""`
}

func (c *orgCreate) Run(ctx context.Context, api *client.Client, out *output) error {
	// ARAUTO_ORG may already name the org that is about to be created, so it is not sent.
	org, err := api.WithOrg("").CreateOrg(ctx, client.NewOrg{
		Name:                     c.Name,
		ID:                       c.ID,
		ExternalID:               c.ExternalID,
		AdminEmails:              c.AdminEmail,
		Locale:                   c.Locale,
		APIRequestsPerMinute:     c.RequestsPerMinute,
		WebhookRequestsPerSecond: c.WebhookRequestsPerSecond,
		AllowNetworks:            c.AllowNetworks,
		Metadata:                 c.Metadata,
		Retention:                c.Retention,
		FeatureFlags:             splitList(c.FeatureFlags),
		Limits:                   c.limits(),
	})
	if err != nil {
		return err
	}
	return orgLayout.show(out, org)
}

type orgList struct{}

func (*orgList) Run(ctx context.Context, api *client.Client, out *output) error {
	return orgLayout.list(out, api.Orgs(ctx), noLimit)
}

type orgArg struct {
	OrgName string `arg:"" name:"org" help:"The org, as id:7, external:acme or acme."`
}

type orgGet orgArg

func (c *orgGet) Run(ctx context.Context, api *client.Client, out *output) error {
	org, err := api.Org(ctx, c.OrgName)
	if err != nil {
		return err
	}
	return orgLayout.show(out, org)
}

type orgUpdate struct {
	orgArg `embed:""`

	Name              *string           `help:"The org's name."`
	ExternalID        *string           `help:"The org's id in your own system."`
	AdminEmail        *string           `placeholder:"ADDRESS,..." help:"The email addresses that get the org's alerts; empty for none."`
	Locale            *string           `help:"The org's language: en or pt-BR."`
	RequestsPerMinute *client.RateLimit `help:"The org's API rate limit; 0 means no limit. To use the server's limit, write --requests-per-minute=-1."`
	AllowNetworks     *string           `placeholder:"CIDR,..." help:"Private networks that the org's webhooks may reach; empty for none."`
	Metadata          map[string]string `mapsep:"none" placeholder:"NAME=VALUE" help:"A metadata entry. Repeat the flag for more entries. They replace all existing metadata."`
	Retention         *string           `placeholder:"DURATION" help:"How long the org's events are kept, such as 90d; empty for the server's retention. It applies to stored events too."`
	IfMatch           string            `placeholder:"ETAG" help:"Update the org only if it still has this etag."`

	WebhookRequestsPerSecond *int64 `help:"The default limit on requests per second for each of the org's webhooks; 0 means no limit."`

	planFlags `embed:""`
}

func (c *orgUpdate) Run(ctx context.Context, api *client.Client, out *output) error {
	org, err := api.WithETag(c.IfMatch).UpdateOrg(ctx, c.OrgName, client.OrgChange{
		Name:                     c.Name,
		ExternalID:               c.ExternalID,
		AdminEmails:              splitList(c.AdminEmail),
		Locale:                   c.Locale,
		APIRequestsPerMinute:     c.RequestsPerMinute,
		WebhookRequestsPerSecond: c.WebhookRequestsPerSecond,
		AllowNetworks:            splitList(c.AllowNetworks),
		Metadata:                 c.Metadata,
		Retention:                c.Retention,
		FeatureFlags:             splitList(c.FeatureFlags),
		Limits:                   c.limitsChange(),
	})
	if err != nil {
		return err
	}
	return orgLayout.show(out, org)
}

type orgPortal struct {
	orgArg `embed:""`

	ReadOnly  bool          `help:"Let the link's user see everything but change nothing."`
	User      string        `help:"The name that the audit log records for the link's user."`
	ExpiresIn time.Duration `default:"12h" help:"How long the session lasts."`
	NoKeys    bool          `help:"Do not let the link's user manage the org's API keys."`

	Permissions *string `placeholder:"NAME,..." help:"Let the link's user do only these things: read (required), manage_webhooks, transform, read_secrets, rotate_secrets, retry, send_examples, cancel, erase, read_audit."`

	SwitchEnvironments bool     `help:"Let the link's user switch to the org in the other environment that has the same external id."`
	FeatureFlags       []string `placeholder:"FLAG" help:"Also show the link's user the event types that have one of these flags."`
}

var portalLinkLayout = layout[client.PortalLink]{
	detail("url", func(l *client.PortalLink) string { return l.URL }),
	detail("expires", func(l *client.PortalLink) string { return formatTime(l.ExpiresAt) }),
	detail("switches environments", formatSwitching),
}

func formatSwitching(link *client.PortalLink) string {
	if link.SwitchEnvironments {
		return "yes"
	}
	return ""
}

// featureFlags returns nil if --feature-flags was left out, so that the request does not have the field.
func (c *orgPortal) featureFlags() *[]string {
	if len(c.FeatureFlags) == 0 {
		return nil
	}
	return &c.FeatureFlags
}

// permissions returns nil if --permissions was left out. It sends an empty name, which the server rejects,
// so that an unset variable in a script does not make a link with every right.
func (c *orgPortal) permissions() *[]string {
	if c.Permissions == nil {
		return nil
	}
	return new(strings.Split(*c.Permissions, ","))
}

func (c *orgPortal) Run(ctx context.Context, api *client.Client, out *output) error {
	link, err := api.WithOrg(c.OrgName).CreatePortalLink(ctx, client.PortalLinkOptions{
		ReadOnly:    c.ReadOnly,
		User:        c.User,
		ExpiresIn:   max(1, int64(c.ExpiresIn.Seconds())), // 0 would mean the server's default.
		ManageKeys:  new(!c.NoKeys && c.Permissions == nil),
		Permissions: c.permissions(),

		SwitchEnvironments: c.SwitchEnvironments,
		FeatureFlags:       c.featureFlags(),
	})
	if err != nil {
		return err
	}
	return portalLinkLayout.show(out, link)
}

type orgDelete struct {
	orgArg `embed:""`

	Yes bool `required:"" help:"Confirm the deletion, which cannot be undone."`
}

func (c *orgDelete) Run(ctx context.Context, api *client.Client, out *output) error {
	if err := api.DeleteOrg(ctx, c.OrgName); err != nil {
		return err
	}
	return out.showDeleted("Deleted the org", c.OrgName)
}
