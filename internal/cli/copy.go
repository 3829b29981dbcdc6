package cli

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/server"
)

type copyCommand struct {
	To string `required:"" env:"ARAUTO_COPY_TO" placeholder:"URL" help:"postgres://… of an empty database."`

	configFlag     `embed:""`
	server.Storage `embed:""`
}

func (c *copyCommand) Run(ctx context.Context, terminal *Terminal) error {
	progress := newProgress(terminal)
	err := c.CopyTo(ctx, c.To, func(state server.CopyProgress) {
		if state.Copied < state.Total {
			progress.report("%s: %d of %d rows", state.Table, state.Copied, state.Total)
		} else {
			terminal.printf("%-20s %d rows in both\n", state.Table, state.Total)
		}
	})
	if err == nil {
		terminal.printf("Copied. Start the nodes with --database-url, and the same master key as --master-key.\n"+
			"Do not serve from %s again: both would send the same deliveries.\n", c.DataDir)
	}
	return err
}
