package cli

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// operatorKeyCommand works on the database itself, so it needs no key and runs beside a server.
type operatorKeyCommand struct {
	configFlag     `embed:""`
	server.Storage `embed:""`

	Create operatorKeyCreate `cmd:"" help:"Make a key and print it, this once."`
	List   operatorKeyList   `cmd:"" help:"List the keys."`
	Revoke operatorKeyRevoke `cmd:"" help:"End a key."`
}

type operatorKeyCreate struct {
	Name        string `default:"unnamed" help:"What the key is for."`
	PublishOnly bool   `help:"Let it publish, in any org, and do nothing else."`
}

func (c *operatorKeyCreate) Run(ctx context.Context, terminal *Terminal, parent *operatorKeyCommand) error {
	role := hook.Operator
	if c.PublishOnly {
		role = hook.Publisher
	}
	return parent.WithOperatorKeys(ctx, func(keys *service.OperatorKeys) error {
		issued, err := keys.Create(ctx, c.Name, role)
		if err == nil {
			terminal.notef("Made %s. Its key is shown only this once:\n", issued.ID)
			terminal.printf("%s\n", issued.Text)
		}
		return err
	})
}

type operatorKeyList struct{}

func (*operatorKeyList) Run(ctx context.Context, terminal *Terminal, parent *operatorKeyCommand) error {
	return parent.WithOperatorKeys(ctx, func(keys *service.OperatorKeys) error {
		found, err := keys.List(ctx)
		if err != nil {
			return err
		}
		table := newTable(terminal.Out, "ID", "NAME", "ROLE", "ENDS IN", "CREATED")
		for _, key := range found {
			table.row(key.ID, key.Name, string(key.Role), key.Hint, when(key.CreatedAt))
		}
		return table.Flush()
	})
}

type operatorKeyRevoke struct {
	ID string `arg:"" help:"The key's id, as list shows it."`
}

func (c *operatorKeyRevoke) Run(ctx context.Context, terminal *Terminal, parent *operatorKeyCommand) error {
	return parent.WithOperatorKeys(ctx, func(keys *service.OperatorKeys) error {
		err := keys.Revoke(ctx, c.ID)
		if err == nil {
			terminal.printf("Revoked %s.\n", c.ID)
		}
		return err
	})
}
