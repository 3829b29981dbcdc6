package cli

import (
	"context"

	"github.com/alecthomas/kong"

	"github.com/arauto-webhooks/arauto/internal/server"
)

type serveCommand struct {
	configFlag      `embed:""`
	server.Settings `embed:""`
}

func (c *serveCommand) Run(ctx context.Context, terminal *Terminal, file *settingsFile, parsed *kong.Context) error {
	tuneGC(ctx)
	c.Profiles = file.profiles
	c.Sources = file.sources
	c.RetentionIsGiven = isGiven(parsed, "retention")

	arauto, err := server.Open(ctx, c.Settings, terminal.Err)
	if err != nil {
		return err
	}
	if arauto.NewOperatorKey != "" {
		terminal.printf("Your operator key, shown only this once:\n\n    %s\n\n", arauto.NewOperatorKey)
	}
	terminal.printf("Arauto is listening on %s\n", arauto.URL)
	return arauto.Run(ctx)
}
