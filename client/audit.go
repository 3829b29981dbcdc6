package client

import (
	"context"
	"encoding/json"
	"iter"
	"time"
)

// Actor is who did something.
type Actor struct {
	// Type is "operator_key", "key", "portal" or "command_line".
	Type string `json:"type"`
	ID   string `json:"id"`
	Name string `json:"name"`
}

// AuditTarget is what a change was made to.
type AuditTarget struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

// AuditChange is a field's value before and after. Null stands for empty, and "***" for a secret.
type AuditChange struct {
	From json.RawMessage `json:"from"`
	To   json.RawMessage `json:"to"`
}

// AuditEntry records one change.
type AuditEntry struct {
	ID    int64     `json:"id"`
	At    time.Time `json:"at"`
	OrgID int64     `json:"org_id,omitzero"` // 0 for a change to the installation
	Actor Actor     `json:"actor"`
	// Action is such as "webhook.update".
	Action  string                 `json:"action"`
	Target  AuditTarget            `json:"target"`
	Changes map[string]AuditChange `json:"changes"`
	IP      string                 `json:"ip,omitzero"`
}

// AuditFilter narrows the audit log. Its zero value selects all.
type AuditFilter struct {
	Action, TargetID string
	Since, Until     time.Time
}

// Audit lists who changed what, newest first: in all orgs for an operator key with no org.
func (c *Client) Audit(ctx context.Context, filter AuditFilter) iter.Seq2[*AuditEntry, error] {
	return list[AuditEntry](ctx, c, "/audit", parameters{"action": filter.Action, "target_id": filter.TargetID}.within(filter.Since, filter.Until))
}
