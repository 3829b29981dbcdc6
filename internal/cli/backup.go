package cli

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/server"
)

type backupCommand struct {
	To string `required:"" placeholder:"FILE" help:"The file to write. It must not exist yet."`

	configFlag     `embed:""`
	server.Storage `embed:""`
}

func (c *backupCommand) Run(ctx context.Context, terminal *Terminal) error {
	if err := c.Backup(ctx, c.To); err != nil {
		return err
	}
	terminal.printf("Wrote %s. The master key is not in it, and a restore needs that too.\n", c.To)
	return nil
}
