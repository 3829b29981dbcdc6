package cli

import (
	"context"
	"errors"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

type holdCommand struct {
	remote `embed:""`

	Start   holdStart   `cmd:"" help:"Stop sending for --org. Without --org, stop it for all orgs, live and test. Publishing continues."`
	Status  holdStatus  `cmd:"" help:"Show the active holds."`
	Release holdRelease `cmd:"" help:"End the hold on --org. Without --org, end the hold that covers all orgs, live and test."`
}

// checkScope stops a command that is meant for test mode from starting or ending the hold on live orgs.
func (c *holdCommand) checkScope() error {
	if c.Org == "" && string(c.Environment) == hook.Test.String() {
		return errors.New("the hold on all orgs covers live as well as test; " +
			"name an org with --org, or leave out --environment and ARAUTO_ENVIRONMENT")
	}
	return nil
}

var holdLayout = layout[client.Hold]{
	column("on hold", func(h *client.Hold) string { return formatScope(h.OrgID) }),
	column("since", func(h *client.Hold) string { return formatTime(h.Since) }),
	column("by", func(h *client.Hold) string { return formatActor(h.By) }),
	column("reason", func(h *client.Hold) string { return h.Reason }),
}

func showHolds(out *output, state *client.HoldState) error {
	warnOfCancellingJobs(out, state)
	warnOfRestore(out, state)
	if out.json {
		return printJSON(out.Terminal, state)
	}
	if len(state.Holds) == 0 {
		out.printf("Nothing is on hold.\n")
		return nil
	}
	return holdLayout.listSlice(out, state.Holds)
}

func warnOfRestore(out *output, state *client.HoldState) {
	for _, hold := range state.Holds {
		if hold.Restore != nil {
			out.notef("Warning: the database was restored from a backup of %s. %s\n",
				formatTime(hold.Restore.BackupAt), hook.RestoreAdvice)
		}
	}
}

func warnOfCancellingJobs(out *output, state *client.HoldState) {
	for _, id := range state.CancellingJobs {
		if len(state.Holds) > 0 {
			out.notef("Warning: job %d is still cancelling. Before you end a hold, wait for it: arauto job watch %d\n", id, id)
		} else {
			out.notef("Warning: job %d is still cancelling, and what it has not reached may be sent. "+
				"To prevent that: arauto hold start\n", id)
		}
	}
}

type holdStart struct {
	Reason string `arg:"" optional:"" help:"Why you are stopping deliveries. It is shown with the hold."`
}

func (c *holdStart) Run(ctx context.Context, parent *holdCommand, api *client.Client, out *output) error {
	if err := parent.checkScope(); err != nil {
		return err
	}
	state, err := api.StartHold(ctx, c.Reason)
	if err != nil {
		return err
	}
	return showHolds(out, state)
}

type holdStatus struct{}

func (*holdStatus) Run(ctx context.Context, api *client.Client, out *output) error {
	state, err := api.HoldState(ctx)
	if err != nil {
		return err
	}
	return showHolds(out, state)
}

type holdRelease struct{}

func (*holdRelease) Run(ctx context.Context, parent *holdCommand, api *client.Client, out *output) error {
	if err := parent.checkScope(); err != nil {
		return err
	}
	if err := api.ReleaseHold(ctx); err != nil {
		return err
	}

	state, err := api.HoldState(ctx)
	if err != nil {
		return err
	}
	if len(state.Holds) > 0 {
		out.notef("Warning: sending is still on hold, because each hold is released separately. " +
			"Release an org's hold with --org, and the hold on all orgs without --org or ARAUTO_ORG.\n")
	}
	return showHolds(out, state)
}
