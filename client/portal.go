package client

import (
	"context"
	"net/http"
	"time"
)

// PortalLinkOptions are the options of [Client.CreatePortalLink].
type PortalLinkOptions struct {
	ReadOnly bool `json:"read_only,omitzero"`
	// User is the name that the audit log records for the link's user.
	User string `json:"user,omitzero"`
	// ExpiresIn is how many seconds the session lasts. The default is 12 hours.
	ExpiresIn int64 `json:"expires_in,omitzero"`
	// ManageKeys lets the link's user manage the org's API keys. Nil means true.
	ManageKeys *bool `json:"manage_keys,omitzero"`
}

// PortalLink is a single-use link that signs one person in to the console.
type PortalLink struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

// CreatePortalLink makes a link to the org's webhooks in the console.
func (c *Client) CreatePortalLink(ctx context.Context, options PortalLinkOptions) (*PortalLink, error) {
	return call[PortalLink](ctx, c, http.MethodPost, "/portal-links", &options)
}
