package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/arauto-webhooks/arauto/receiver"
	"github.com/arauto-webhooks/arauto/receiver/sqlite"
)

type inboxFlag struct {
	DataDir string `default:"./arauto-inbox" help:"Directory of the inbox."`
}

func (f *inboxFlag) path() string { return filepath.Join(f.DataDir, "inbox.db") }

// inboxCommand works beside a running arauto receive.
type inboxCommand struct {
	inboxFlag `embed:""`

	Failed inboxFailed `cmd:"" help:"List the events that were set aside because your application kept failing on them."`
	Retry  inboxRetry  `cmd:"" help:"Put events that were set aside back in line."`
}

func (c *inboxCommand) with(ctx context.Context, work func(receiver.Inbox) error) error {
	if _, err := os.Stat(c.path()); err != nil {
		return fmt.Errorf("--data-dir: %w", err)
	}
	inbox, err := sqlite.Open(ctx, c.path())
	if err != nil {
		return err
	}
	return errors.Join(work(inbox), inbox.Close())
}

type inboxFailed struct{}

func (*inboxFailed) Run(ctx context.Context, terminal *Terminal, parent *inboxCommand) error {
	return parent.with(ctx, func(inbox receiver.Inbox) error {
		entries, err := inbox.Failed(ctx)
		table := newTable(terminal.Out, "EVENT", "ATTEMPTS", "ERROR")
		for _, entry := range entries {
			table.row(entry.ID, strconv.Itoa(entry.Attempts), entry.Error)
		}
		return errors.Join(err, table.Flush())
	})
}

type inboxRetry struct {
	IDs []string `arg:"" name:"event" help:"The events' ids."`
}

func (c *inboxRetry) Run(ctx context.Context, terminal *Terminal, parent *inboxCommand) error {
	return parent.with(ctx, func(inbox receiver.Inbox) error {
		for _, id := range c.IDs {
			if found, err := inbox.Retry(ctx, id); !found {
				return cmp.Or(err, fmt.Errorf("no event %s is set aside", id))
			}
			terminal.printf("%s is back in line.\n", id)
		}
		return nil
	})
}
