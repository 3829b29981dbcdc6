// Package demo shows Arauto at work. It runs a real server on a temporary database, and a real receiver that
// verifies signatures and fails once.
package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/server"
)

// Options configure a run.
type Options struct {
	Listen string
	// Exit ends the run after the first events have been delivered. Otherwise the server keeps running.
	Exit bool
	Out  io.Writer
	Logs io.Writer
}

// orderEventTypes are the events in the life of one order.
var orderEventTypes = []string{"order.created", "order.paid", "order.packed", "order.shipped", "order.delivered"}

// firstEventsTimeout limits how long the first events may take to arrive.
const firstEventsTimeout = 30 * time.Second

// Run runs the demo. It returns nil only if every event arrived verified and in order.
func Run(ctx context.Context, options Options) error {
	dataDir, err := os.MkdirTemp("", "arauto-demo-")
	if err != nil {
		return fmt.Errorf("the demo needs a temporary folder; set TMPDIR to one that it can write in: %w", err)
	}

	err = runIn(ctx, dataDir, options)
	return errors.Join(err, os.RemoveAll(dataDir))
}

func runIn(ctx context.Context, dataDir string, options Options) error {
	practice := startPracticeReceiver()
	defer practice.Close()
	acmeReceiver := startReceiver(options.Out)
	defer acmeReceiver.Close()

	settings := server.DefaultSettings()
	settings.Listen = options.Listen
	settings.DataDir = dataDir
	settings.LogLevel = slog.LevelWarn
	settings.AllowHTTP = true
	settings.AllowNetworks = []string{"127.0.0.0/8"}
	settings.PracticeURL = practice.URL + "/"
	settings.Profiles = map[string]profile.Spec{
		settings.DefaultProfile: {RetrySchedule: &[]string{"1s", "5s", "30s"}},
	}
	arauto, err := server.Open(ctx, settings, options.Logs)
	if err != nil {
		return err
	}

	serverCtx, stopServer := context.WithCancel(ctx)
	stopped := make(chan error, 1)
	go func() { stopped <- arauto.Run(serverCtx) }()

	d := &demo{
		out:      options.Out,
		server:   arauto,
		operator: client.New(arauto.URL, arauto.NewOperatorKey),
		receiver: acmeReceiver,
	}
	err = d.run(ctx, options.Exit)
	stopServer()
	return errors.Join(err, <-stopped)
}

// demo is a run in progress.
type demo struct {
	out      io.Writer
	server   *server.Server
	operator *client.Client
	receiver *receiver
}

func (d *demo) run(ctx context.Context, exit bool) error {
	webhook, err := d.createAcme(ctx)
	if err != nil {
		return err
	}
	d.say("Arauto is running on %s, with a temporary database.", d.server.URL)
	d.say("The customer Acme has a webhook at %s, which checks every signature.", webhook.URL)

	if err := d.deliverOneOrder(ctx); err != nil {
		return err
	}
	if exit {
		return nil
	}
	return d.keepRunning(ctx, webhook.ID)
}

func (d *demo) say(format string, args ...any) { _, _ = fmt.Fprintf(d.out, format+"\n", args...) }

// createAcme creates the first customer, and returns the customer's webhook.
func (d *demo) createAcme(ctx context.Context) (*client.Webhook, error) {
	if _, err := d.operator.CreateOrg(ctx, client.NewOrg{Name: "Acme", ExternalID: "acme"}); err != nil {
		return nil, fmt.Errorf("create the org: %w", err)
	}

	webhook, err := d.operator.WithOrg("acme").CreateWebhook(ctx, client.NewWebhook{
		URL:    d.receiver.URL + "/webhooks",
		Events: []string{"*"},
		Secret: d.receiver.secret,
	})
	if err != nil {
		return nil, fmt.Errorf("create the webhook: %w", err)
	}
	return webhook, nil
}

// deliverOneOrder publishes an order's events to Acme, and checks that they arrive in order.
func (d *demo) deliverOneOrder(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, firstEventsTimeout)
	defer cancel()

	var events []client.NewEvent
	for _, eventType := range orderEventTypes {
		events = append(events, client.NewEvent{
			Type:   eventType,
			Object: client.Object{Type: "order", ID: "1042"},
			Data:   json.RawMessage(`{"order":1042,"total":"59.90"}`),
		})
	}
	d.say("\nPublishing %d events at once. The receiver will fail once, on the second.\n", len(events))
	receipts, err := d.operator.WithOrg("acme").PublishBatch(ctx, events)
	if err != nil {
		return fmt.Errorf("publish the events: %w", err)
	}

	var published []string
	for _, receipt := range receipts {
		published = append(published, receipt.ID)
	}
	arrived, err := d.receiver.await(ctx, len(published))
	if err != nil {
		return err
	}
	if !slices.Equal(arrived, published) {
		return fmt.Errorf("the events were published as %v but arrived as %v", published, arrived)
	}

	d.say("\nAll %d arrived, verified and in order. The later ones waited for the retry.", len(arrived))
	return nil
}

// suggestNextSteps tells the user what to try while the server keeps running.
func (d *demo) suggestNextSteps(portalURL, acmeWebhookID string) {
	curl := fmt.Sprintf(`curl -H "Authorization: Bearer %s" -H "Arauto-Org: acme" %s/v1`,
		d.server.NewOperatorKey, d.server.URL)

	d.say("\nIt is still running, now with a busier customer too. Open their console (the link works once):\n")
	d.say("  %s", portalURL)
	d.say("\nOr sign in at %s/console/ as the operator, with the key below.", d.server.URL)
	d.say("\nIn another terminal, publish an event:\n")
	d.say(`  %s/events -d '{"type":"order.refunded","data":{"order":1042}}'`, curl)
	d.say("\nSee every attempt:\n\n  %s/webhooks/%s/deliveries", curl, acmeWebhookID)
	d.say("\nRead the feed:\n\n  %s/webhook-events", curl)
	d.say("\nCtrl-C stops it and removes its data.\n")
}
