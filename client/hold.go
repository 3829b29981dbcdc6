package client

import (
	"context"
	"net/http"
	"time"
)

// Hold stops all sending in one org. If OrgID is 0, it stops sending in every org.
type Hold struct {
	OrgID  int64     `json:"org_id,omitzero"`
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
	By     Actor     `json:"by"`
	// Restore is set if sending is on hold because the database was restored from a backup.
	Restore *HoldRestore `json:"restore,omitzero"`
}

// HoldRestore describes the restore that has started a hold.
type HoldRestore struct {
	// BackupAt is the time after which changes may be lost.
	BackupAt time.Time `json:"backup_at"`
	// Advice says what to do before the hold is ended.
	Advice string `json:"advice"`
}

// HoldState lists the holds that apply to the client's org, or all holds if the client has no org.
type HoldState struct {
	Held  bool   `json:"held"`
	Holds []Hold `json:"holds"`
	// CancellingJobs has the ids of running cancels and erasures. If a hold ends first, what they have not reached may be sent.
	CancellingJobs []int64 `json:"cancelling_jobs,omitzero"`
}

// StartHold stops all sending in the client's org, or in every org if the client has no org. It needs an operator key.
func (c *Client) StartHold(ctx context.Context, reason string) (*HoldState, error) {
	body := struct {
		Reason string `json:"reason"`
	}{Reason: reason}
	return call[HoldState](ctx, c, http.MethodPut, "/hold", &body)
}

// HoldState returns the current holds. It needs an operator key.
func (c *Client) HoldState(ctx context.Context) (*HoldState, error) {
	return get[HoldState](ctx, c, "/hold")
}

// ReleaseHold ends the hold on the client's org, or the hold on all orgs if the client has no org. Other holds are not
// affected. It needs an operator key.
func (c *Client) ReleaseHold(ctx context.Context) error { return c.delete(ctx, "/hold") }
