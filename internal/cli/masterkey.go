package cli

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/server"
)

type masterKeyCommand struct {
	Rotate masterKeyRotate `cmd:"" help:"Change the key while every server is stopped. To change it while they run, use --previous-master-key."`
}

type masterKeyRotate struct {
	NewMasterKey     string `env:"ARAUTO_NEW_MASTER_KEY" placeholder:"BASE64" help:"The new key. If the current key is the generated file, leave this out to generate a new one."`
	NewMasterKeyFile string `name:"new-master-key-file" holds:"new-master-key" placeholder:"FILE" help:"A file that contains --new-master-key."`

	configFlag     `embed:""`
	server.Storage `embed:""`
}

func (c *masterKeyRotate) Run(ctx context.Context, terminal *Terminal) error {
	orgs, err := c.RotateMasterKey(ctx, c.NewMasterKey)
	if err != nil {
		return err
	}

	nextStep := "Start the servers with it as --master-key."
	if c.MasterKey == "" {
		nextStep = "It is in master.key, in the data directory; keep a copy."
	}
	terminal.printf("The new key protects every org's data (orgs: %d). %s Earlier backups still need the old key.\n",
		orgs, nextStep)
	return nil
}
