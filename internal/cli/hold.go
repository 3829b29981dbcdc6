package cli

import (
	"cmp"
	"context"

	"github.com/arauto-webhooks/arauto/client"
)

type holdCommand struct {
	remote  `embed:""`
	Start   holdStart   `cmd:"" help:"Send nothing in --org, or without it in any org. Publishing goes on."`
	Status  holdStatus  `cmd:"" help:"Say what is on hold."`
	Release holdRelease `cmd:"" help:"End the hold on --org, or without it the hold on all orgs."`
}

type holdStart struct {
	Reason string `arg:"" optional:"" help:"For whoever finds the hold later."`
}

func (c *holdStart) Run(ctx context.Context, api *client.Client, out *output) error {
	return out.holds(api.StartHold(ctx, c.Reason))
}

type holdStatus struct{}

func (*holdStatus) Run(ctx context.Context, api *client.Client, out *output) error {
	return out.holds(api.HoldState(ctx))
}

type holdRelease struct{}

func (*holdRelease) Run(ctx context.Context, api *client.Client, out *output) error {
	if err := api.ReleaseHold(ctx); err != nil {
		return err
	}
	return out.holds(api.HoldState(ctx))
}

func (o *output) holds(state *client.HoldState, err error) error {
	switch {
	case err != nil:
		return err
	case o.json:
		return printJSON(o.Terminal, state)
	case len(state.Holds) == 0:
		o.printf("Nothing is on hold.\n")
		return nil
	}
	return layout[client.Hold]{
		{"on hold", true, func(h *client.Hold) string { return orgsOf(h.OrgID) }},
		{"since", true, func(h *client.Hold) string { return when(h.Since) }},
		{"by", true, func(h *client.Hold) string { return actorOf(h.By) }},
		{"reason", true, func(h *client.Hold) string { return h.Reason }},
	}.list(o, each(state.Holds), 0)
}

func orgsOf(orgID int64) string { return cmp.Or(onlyIf(orgID == 0, "all orgs"), "org "+number(orgID)) }
