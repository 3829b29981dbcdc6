package svix

import (
	"cmp"
	"context"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type appPortalAccessIn struct {
	Application  *applicationIn `json:"application,omitempty"`
	Expiry       *int64         `json:"expiry,omitempty" doc:"Seconds; 7 days if absent."`
	ReadOnly     *bool          `json:"readOnly,omitempty"`
	SessionID    *string        `json:"sessionId,omitempty" doc:"The audit log shows it as the user's name."`
	Capabilities []string       `json:"capabilities,omitempty" doc:"ViewBase alone, or all of them."`
	FeatureFlags []string       `json:"featureFlags,omitempty" doc:"Not supported."`
}

func (in *appPortalAccessIn) options() (service.PortalOptions, error) {
	const week = 7 * 24 * 60 * 60
	asked := slices.Compact(slices.Sorted(slices.Values(in.Capabilities)))
	all := []string{"CreateAttempts", "ManageEndpoint", "ManageEndpointSecret", "ManageTransformations", "ViewBase", "ViewEndpointSecret"}
	viewsOnly := slices.Equal(asked, []string{"ViewBase"})
	if len(asked) > 0 && !viewsOnly && !slices.Equal(asked, all) {
		return service.PortalOptions{}, hook.Invalid("capabilities", "is supported only as ViewBase alone, or as all of them")
	}
	// Svix's portal has no API keys, so a link that takes its place gives none.
	return service.PortalOptions{
		ReadOnly: viewsOnly || *cmp.Or(in.ReadOnly, new(false)), User: *cmp.Or(in.SessionID, new("")),
		SessionSeconds: cmp.Or(in.Expiry, new(int64(week))), ManageKeys: new(false), WithToken: true,
	}, unsupported("featureFlags", len(in.FeatureFlags) > 0)
}

type appPortalAccessOut struct {
	URL   string `json:"url" doc:"A link into the console. It works once, within an hour."`
	Token string `json:"token" doc:"A key to this application's endpoints and log."`
}

type tokenExpireIn struct {
	Expiry     *int64   `json:"expiry,omitempty"`
	SessionIDs []string `json:"sessionIds,omitempty"`
}

func (a api) portalAccess(ctx context.Context, caller *service.Caller, path *AppPath, body *appPortalAccessIn) (*appPortalAccessOut, error) {
	options, err := body.options()
	if err == nil {
		err = a.enterOrCreate(ctx, caller, path.App, body.Application)
	}
	if err != nil {
		return nil, err
	}
	return viewed(func(link *service.PortalLink) appPortalAccessOut { return appPortalAccessOut{link.URL, link.Token} })(a.Sessions.CreatePortalLink(ctx, caller, options))
}

func (a api) registerAuth() {
	const tag = "Authentication"
	rest.Handle(a.style, rest.Route{Pattern: "POST /auth/app-portal-access/{app_id}", ID: "appPortalAccess", Tag: tag, OptionalBody: true}, a.portalAccess)
	rest.Handle(a.style, rest.Route{Pattern: "POST /auth/dashboard-access/{app_id}", ID: "dashboardAccess", Tag: tag, OptionalBody: true}, a.portalAccess)
	inApp(a, rest.Route{Pattern: "POST /auth/app/{app_id}/expire-all", ID: "expireAll", Tag: tag, OptionalBody: true},
		func(ctx context.Context, caller *service.Caller, _ *AppPath, body *tokenExpireIn) (*none, error) {
			return nil, a.Sessions.Expire(ctx, caller, body.SessionIDs, *cmp.Or(body.Expiry, new(int64)))
		})
	rest.Handle(a.style, rest.Route{Pattern: "POST /auth/logout", ID: "logout", Tag: tag, NotIdempotent: true, Description: "It ends a portal's token. An API key is ended by revoking it."},
		func(ctx context.Context, caller *service.Caller, _, _ *none) (*none, error) {
			return nil, a.Sessions.EndToken(ctx, caller)
		})
}
