package cli

import (
	"runtime"

	"github.com/arauto-webhooks/arauto/internal/version"
)

type versionCommand struct{}

func (versionCommand) Run(terminal *Terminal) error {
	terminal.printf("arauto %s (%s, %s/%s)\n", version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return nil
}
