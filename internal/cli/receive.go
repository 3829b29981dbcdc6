package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/forward"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/receiver"
	"github.com/arauto-webhooks/arauto/receiver/sqlite"
)

type receiveCommand struct {
	Listen      string `default:"127.0.0.1:9090" placeholder:"ADDR" help:"Address that deliveries come to, on any path (default: ${default})."`
	secretFlags `embed:""`
	inboxFlag   `embed:""`
	ForwardTo   string        `required:"" placeholder:"URL" help:"Your application, which gets each event once, in order."`
	Timeout     time.Duration `default:"30s" help:"How long your application may take over one event."`
	SkipStale   bool          `help:"Drop an event older than one already forwarded for its object, instead of marking it with Arauto-Stale: true."`

	Server         string        `env:"ARAUTO_SERVER" placeholder:"URL" help:"The sender, whose feed fills gaps."`
	Key            string        `env:"ARAUTO_KEY" help:"A key that may read that feed."`
	Org            string        `env:"ARAUTO_ORG" help:"The org, with an operator key."`
	Events         []string      `placeholder:"PATTERN" help:"Take only these types from the feed, such as order.*; give those that the webhook is subscribed to."`
	APIVersion     string        `placeholder:"VERSION" help:"The version that the webhook pins, so that the feed gives the same data."`
	ReconcileEvery time.Duration `default:"1h" help:"How often the feed is read."`
}

func (c *receiveCommand) Run(ctx context.Context, terminal *Terminal) (err error) {
	log := slog.New(slog.NewTextHandler(terminal.Err, nil))
	options := receiver.Options{SkipStale: c.SkipStale, Log: log}
	if options.Secrets, err = c.secrets(); err != nil {
		return err
	}
	target, err := forward.NewTarget(c.ForwardTo, c.Timeout)
	if err = cmp.Or(hook.CheckPasted("--forward-to", c.ForwardTo), err); err != nil {
		return err
	}
	options.Handle = target.Handler(options.Secrets)
	switch {
	case (c.Server == "") != (c.Key == ""):
		return errors.New("--server and --key (or ARAUTO_SERVER and ARAUTO_KEY) go together; give both to read the feed, or neither")
	case c.Server != "":
		options.Feed = &receiver.Feed{Server: c.Server, Key: strings.TrimSpace(c.Key), Org: c.Org, Types: c.Events, APIVersion: c.APIVersion, Interval: c.ReconcileEvery}
	case len(c.Events) > 0:
		return errors.New("--events: narrows the feed, and so needs --server and --key")
	}

	if err := os.MkdirAll(c.DataDir, 0o700); err != nil {
		return fmt.Errorf("--data-dir: %w", err)
	}
	if options.Inbox, err = sqlite.Open(ctx, c.path()); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, options.Inbox.Close()) }()
	receiving, err := receiver.New(options)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	terminal.printf("The receiver is listening on http://%s\n", listener.Addr())

	ctx, stop := context.WithCancel(ctx)
	var working sync.WaitGroup
	working.Go(func() { receiving.Run(ctx) })
	defer working.Wait()
	defer stop()
	return server.Serve(ctx, listener, receiving, log)
}
