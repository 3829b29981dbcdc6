package v1

import (
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/store"
)

type hold struct {
	OrgID  *int64    `json:"org_id" doc:"Null for the hold on all orgs."`
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
	By     actor     `json:"by"`
}

type holdState struct {
	Held  bool   `json:"held" doc:"Whether nothing is sent in the org named, or with none named, in any."`
	Holds []hold `json:"holds" doc:"Those that bear on the org named, or with none named, all."`
}

type holdOptions struct {
	Reason string `json:"reason,omitempty" doc:"For whoever finds the hold later."`
}

func (a api) holdState(ctx context.Context, caller *service.Caller, _, _ *none) (*holdState, error) {
	found, err := a.Holds.List(ctx, caller)
	state := &holdState{Held: len(found) > 0 && (caller.Org != nil || found[0].OrgID == store.NoOrg), Holds: make([]hold, len(found))}
	for i, h := range found {
		state.Holds[i] = hold{OrgID: rest.OrNull(h.OrgID), Since: h.Since, Reason: h.Reason, By: actor(h.By)}
	}
	return state, err
}

func (a api) registerHold(style *rest.Style) {
	const tag = "Incidents"
	rest.Handle(style, rest.Route{
		Pattern: "PUT /hold", ID: "putHold", Tag: tag, Summary: "Stop all sending", OptionalBody: true,
		Description: needsOperator + " It holds in the org named, or with none named in all, from a second after the answer and across restarts. Publishing and test sends go on.",
	}, func(ctx context.Context, caller *service.Caller, _ *none, body *holdOptions) (*holdState, error) {
		if err := a.Holds.Put(ctx, caller, body.Reason); err != nil {
			return nil, err
		}
		return a.holdState(ctx, caller, nil, nil)
	})
	rest.Handle(style, rest.Route{Pattern: "GET /hold", ID: "getHold", Tag: tag, Summary: "Say what is on hold", Description: needsOperator}, a.holdState)
	rest.Handle(style, rest.Route{
		Pattern: "DELETE /hold", ID: "releaseHold", Tag: tag, Summary: "End a hold",
		Description: needsOperator + " It ends the hold on the org named, or with none named the hold on all. Any other stays.",
	}, func(ctx context.Context, caller *service.Caller, _, _ *none) (*none, error) {
		return nil, a.Holds.Release(ctx, caller)
	})
}
