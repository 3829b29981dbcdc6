package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// Login is a staff member's session, from single sign-on.
type Login struct {
	// Token works in place of an operator key, with the person's scopes.
	Token string `json:"token"`
	// ExpiresIn is how many seconds the session lasts.
	ExpiresIn int64 `json:"expires_in"`
}

// FinishLogin exchanges the code that a browser has brought from single sign-on for a session. The verifier is the
// secret whose hash was the login's challenge. The client needs no key.
func (c *Client) FinishLogin(ctx context.Context, code, verifier string) (*Login, error) {
	body := struct {
		Code     string `json:"code"`
		Verifier string `json:"verifier"`
	}{code, verifier}
	return call[Login](ctx, c, http.MethodPost, "/login", &body)
}

// EndLogin ends the session that has the given token. It also succeeds if the session has already ended.
// The client needs no key.
func (c *Client) EndLogin(ctx context.Context, token string) error {
	body, err := json.Marshal(map[string]string{"token": token})
	if err != nil {
		return fmt.Errorf("encode the request: %w", err)
	}
	_, err = c.sendWithRetries(ctx, http.MethodPost, "/logout", body)
	return err
}
