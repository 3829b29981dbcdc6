package v1

import (
	"cmp"
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type actor struct {
	Type hook.ActorType `json:"type" doc:"operator_key, key, portal or command_line."`
	ID   string         `json:"id" doc:"The key's; for the portal, that of the key that made the link."`
	Name string         `json:"name" doc:"The key's name, the portal link's user, or the system's user. An org is shown only the type of an operator_key or a command_line."`
}

type target struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

type fieldChange struct {
	From rest.JSON `json:"from"`
	To   rest.JSON `json:"to"`
}

type auditEntry struct {
	ID      int64                  `json:"id"`
	At      time.Time              `json:"at"`
	OrgID   *int64                 `json:"org_id" doc:"Null for a change to the installation."`
	Actor   actor                  `json:"actor"`
	Action  hook.Action            `json:"action" example:"webhook.update"`
	Target  target                 `json:"target"`
	Changes map[string]fieldChange `json:"changes" doc:"By field, or by the action's option. Null stands for empty, and *** for a secret."`
	IP      *string                `json:"ip" doc:"Null on the command line. An org is not shown the operator's."`
}

var auditLog = listing[hook.AuditEntry, auditEntry]{
	List:     "audit",
	position: func(e *hook.AuditEntry) string { return rest.PlaceText(hook.Position{At: e.At, ID: e.ID}) },
	view: func(e *hook.AuditEntry) auditEntry {
		shown := auditEntry{
			ID: e.ID, At: e.At, OrgID: rest.OrNull(e.OrgID), Actor: actor(e.Actor), Action: e.Action, Target: target(e.Target),
			Changes: map[string]fieldChange{}, IP: rest.OrNull(e.IP),
		}
		for field, change := range e.Changes {
			shown.Changes[field] = fieldChange{From: rest.JSON(change.From), To: rest.JSON(change.To)}
		}
		return shown
	},
}

type auditParams struct {
	rest.Paging
	Action   hook.Action `query:"action"`
	TargetID string      `query:"target_id"`
	Since    string      `query:"since" doc:"RFC 3339. Entries of this time or later."`
	Until    string      `query:"until" doc:"RFC 3339. Entries before this time."`
}

func (a api) registerAudit(style *rest.Style) {
	rest.Handle(style, rest.Route{
		Pattern: "GET /audit", ID: "listAudit", Tag: "Incidents", Summary: "List who changed what, newest first",
		Description: needsManage + spansOrgs + mayEndEarly,
	}, func(ctx context.Context, caller *service.Caller, params *auditParams, _ *none) (*pageOf[auditEntry], error) {
		before, cursorErr := auditLog.Place(params.Cursor)
		period, err := rest.ParsePeriod(params.Since, params.Until)
		if err = cmp.Or(cursorErr, err); err != nil {
			return nil, err
		}
		return auditLog.stretch(a.Audit.List(ctx, caller, hook.AuditQuery{Action: params.Action, TargetID: params.TargetID, Period: period, Before: before, Limit: params.Limit}))
	})
}
