package cli

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/server"
)

type serveCommand struct {
	configFlag      `embed:""`
	server.Settings `embed:""`
}

func (c *serveCommand) Run(ctx context.Context, terminal *Terminal, file *settingsFile) error {
	tuneCollector(ctx)
	c.Profiles, c.Sources = file.profiles, file.sources
	opened, err := server.Open(ctx, c.Settings, terminal.Err)
	if err != nil {
		return err
	}
	if opened.NewOperatorKey != "" {
		terminal.printf("Your operator key, shown only this once:\n\n    %s\n\n", opened.NewOperatorKey)
	}
	terminal.printf("Arauto is listening on %s\n", opened.URL)
	return opened.Run(ctx)
}
