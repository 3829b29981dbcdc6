package v1

import (
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

func (a api) registerHold(style *rest.Style) {
	const tag = "Incidents"
	const holdIsShared = " The hold on all orgs covers both live and test, whatever Arauto-Environment says."

	rest.Handle(style, rest.Route{
		Pattern:      "PUT /hold",
		ID:           "putHold",
		Tag:          tag,
		Summary:      "Stop all sending",
		Needs:        rest.Incident,
		OptionalBody: true,
		Description: needsOperator + " The hold applies to the named org, or to all orgs if none is named." +
			" It takes effect within a second, and lasts across restarts. Publishing and test sends continue." +
			holdIsShared,
	}, a.putHold)

	rest.Handle(style, rest.Route{
		Pattern:     "GET /hold",
		ID:          "getHold",
		Tag:         tag,
		Summary:     "List the active holds",
		Needs:       "the scope read or incident",
		Description: needsOperator,
	}, a.getHold)

	rest.Handle(style, rest.Route{
		Pattern: "DELETE /hold",
		ID:      "releaseHold",
		Tag:     tag,
		Summary: "End a hold",
		Needs:   rest.Incident,
		Description: needsOperator + " It ends the hold on the named org, or the hold on all orgs if none is named." +
			" Other holds stay in place. Before you end a hold, check that its cancelling_jobs is empty." +
			holdIsShared,
	}, a.releaseHold)
}

type holdOptions struct {
	Reason string `json:"reason,omitempty" doc:"Why you are stopping deliveries. It is shown with the hold."`
}

func (a api) putHold(ctx context.Context, caller *service.Caller, _ *none, body *holdOptions) (*holdState, error) {
	if err := a.Holds.Put(ctx, caller, body.Reason); err != nil {
		return nil, err
	}
	return a.getHold(ctx, caller, nil, nil)
}

type holdState struct {
	Held           bool    `json:"held" doc:"Whether the request's org is on hold. If the request names no org, whether there is a hold on all orgs."`
	Holds          []hold  `json:"holds" doc:"The holds that apply to the named org. If no org is named, all holds."`
	CancellingJobs []int64 `json:"cancelling_jobs,omitempty" doc:"The ids of up to 20 cancel and erase jobs that are still running. If you end the hold before they finish, deliveries that they have not reached may be sent."`
}

type hold struct {
	OrgID   *int64       `json:"org_id" doc:"Null for the hold on all orgs."`
	Since   time.Time    `json:"since"`
	Reason  string       `json:"reason"`
	By      actor        `json:"by"`
	Restore *holdRestore `json:"restore,omitempty" doc:"Set if sending is on hold because the database was restored from a backup."`
}

type holdRestore struct {
	BackupAt time.Time `json:"backup_at" doc:"Changes that were made after this time may be lost."`
	Advice   string    `json:"advice" doc:"What to do before you end the hold."`
}

func (a api) getHold(ctx context.Context, caller *service.Caller, _, _ *none) (*holdState, error) {
	found, err := a.Holds.List(ctx, caller)
	if err != nil {
		return nil, err
	}

	cancelling, err := a.Holds.Cancelling(ctx, caller)
	if err != nil {
		return nil, err
	}

	state := &holdState{Holds: make([]hold, len(found))}
	for _, running := range cancelling {
		state.CancellingJobs = append(state.CancellingJobs, running.ID)
	}
	for i, stored := range found {
		view := hold{OrgID: rest.OrNull(stored.OrgID), Since: stored.Since, Reason: stored.Reason, By: actor(stored.By)}
		if stored.IsForRestore() {
			view.Restore = &holdRestore{BackupAt: stored.BackupAt, Advice: hook.RestoreAdvice}
		}
		state.Holds[i] = view

		// If the caller named an org, every hold in the list applies to it. Otherwise only the hold on all orgs counts.
		if caller.Org != nil || view.OrgID == nil {
			state.Held = true
		}
	}
	return state, nil
}

func (a api) releaseHold(ctx context.Context, caller *service.Caller, _, _ *none) (*none, error) {
	return nil, a.Holds.Release(ctx, caller)
}
