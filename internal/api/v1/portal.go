package v1

import (
	"context"
	"net/http"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type portalLinkOptions struct {
	ReadOnly bool `json:"read_only,omitempty" doc:"Let its holder look and change nothing."`
}

type portalLink struct {
	URL       string    `json:"url" doc:"It works once."`
	ExpiresAt time.Time `json:"expires_at"`
}

func (a api) registerPortal(style *rest.Style) {
	rest.Handle(style, rest.Route{
		Pattern: "POST /portal-links", ID: "createPortalLink", Tag: "Console", Summary: "Make a single-use link into the console",
		Description: needsManage + " Its session ends when this key is revoked.", Status: http.StatusCreated, OptionalBody: true,
	}, func(ctx context.Context, caller *service.Caller, _ *none, body *portalLinkOptions) (*portalLink, error) {
		link, err := a.Sessions.CreatePortalLink(ctx, caller, body.ReadOnly)
		return (*portalLink)(link), err
	})
}
