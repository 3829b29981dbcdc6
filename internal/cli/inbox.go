package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/arauto-webhooks/arauto/receiver"
	"github.com/arauto-webhooks/arauto/receiver/sqlite"
)

type inboxFlag struct {
	DataDir string `default:"./arauto-inbox" help:"The directory of the inbox."`
}

func (f *inboxFlag) inboxPath() string { return filepath.Join(f.DataDir, "inbox.db") }

// inboxCommand works on the inbox of arauto receive, which may be running at the same time.
type inboxCommand struct {
	inboxFlag `embed:""`

	Failed inboxFailed `cmd:"" help:"List the events that were set aside because your application kept failing on them."`
	Retry  inboxRetry  `cmd:"" help:"Retry events that were set aside."`
}

// withInbox opens the existing inbox, calls work, and closes the inbox.
func (c *inboxCommand) withInbox(ctx context.Context, work func(receiver.Inbox) error) error {
	if _, err := os.Stat(c.inboxPath()); err != nil {
		return fmt.Errorf("--data-dir: %w", err)
	}
	inbox, err := sqlite.Open(ctx, c.inboxPath())
	if err != nil {
		return err
	}

	err = work(inbox)
	return errors.Join(err, inbox.Close())
}

type inboxFailed struct{}

func (*inboxFailed) Run(ctx context.Context, terminal *Terminal, parent *inboxCommand) error {
	return parent.withInbox(ctx, func(inbox receiver.Inbox) error {
		entries, err := inbox.Failed(ctx)
		if err != nil {
			return fmt.Errorf("list failed events: %w", err)
		}

		table := newTable(terminal.Out, "EVENT", "ATTEMPTS", "ERROR")
		for _, entry := range entries {
			table.row(entry.ID, formatInt(entry.Attempts), entry.Error)
		}
		return table.Flush()
	})
}

type inboxRetry struct {
	IDs []string `arg:"" name:"event" help:"The events' ids."`
}

func (c *inboxRetry) Run(ctx context.Context, terminal *Terminal, parent *inboxCommand) error {
	return parent.withInbox(ctx, func(inbox receiver.Inbox) error {
		for _, id := range c.IDs {
			found, err := inbox.Retry(ctx, id)
			if err != nil {
				return fmt.Errorf("retry event %s: %w", id, err)
			}
			if !found {
				return fmt.Errorf("no event %s is set aside", id)
			}
			terminal.printf("%s is queued again.\n", id)
		}
		return nil
	})
}
