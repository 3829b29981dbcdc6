package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/alecthomas/kong"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/cli/forward"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/receiver"
	"github.com/arauto-webhooks/arauto/receiver/sqlite"
)

// feedCheckTimeout limits how long the check of the feed may delay start-up.
const feedCheckTimeout = 5 * time.Second

type receiveCommand struct {
	Listen      string `default:"127.0.0.1:9090" placeholder:"ADDR" help:"The address to listen on. Deliveries are accepted on any path (default: ${default})."`
	secretFlags `embed:""`
	senderFlags `embed:""`
	inboxFlag   `embed:""`
	Pull        bool          `help:"Pull the deliveries of --webhook from --server instead of listening. --key is the webhook's pull token."`
	ForwardTo   string        `required:"" placeholder:"URL" help:"The URL of your application, which gets the events in order, without duplicates."`
	Timeout     time.Duration `default:"30s" help:"How long your application may take to handle one event."`
	SkipStale   bool          `help:"Drop an event if a newer event about the same object was forwarded. By default, it is forwarded with Arauto-Stale: true."`
	Remember    string        `placeholder:"DURATION" help:"How long a forwarded event is remembered, so that a duplicate is dropped. It must be longer than the sender keeps events (default: 100d)."`

	Server         string        `env:"ARAUTO_SERVER" placeholder:"URL" help:"The URL of the Arauto server. Missed events are read from its feed."`
	Key            string        `env:"ARAUTO_KEY" help:"A key that may read the feed."`
	Org            string        `env:"ARAUTO_ORG" help:"With an operator key: the org whose feed is read."`
	Webhook        string        `env:"ARAUTO_WEBHOOK" placeholder:"ID" help:"The webhook whose feed is read for missed events. The default is the org's only webhook."`
	WholeFeed      bool          `help:"Read every event of the org from the feed, even filtered, cancelled and held ones."`
	Events         []string      `placeholder:"PATTERN" help:"Read only these types from the feed, such as order.*."`
	APIVersion     string        `placeholder:"VERSION" help:"With --whole-feed: the API version of the data. A webhook's feed always uses the webhook's version."`
	ReconcileEvery time.Duration `default:"1h" help:"How often the feed is read."`

	environmentFlag `embed:""`
}

func (c *receiveCommand) Run(ctx context.Context, terminal *Terminal, parsed *kong.Context) error {
	secrets, err := c.secrets()
	if err != nil {
		return err
	}
	target, err := newForwardTarget(c.ForwardTo, c.Timeout)
	if err != nil {
		return err
	}
	retention, err := hook.ParseRetention("--remember", c.Remember)
	if err != nil {
		return err
	}
	sender, err := c.senderProfile(parsed.Model)
	if err != nil {
		return err
	}
	feed, err := c.checkSource(ctx)
	if err != nil {
		return err
	}

	if err := os.MkdirAll(c.DataDir, 0o700); err != nil {
		return fmt.Errorf("--data-dir: %w", err)
	}
	inbox, err := sqlite.Open(ctx, c.inboxPath())
	if err != nil {
		return err
	}

	err = c.serve(ctx, terminal, receiver.Options{
		Inbox:            inbox,
		Secrets:          secrets,
		Profile:          sender,
		IgnoreUnsignedID: c.IgnoreUnsignedID,
		Handle:           target.Handler(sender, secrets),
		SkipStale:        c.SkipStale,
		Feed:             feed,
		Retention:        retention,
		Log:              slog.New(slog.NewTextHandler(terminal.Err, nil)),
	})
	return errors.Join(err, inbox.Close())
}

// serve accepts deliveries and forwards their events until ctx ends.
func (c *receiveCommand) serve(ctx context.Context, terminal *Terminal, options receiver.Options) error {
	webhooks, err := receiver.New(options)
	if err != nil {
		return err
	}
	if c.Pull {
		return c.pull(ctx, terminal, webhooks, options.Log)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	terminal.printf("The receiver is listening on http://%s\n", listener.Addr())

	ctx, stop := context.WithCancel(ctx)
	var worker sync.WaitGroup
	worker.Go(func() { webhooks.Run(ctx) })

	err = server.Serve(ctx, listener, webhooks, options.Log)
	stop()
	worker.Wait()
	return err
}

// checkSource checks the flags that say where events come from. It returns nil if no feed is to be read.
func (c *receiveCommand) checkSource(ctx context.Context) (*receiver.Feed, error) {
	if c.Pull {
		return nil, c.checkPullFlags()
	}
	feed, err := c.feed()
	if err != nil {
		return nil, err
	}
	if err := checkFeedWebhook(ctx, feed); err != nil {
		return nil, err
	}
	return feed, nil
}

// feed returns nil if no feed is to be read.
func (c *receiveCommand) feed() (*receiver.Feed, error) {
	hasServer := c.Server != ""
	hasKey := c.Key != ""
	if hasServer != hasKey {
		return nil, errors.New("--server and --key (or ARAUTO_SERVER and ARAUTO_KEY) go together; " +
			"give both to read the feed, or neither")
	}
	if c.Server == "" {
		if len(c.Events) > 0 || c.Webhook != "" || c.WholeFeed {
			return nil, errors.New("--events, --webhook and --whole-feed say what to read from the feed, " +
				"and so need --server and --key")
		}
		return nil, nil
	}
	if c.Webhook != "" && c.WholeFeed {
		return nil, errors.New("give --webhook or --whole-feed, not both")
	}

	return &receiver.Feed{
		Server:      asciiURL(c.Server),
		Key:         strings.TrimSpace(c.Key),
		Org:         c.Org,
		Environment: string(c.Environment),
		Webhook:     strings.TrimSpace(c.Webhook),
		WholeFeed:   c.WholeFeed,
		Types:       c.Events,
		APIVersion:  c.APIVersion,
		Interval:    c.ReconcileEvery,
	}, nil
}

// checkFeedWebhook fails if the server says that the feed's webhook is ambiguous or unknown. It ignores any other
// failure, because that may be temporary and deliveries must be accepted meanwhile. The receiver logs it and retries.
func checkFeedWebhook(ctx context.Context, feed *receiver.Feed) error {
	if feed == nil || feed.WholeFeed {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, feedCheckTimeout)
	defer cancel()

	api := client.New(feed.Server, feed.Key).WithOrg(feed.Org).WithEnvironment(feed.Environment).WithRetries(0)
	_, err := api.Feed(ctx, client.FeedQuery{WebhookID: feed.Webhook, OnlyWebhook: feed.Webhook == "", Limit: 1})
	apiErr, isAPIErr := errors.AsType[*client.Error](err)
	if !isAPIErr {
		return nil
	}

	code := hook.Code(apiErr.Code)
	if code == hook.CodeAmbiguousWebhook {
		return errors.New("the org has several webhooks; " +
			"name the one that delivers here with --webhook, or read every event with --whole-feed")
	}
	if code == hook.CodeNotFound && feed.Webhook != "" {
		return fmt.Errorf("cannot read the feed of --webhook %s: %w", feed.Webhook, err)
	}
	return nil
}

// newForwardTarget checks the value of --forward-to.
func newForwardTarget(address string, timeout time.Duration) (*forward.Target, error) {
	if err := hook.CheckNoStrayCharacters("--forward-to", address); err != nil {
		return nil, err
	}
	target, err := forward.NewTarget(address, timeout)
	if err != nil {
		return nil, fmt.Errorf("--forward-to: %w", err)
	}
	return target, nil
}
