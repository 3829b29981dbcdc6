package cli

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/cli/demo"
)

type demoCommand struct {
	Listen string `default:"127.0.0.1:0" placeholder:"ADDR" help:"Address of the API. Without it, any free port."`
	Exit   bool   `help:"End after the show, with status 0 only if every event arrived verified and in order."`
}

func (c *demoCommand) Run(ctx context.Context, terminal *Terminal) error {
	return demo.Run(ctx, demo.Options{Listen: c.Listen, Exit: c.Exit, Out: terminal.Out, Logs: terminal.Err})
}
