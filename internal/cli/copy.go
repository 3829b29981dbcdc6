package cli

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/server"
)

type copyCommand struct {
	To string `required:"" env:"ARAUTO_COPY_TO" placeholder:"URL" help:"The postgres:// URL of an empty database."`

	configFlag     `embed:""`
	server.Storage `embed:""`
}

func (c *copyCommand) Run(ctx context.Context, terminal *Terminal) error {
	progress := newProgress(terminal)
	report := func(state server.CopyProgress) {
		if state.Copied < state.Total {
			progress.report("%s: %d of %d rows", state.Table, state.Copied, state.Total)
			return
		}
		terminal.printf("%-20s %d rows in both\n", state.Table, state.Total)
	}
	if err := c.CopyTo(ctx, c.To, report); err != nil {
		return err
	}

	terminal.printf("Copied. Start the nodes with --database-url, and the same master key as --master-key.\n")
	terminal.printf("Do not serve from %s again: both databases would send the same deliveries.\n", c.DataDir)
	return nil
}
