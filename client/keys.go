package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"time"
)

// Key is one of an org's API keys.
type Key struct {
	ID string `json:"id"`
	// Key is the key's secret text. Only [Client.CreateKey] returns it.
	Key       string    `json:"key,omitzero"`
	OrgID     int64     `json:"org_id"`
	Name      string    `json:"name"`
	Role      string    `json:"role"`
	Scopes    []string  `json:"scopes"`
	Hint      string    `json:"hint"`
	CreatedAt time.Time `json:"created_at"`
	// CreatedBy is zero if the key's creator was not recorded.
	CreatedBy Actor `json:"created_by,omitzero"`
	// Warning is set on a key that can do nothing.
	Warning string `json:"warning,omitzero"`
	// ExpiresAt is zero for a key that never expires.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// LastUsedAt may be a minute behind. It is zero if no use has been recorded.
	LastUsedAt time.Time `json:"last_used_at,omitzero"`
}

// NewKey is a key to create.
type NewKey struct {
	Name string `json:"name"`
	// Role is "admin" or "member".
	Role string `json:"role"`
	// Scopes are any of "webhooks:manage", "webhooks:read", "events:read" and "events:publish".
	Scopes []string `json:"scopes"`
	// ExpiresAt is zero for a key that never expires.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// CreateKey creates a key.
func (c *Client) CreateKey(ctx context.Context, key NewKey) (*Key, error) {
	return call[Key](ctx, c, http.MethodPost, "/keys", &key)
}

// Key returns the key with the given id.
func (c *Client) Key(ctx context.Context, id string) (*Key, error) {
	return get[Key](ctx, c, "/keys/"+url.PathEscape(id))
}

// Keys lists the org's keys, oldest first.
func (c *Client) Keys(ctx context.Context) iter.Seq2[*Key, error] {
	return list[Key](ctx, c, "/keys", nil)
}

// RevokeKey revokes a key, so that it no longer works.
func (c *Client) RevokeKey(ctx context.Context, id string) error {
	return c.delete(ctx, "/keys/"+url.PathEscape(id))
}
