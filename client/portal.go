package client

import (
	"context"
	"net/http"
	"time"
)

// PortalLinkOptions are for [Client.CreatePortalLink].
type PortalLinkOptions struct {
	ReadOnly bool `json:"read_only,omitzero"`
	// User is who the audit log will name.
	User string `json:"user,omitzero"`
	// ExpiresIn is how many seconds the session lasts: 12 hours' worth if zero.
	ExpiresIn int64 `json:"expires_in,omitzero"`
	// ManageKeys is true if nil.
	ManageKeys *bool `json:"manage_keys,omitzero"`
}

// PortalLink lets one person into the console, once.
type PortalLink struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

// CreatePortalLink makes a link to the org's webhooks in the console.
func (c *Client) CreatePortalLink(ctx context.Context, options PortalLinkOptions) (*PortalLink, error) {
	return call[PortalLink](ctx, c, http.MethodPost, "/portal-links", &options)
}
