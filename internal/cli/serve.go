package cli

import (
	"context"
	"runtime"

	"github.com/arauto-webhooks/arauto/internal/server"
)

type serveCommand struct {
	configFlag      `embed:""`
	server.Settings `embed:""`
}

func (c *serveCommand) Run(ctx context.Context, terminal *Terminal, file *settingsFile) error {
	// The live heap is so small that under load the collector would run a hundred times
	// a second. This is counted as live but never touched, so it is never resident.
	ballast := make([]byte, 24<<20)
	defer runtime.KeepAlive(ballast)

	c.Profiles = file.profiles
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
