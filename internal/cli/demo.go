package cli

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/cli/demo"
)

type demoCommand struct {
	Listen string `default:"127.0.0.1:0" placeholder:"ADDR" help:"The address of the API. The default is any free port."`
	Exit   bool   `help:"Exit after the first events. The exit status is 0 only if they all arrived verified and in order."`
}

func (c *demoCommand) Run(ctx context.Context, terminal *Terminal) error {
	return demo.Run(ctx, demo.Options{Listen: c.Listen, Exit: c.Exit, Out: terminal.Out, Logs: terminal.Err})
}
