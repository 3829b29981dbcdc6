package cli

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/auth"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// operatorKeyCommand works directly on the database, so it needs no API key. It may run while a server runs.
type operatorKeyCommand struct {
	configFlag     `embed:""`
	server.Storage `embed:""`

	Create operatorKeyCreate `cmd:"" help:"Create a key and print it. It is not shown again."`
	List   operatorKeyList   `cmd:"" help:"List the keys."`
	Revoke operatorKeyRevoke `cmd:"" help:"Revoke a key."`
}

type operatorKeyCreate struct {
	Name        string `default:"unnamed" help:"What the key is for."`
	PublishOnly bool   `help:"Let the key publish in any org, and do nothing else."`
}

func (c *operatorKeyCreate) Run(ctx context.Context, terminal *Terminal, parent *operatorKeyCommand) error {
	role := auth.Owner
	if c.PublishOnly {
		role = auth.Publisher
	}

	return parent.WithOperatorKeys(ctx, func(keys *service.OperatorKeys) error {
		issued, err := keys.Create(ctx, service.CommandLine(), service.NewKey{Name: c.Name, Role: role})
		if err != nil {
			return err
		}
		terminal.notef("Made %s. Its key is shown only this once:\n", issued.ID)
		terminal.printf("%s\n", issued.Text)
		return nil
	})
}

type operatorKeyList struct{}

func (*operatorKeyList) Run(ctx context.Context, terminal *Terminal, parent *operatorKeyCommand) error {
	return parent.WithOperatorKeys(ctx, func(keys *service.OperatorKeys) error {
		found, err := keys.List(ctx, service.CommandLine(), "", hook.MaxKeysPerOrg)
		if err != nil {
			return err
		}

		table := newTable(terminal.Out, "ID", "NAME", "ROLE", "ENDS IN", "CREATED")
		for _, key := range found.Items {
			table.row(key.ID, key.Name, string(key.Role), key.Hint, formatTime(key.CreatedAt))
		}
		return table.Flush()
	})
}

type operatorKeyRevoke struct {
	ID string `arg:"" help:"The key's id, as the list command shows it."`
}

func (c *operatorKeyRevoke) Run(ctx context.Context, terminal *Terminal, parent *operatorKeyCommand) error {
	return parent.WithOperatorKeys(ctx, func(keys *service.OperatorKeys) error {
		if err := keys.Revoke(ctx, service.CommandLine(), c.ID); err != nil {
			return err
		}
		terminal.printf("Revoked %s.\n", c.ID)
		return nil
	})
}
