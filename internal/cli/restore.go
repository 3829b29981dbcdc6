package cli

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/server"
)

type restoreCommand struct {
	Declare restoreDeclare `cmd:"" help:"Mark the database as restored, before any server starts on it. A file from arauto backup is already marked."`
}

type restoreDeclare struct {
	configFlag     `embed:""`
	server.Storage `embed:""`
}

func (c *restoreDeclare) Run(ctx context.Context, terminal *Terminal) error {
	backupAt, err := c.DeclareRestore(ctx)
	if err != nil {
		return err
	}
	terminal.printf("The database is marked as restored. It has the state of %s.\n", formatTime(backupAt))
	terminal.printf("The server will start with sending on hold. %s\n", hook.RestoreAdvice)
	return nil
}
