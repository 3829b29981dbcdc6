package client

import (
	"context"
	"net/http"
	"time"
)

// Hold stops all sending in one org, or with an OrgID of 0 in every org.
type Hold struct {
	OrgID  int64     `json:"org_id,omitzero"`
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
	By     Actor     `json:"by"`
}

// HoldState is about the client's org, or with none about all.
type HoldState struct {
	Held  bool   `json:"held"`
	Holds []Hold `json:"holds"`
}

// StartHold stops all sending in the client's org, or with none in every org. Like the next two, it needs an operator key.
func (c *Client) StartHold(ctx context.Context, reason string) (*HoldState, error) {
	return call[HoldState](ctx, c, http.MethodPut, "/hold", &struct {
		Reason string `json:"reason"`
	}{reason})
}

// HoldState says what is on hold.
func (c *Client) HoldState(ctx context.Context) (*HoldState, error) {
	return get[HoldState](ctx, c, "/hold")
}

// ReleaseHold ends the hold that [Client.Hold] would begin. Any other stays.
func (c *Client) ReleaseHold(ctx context.Context) error { return c.delete(ctx, "/hold") }
