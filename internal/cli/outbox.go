package cli

import (
	"github.com/arauto-webhooks/arauto/internal/source/outbox"
)

type outboxCommand struct {
	Schema outboxSchema `cmd:"" help:"Print the statements that create the table in your application's database."`
}

type outboxSchema struct {
	configFlag  `embed:""`
	OutboxTable outbox.Table `default:"arauto_outbox" help:"The name of the outbox table."`
}

func (c *outboxSchema) Run(terminal *Terminal) error {
	if err := c.OutboxTable.Check("--outbox-table"); err != nil {
		return err
	}
	terminal.printf("%s", c.OutboxTable.Schema())
	return nil
}
