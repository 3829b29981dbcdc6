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

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/cli/forward"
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
	Webhook        string        `env:"ARAUTO_WEBHOOK" placeholder:"ID" help:"The webhook that delivers here, whose events are read from the feed. The default is the org's only webhook."`
	WholeFeed      bool          `help:"Read every event of the org from the feed, even filtered, cancelled and held ones."`
	Events         []string      `placeholder:"PATTERN" help:"Take only these types from the feed, such as order.*."`
	APIVersion     string        `placeholder:"VERSION" help:"The version of the data, with --whole-feed. Otherwise it is the webhook's own."`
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
	options.Feed, err = c.feed()
	if err != nil {
		return err
	}
	if err := checkFeedWebhook(ctx, options.Feed); err != nil {
		return err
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

// feed returns nil if no feed is to be read.
func (c *receiveCommand) feed() (*receiver.Feed, error) {
	switch {
	case (c.Server == "") != (c.Key == ""):
		return nil, errors.New("--server and --key (or ARAUTO_SERVER and ARAUTO_KEY) go together; give both to read the feed, or neither")
	case c.Server == "" && (len(c.Events) > 0 || c.Webhook != "" || c.WholeFeed):
		return nil, errors.New("--events, --webhook and --whole-feed say what to read from the feed, and so need --server and --key")
	case c.Server == "":
		return nil, nil
	case c.Webhook != "" && c.WholeFeed:
		return nil, errors.New("give --webhook or --whole-feed, not both")
	}
	return &receiver.Feed{
		Server: c.Server, Key: strings.TrimSpace(c.Key), Org: c.Org,
		Webhook: strings.TrimSpace(c.Webhook), WholeFeed: c.WholeFeed,
		Types: c.Events, APIVersion: c.APIVersion, Interval: c.ReconcileEvery,
	}, nil
}

// checkFeedWebhook fails if the server says that the feed's webhook is ambiguous or unknown. Any other failure may pass,
// and deliveries must be taken meanwhile, so the reconciler is left to log it and try again.
func checkFeedWebhook(ctx context.Context, feed *receiver.Feed) error {
	if feed == nil || feed.WholeFeed {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	api := client.New(feed.Server, feed.Key).WithOrg(feed.Org).WithRetries(0)
	_, err := api.Feed(ctx, client.FeedQuery{WebhookID: feed.Webhook, OnlyWebhook: feed.Webhook == "", Limit: 1})
	refusal, isRefusal := errors.AsType[*client.Error](err)
	switch {
	case !isRefusal:
		return nil
	case hook.Code(refusal.Code) == hook.CodeAmbiguousWebhook:
		return errors.New("the org has several webhooks; name the one that delivers here with --webhook, or read every event with --whole-feed")
	case hook.Code(refusal.Code) == hook.CodeNotFound && feed.Webhook != "":
		return fmt.Errorf("cannot read the feed of --webhook %s: %w", feed.Webhook, err)
	}
	return nil
}
